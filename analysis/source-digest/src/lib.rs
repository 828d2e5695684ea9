//! Digests the code that decides what a cache entry holds, so that no build trusts another's.
#![forbid(unsafe_code)]

use std::{fs, io};

use walkdir::WalkDir;

/// Gives the crate being built a `SOURCE_DIGEST` variable, which covers the Rust files in
/// `folders`. Call it from a build script, with paths relative to that crate.
pub fn export(folders: &[&str]) -> io::Result<()> {
    let mut digest = blake3::Hasher::new();
    for folder in folders {
        println!("cargo::rerun-if-changed={folder}");
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let path = entry?.into_path();
            if path.extension().is_some_and(|extension| extension == "rs") {
                digest.update(blake3::hash(&fs::read(path)?).as_bytes());
            }
        }
    }
    println!("cargo::rustc-env=SOURCE_DIGEST={}", digest.finalize());
    Ok(())
}
