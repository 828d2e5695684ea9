//! Builds everything, and installs or packs it.
#![forbid(unsafe_code)]

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use coretrace_abi::target::Target;
use coretrace_dist::debug::Part;
use coretrace_dist::{ASSETS, COMPILERLIB, CROSS, DEMO, File, PREFIX, Tree, build, deb, tarball};

/// Builds CoreTrace, and installs it with FOLDER as the prefix.
#[derive(Parser)]
struct Arguments {
    /// Install only what the binaries of `cargo install` embed
    #[arg(long, group = "form")]
    assets: bool,
    /// Install only `coretrace-cc`, the plugins and the runtime
    #[arg(long, group = "form")]
    demo: bool,
    /// Install only the compile library
    #[arg(long, group = "form")]
    compilerlib: bool,
    /// Write a tarball into FOLDER instead
    #[arg(long, group = "form")]
    tarball: bool,
    /// Write Debian packages into FOLDER instead
    #[arg(long, group = "form")]
    deb: bool,
    /// Install only an unoptimized build of this part, which is quick to make again
    #[arg(long, group = "form", value_name = "PART")]
    debug: Option<Part>,
    /// One more flag for linking an unoptimized plugin
    #[arg(long, requires = "debug", allow_hyphen_values = true, value_name = "FLAG")]
    link_flag: Vec<OsString>,
    /// Build it from this copy of the sources
    #[arg(long, requires = "debug", value_name = "FOLDER")]
    sources: Option<PathBuf>,
    /// Build everything to run on this platform, such as aarch64-linux-gnu
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    folder: PathBuf,
}

fn main() -> Result<()> {
    let (arguments, mut tree) = (Arguments::parse(), Tree::new()?);
    if let Some(sources) = &arguments.sources {
        tree.root = std::path::absolute(sources)?;
    }
    if let Some(triple) = &arguments.target {
        let platform = Target::for_triple(triple);
        tree.platform = platform.with_context(|| format!("CoreTrace does not run on {triple}"))?;
        ensure!(tree.can_build(), "the tools for {triple} are missing; `make cross` installs them");
    }
    let folder = &arguments.folder;
    let place = |files: Vec<File>| files.iter().try_for_each(|file| file.install(folder));
    let install = |groups| place(build(&tree, groups)?);
    let show = |package: PathBuf| println!("{}", package.display());
    match arguments {
        Arguments { assets: true, .. } => install(ASSETS),
        Arguments { demo: true, .. } => install(DEMO),
        Arguments { compilerlib: true, .. } => install(COMPILERLIB),
        Arguments { debug: Some(part), .. } => place(part.files(&tree, &arguments.link_flag)?),
        Arguments { tarball: true, .. } => tarball::pack(&tree, folder).map(show),
        Arguments { deb: true, .. } => {
            deb::pack(&tree, folder).map(|all| all.into_iter().for_each(show))
        }
        Arguments { target: Some(_), .. } => install(PREFIX),
        _ => install(&[PREFIX, CROSS].concat()),
    }
}
