//! Man pages and shell completions, which a program of `cli` writes.

use std::process::Command;

use anyhow::Result;
use coretrace_abi::target::HOST;
use walkdir::WalkDir;

use crate::{File, Tree, commands, tool};

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let folder = tree.empty_folder("manual")?;
    tool::run(
        Command::new(commands::build(&tree.for_platform(HOST))?.join("coretrace-manual"))
            .arg(&folder),
    )?;
    let mut files = Vec::new();
    for entry in WalkDir::new(&folder).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(File::new(entry.path(), entry.path().strip_prefix(&folder)?));
        }
    }
    Ok(files)
}
