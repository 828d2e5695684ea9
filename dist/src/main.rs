//! Builds everything and installs it into a prefix.
#![forbid(unsafe_code)]

use std::env;
use std::path::PathBuf;

use anyhow::{Result, bail};
use coretrace_dist::{PREFIX, Tree, build};

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [prefix] = arguments.as_slice() else { bail!("usage: coretrace-dist PREFIX") };
    build(&Tree::new(None)?, PREFIX)?.iter().try_for_each(|file| file.install(prefix))
}
