//! Digests the code that decides what a cache entry holds, so that no build trusts another's.
//!
//! The stack analyzer shares this script, which runs in the folder of the crate being built.

use std::{fs, io};

use walkdir::WalkDir;

fn main() -> io::Result<()> {
    let mut digest = blake3::Hasher::new();
    for folder in ["src", "../findings/src"] {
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
