//! Hashes that name a finding across runs. Other programs store them, so they must never change.

use std::hash::Hasher;

use fnv::FnvHasher;

use crate::{Diagnostic, Folders};

/// Computes the fingerprint that SARIF holds as `coretrace/v1`.
pub fn of(diagnostic: &Diagnostic, folders: &Folders) -> String {
    let file = folders.in_project(&diagnostic.location.file);
    hash(&[&diagnostic.tool, &diagnostic.rule_id, &file.to_string_lossy(), &diagnostic.message])
}

/// 64-bit FNV-1a. Each part ends with a byte that UTF-8 never holds.
pub fn hash(parts: &[&str]) -> String {
    let mut hasher = FnvHasher::default();
    for part in parts {
        hasher.write(part.as_bytes());
        hasher.write(&[0xff]);
    }
    format!("{:016x}", hasher.finish())
}
