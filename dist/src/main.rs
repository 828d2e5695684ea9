//! Builds the plugins, the runtime and the commands, and lays them out as a prefix.
//!
//! Cargo cannot make these libraries alone: a plugin needs a bridge for each LLVM, and the runtime
//! needs its symbols reduced.
#![forbid(unsafe_code)]

mod llvm;
mod plugin;
mod runtime;
mod tool;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use coretrace_abi::layout;

const COMMANDS: [&str; 2] = ["coretrace-cc", "coretrace-cxx"];

/// Where the sources are, and where things are built.
pub struct Tree {
    pub root: PathBuf,
    target: PathBuf,
}

impl Tree {
    fn find() -> Result<Tree> {
        let root =
            Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("no workspace")?.to_owned();
        let target = env::var_os("CARGO_TARGET_DIR").map_or(root.join("target"), PathBuf::from);
        Ok(Tree { root, target: std::path::absolute(target)? })
    }

    fn cargo_build(&self, profile: &str, packages: &[&str]) -> Result<PathBuf> {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.current_dir(&self.root).args(["build", "--locked", "--profile", profile]);
        cargo.arg("--target-dir").arg(&self.target);
        tool::run(cargo.args(packages.iter().flat_map(|package| ["-p", package])))?;
        Ok(self.target.join(profile))
    }

    pub fn scratch(&self, name: &str) -> Result<PathBuf> {
        let folder = self.target.join("dist");
        fs::create_dir_all(&folder)?;
        Ok(folder.join(name))
    }
}

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [prefix] = arguments.as_slice() else { bail!("usage: coretrace-dist PREFIX") };
    let (tree, llvms) = (Tree::find()?, llvm::find_all()?);
    let libraries = tree.cargo_build("embedded", &["coretrace-passes", "coretrace-rt"])?;
    let commands = tree.cargo_build("release", &["coretrace"])?;

    let mut files: Vec<(PathBuf, PathBuf)> = Vec::new();
    for name in COMMANDS {
        files.push((commands.join(name), Path::new(layout::BIN_DIR).join(name)));
    }
    let passes = libraries.join("libcoretrace_passes.a");
    for (llvm, plugin) in llvms.iter().zip(plugin::build_all(&tree, &llvms, &passes)?) {
        files.push((plugin, layout::plugin(llvm.major)));
    }
    files.extend(runtime::build(&tree, &libraries.join("libcoretrace_rt.a"))?);
    files.push((tree.root.join("LICENSE"), "share/doc/coretrace/LICENSE".into()));

    for (built, relative) in files {
        let target = prefix.join(relative);
        install(&built, &target).with_context(|| {
            format!("cannot write {}; choose another PREFIX, or get write access", target.display())
        })?;
    }
    Ok(())
}

/// Replaces the file rather than its contents, since running programs may have it mapped. A file
/// that is already right keeps its time, so that builds which depend on it stay fresh.
fn install(built: &Path, target: &Path) -> Result<()> {
    if fs::read(target).ok() != Some(fs::read(built)?) {
        fs::create_dir_all(target.parent().context("no folder")?)?;
        let staged = target.with_extension("new");
        fs::copy(built, &staged)?;
        fs::rename(staged, target)?;
    }
    Ok(())
}
