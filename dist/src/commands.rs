//! The programs in `bin`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use coretrace_abi::layout::BIN_DIR;

use crate::{File, Tree};

const COMMANDS: &[&str] = &["coretrace", "coretrace-cc", "coretrace-cxx"];

/// The links to `coretrace`, which has a command line of its own under each name.
const LINK_NAMES: [&str; 2] = ["cpp-sentinel", "ctrace"];

const DEMO_SHIM: &str = "coretrace-demo-cc";

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    Ok(found_in(&build(tree)?))
}

/// Returns the folder that holds the programs of `cli`.
pub fn build(tree: &Tree) -> Result<PathBuf> {
    tree.cargo_build_with("release", ["-p", "coretrace", "--features", "manual"])
}

/// Only a C compiler, which is built without any of `cli`.
pub fn demo_files(tree: &Tree) -> Result<Vec<File>> {
    // With this crate's features, all its dependencies have been built already.
    let flags = ["-p", "coretrace-driver-shim", "-p", "coretrace-dist", "--bin", DEMO_SHIM];
    let built = tree.cargo_build_with("dev", flags)?.join(DEMO_SHIM);
    Ok(vec![File::new(built, Path::new(BIN_DIR).join("coretrace-cc"))])
}

pub fn debug_files(tree: &Tree) -> Result<Vec<File>> {
    // With the whole workspace's features, most dependencies are those that the tests have built.
    let flags = COMMANDS.iter().flat_map(|name| ["--bin", name]).chain(["--workspace"]);
    Ok(found_in(&tree.cargo_build_with("dev", flags)?))
}

fn found_in(built: &Path) -> Vec<File> {
    let file = |name| File::new(built.join(name), Path::new(BIN_DIR).join(name));
    let link = |name| File::link("coretrace", Path::new(BIN_DIR).join(name));
    COMMANDS.iter().map(file).chain(LINK_NAMES.map(link)).collect()
}
