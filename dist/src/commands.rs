//! The programs in `bin`.

use std::path::Path;

use anyhow::Result;
use coretrace::command::LINK_NAMES;
use coretrace_abi::layout::BIN_DIR;

use crate::{File, Tree};

const COMMANDS: &[&str] = &["coretrace", "coretrace-cc", "coretrace-cxx"];

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let built = tree.cargo_build("release", &["coretrace"])?;
    let file = |name| File::new(built.join(name), Path::new(BIN_DIR).join(name));
    let link = |name| File::link("coretrace", Path::new(BIN_DIR).join(name));
    Ok(COMMANDS.iter().map(file).chain(LINK_NAMES.map(link)).collect())
}
