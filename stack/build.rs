//! Digests the code that decides what a cache entry holds, so that no build trusts another's.

use std::{fs, io};

use walkdir::WalkDir;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    let mut digest = blake3::Hasher::new();
    for entry in WalkDir::new("src").sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            digest.update(blake3::hash(&fs::read(entry.path())?).as_bytes());
        }
    }
    println!("cargo::rustc-env=STACK_SOURCE_DIGEST={}", digest.finalize());
    Ok(())
}
