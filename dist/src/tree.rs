//! Where the sources are, where things are built, and for which LLVMs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::llvm::{self, Llvm};
use crate::{File, tool};

pub struct Tree {
    pub root: PathBuf,
    pub llvms: Vec<Llvm>,
    target: PathBuf,
}

impl Tree {
    /// Builds in `target`, or else where Cargo does.
    pub fn new(target: Option<PathBuf>) -> Result<Tree> {
        let root =
            Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("no workspace")?.to_owned();
        let target = target.or_else(|| env::var_os("CARGO_TARGET_DIR").map(PathBuf::from));
        let target = std::path::absolute(target.unwrap_or_else(|| root.join("target")))?;
        Ok(Tree { root, llvms: llvm::find_all()?, target })
    }

    /// Returns the folder that holds the results.
    pub fn cargo_build(&self, profile: &str, packages: &[&str]) -> Result<PathBuf> {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.current_dir(&self.root).args(["build", "--locked", "--profile", profile]);
        cargo.arg("--target-dir").arg(&self.target);
        tool::run(cargo.args(packages.iter().flat_map(|package| ["-p", package])))?;
        Ok(self.target.join(profile))
    }

    /// Builds the passes and the runtime in one go, which is faster, and returns one's archive.
    pub fn embedded_archive(&self, name: &str) -> Result<PathBuf> {
        Ok(self.cargo_build("embedded", &["coretrace-passes", "coretrace-rt"])?.join(name))
    }

    pub fn scratch(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.target.join("dist").join(name);
        fs::create_dir_all(path.parent().context("no folder")?)?;
        Ok(path)
    }

    /// A file that is installed as it stands in the sources.
    pub fn source(&self, path: &str, place: impl Into<PathBuf>) -> File {
        File::new(self.root.join(path), place)
    }

    /// A file that is installed with these contents.
    pub fn generated(&self, place: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<File> {
        let built = self.scratch(Path::new("generated").join(&place))?;
        fs::write(&built, contents)?;
        Ok(File::new(built, place.as_ref()))
    }
}
