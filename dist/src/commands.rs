//! The programs in `bin`.

use std::path::Path;

use anyhow::Result;
use coretrace::command::LINK_NAMES;
use coretrace_abi::layout::BIN_DIR;

use crate::{File, Tree};

const COMMANDS: &[&str] = &["coretrace", "coretrace-cc", "coretrace-cxx"];

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    Ok(found_in(&tree.cargo_build("release", &["coretrace"])?))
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
