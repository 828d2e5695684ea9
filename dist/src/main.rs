//! Builds everything, and installs or packs it.
#![forbid(unsafe_code)]

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use coretrace_dist::{CARRIED, COMPILERLIB, PREFIX, Tree, build, deb, tarball};

/// Builds CoreTrace, and installs it with FOLDER as the prefix.
#[derive(Parser)]
struct Arguments {
    /// Install only what the binaries of `cargo install` carry
    #[arg(long, group = "form")]
    carried: bool,
    /// Install only the compile library
    #[arg(long, group = "form")]
    compilerlib: bool,
    /// Write a tarball into FOLDER instead
    #[arg(long, group = "form")]
    tarball: bool,
    /// Write Debian packages into FOLDER instead
    #[arg(long, group = "form")]
    deb: bool,
    folder: PathBuf,
}

fn main() -> Result<()> {
    let (arguments, tree) = (Arguments::parse(), Tree::new()?);
    let folder = &arguments.folder;
    let install = |groups| build(&tree, groups)?.iter().try_for_each(|file| file.install(folder));
    let show = |package: PathBuf| println!("{}", package.display());
    match arguments {
        Arguments { carried: true, .. } => install(CARRIED),
        Arguments { compilerlib: true, .. } => install(COMPILERLIB),
        Arguments { tarball: true, .. } => tarball::pack(&tree, folder).map(show),
        Arguments { deb: true, .. } => {
            deb::pack(&tree, folder).map(|all| all.into_iter().for_each(show))
        }
        _ => install(PREFIX),
    }
}
