//! Builds everything and installs it into a prefix.
#![forbid(unsafe_code)]

use std::env;
use std::path::PathBuf;

use anyhow::{Result, bail};
use coretrace_dist::{COMPILERLIB, PREFIX, Tree, build};

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let (groups, prefix) = match arguments.as_slice() {
        [prefix] => (PREFIX, prefix),
        [flag, prefix] if flag.as_os_str() == "--compilerlib" => (COMPILERLIB, prefix),
        _ => bail!("usage: coretrace-dist [--compilerlib] PREFIX"),
    };
    build(&Tree::new(None)?, groups)?.iter().try_for_each(|file| file.install(prefix))
}
