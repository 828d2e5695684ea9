//! Where the sources are, where things are built, and for which platform and LLVMs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;
use std::{env, fs};

use anyhow::{Context, Result};
use coretrace_abi::target::{HOST, Target};

use crate::llvm::{self, Llvm};
use crate::{File, tool};

#[derive(Clone)]
pub struct Tree {
    pub root: PathBuf,
    pub llvms: Vec<Llvm>,
    pub platform: &'static Target,
    target: PathBuf,
}

impl Tree {
    pub fn new() -> Result<Tree> {
        let root =
            Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("no workspace")?.to_owned();
        let target = env::var_os("CARGO_TARGET_DIR").map_or(root.join("target"), PathBuf::from);
        let target = std::path::absolute(target)?;
        Ok(Tree { root, llvms: llvm::find_all()?, platform: HOST, target })
    }

    pub fn for_platform(&self, platform: &'static Target) -> Tree {
        Tree { platform, ..self.clone() }
    }

    fn is_cross(&self) -> bool {
        self.platform != HOST
    }

    pub fn rust_triple(&self) -> String {
        self.platform.triple.replacen('-', "-unknown-", 1)
    }

    /// The compiler whose library has the platform. `ci/with-tools` names one where rustup cannot add that.
    fn rustc(&self) -> OsString {
        let chosen = env::var_os("CROSS_RUSTC").filter(|_| self.is_cross());
        chosen.or(env::var_os("RUSTC")).unwrap_or("rustc".into())
    }

    /// Whether Rust's library and the C library for the platform are installed.
    pub fn can_build(&self) -> bool {
        let has_file = |command: &mut Command| {
            let answer = command.current_dir(&self.root).output();
            answer.is_ok_and(|it| Path::new(String::from_utf8_lossy(&it.stdout).trim()).exists())
        };
        let question = ["--print", "target-libdir", "--target", &self.rust_triple()];
        has_file(Command::new(self.rustc()).args(question))
            && has_file(self.tool("cc").arg("-print-file-name=libc.so"))
    }

    /// The C compiler, or one of the binary utilities, for the platform.
    pub fn tool(&self, name: &str) -> Command {
        let prefixed = |name| format!("{}-{name}", self.platform.triple);
        Command::new(match name {
            _ if !self.is_cross() => name.to_owned(),
            "cc" => prefixed("gcc"),
            _ => prefixed(name),
        })
    }

    /// The C++ compiler that comes with an LLVM, for the platform.
    pub fn clang(&self, llvm: &Llvm) -> Command {
        let mut clang = Command::new(&llvm.compiler);
        clang.args(self.is_cross().then(|| format!("--target={}", self.platform.triple)));
        clang
    }

    /// Returns the folder that holds the results.
    pub fn cargo_build(&self, profile: &str, packages: &[&str]) -> Result<PathBuf> {
        self.cargo_build_with(profile, packages.iter().flat_map(|package| ["-p", package]))
    }

    /// Builds what Cargo's `flags` select, and returns the folder that holds the results.
    pub fn cargo_build_with<'a>(
        &self,
        profile: &str,
        flags: impl IntoIterator<Item = &'a str>,
    ) -> Result<PathBuf> {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.current_dir(&self.root).args(["build", "--locked", "--profile", profile]);
        cargo.arg("--target-dir").arg(&self.target);
        // The commands of a prefix find the plugins and the runtime beside them.
        cargo.env("CORETRACE_CARRY", "0");
        let mut results = self.target.clone();
        if self.is_cross() {
            let (triple, linker) = (self.rust_triple(), self.tool("cc"));
            let variable =
                format!("CARGO_TARGET_{}_LINKER", triple.replace('-', "_").to_uppercase());
            cargo.args(["--target", &triple]).env(variable, linker.get_program());
            cargo.env("RUSTC", self.rustc());
            results.push(triple);
        }
        tool::run(cargo.args(flags))?;
        Ok(results.join(if profile == "dev" { "debug" } else { profile }))
    }

    /// Builds the passes and the runtime in one go, which is faster, and returns one's archive.
    pub fn embedded_archive(&self, name: &str) -> Result<PathBuf> {
        Ok(self.cargo_build("embedded", &["coretrace-passes", "coretrace-rt"])?.join(name))
    }

    pub fn scratch(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let folder = if self.is_cross() { self.platform.triple } else { "" };
        let path = self.target.join("dist").join(folder).join(name);
        fs::create_dir_all(path.parent().context("no folder")?)?;
        Ok(path)
    }

    pub fn empty_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.scratch(name)?;
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder)?;
        Ok(folder)
    }

    pub fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.current_dir(&self.root);
        git
    }

    /// The time that packages bear, in seconds since 1970: the chosen one, or the last commit's,
    /// or the present.
    pub fn source_date(&self) -> Result<u64> {
        if let Some(chosen) = env::var_os("SOURCE_DATE_EPOCH").filter(|text| !text.is_empty()) {
            let seconds = chosen.to_str().and_then(|text| text.parse().ok());
            return seconds.context("SOURCE_DATE_EPOCH is no number; set it to seconds since 1970");
        }
        let log = self.git().args(["log", "-1", "--no-show-signature", "--format=%ct"]).output();
        let committed =
            log.ok().and_then(|log| str::from_utf8(&log.stdout).ok()?.trim().parse().ok());
        Ok(committed.unwrap_or(UNIX_EPOCH.elapsed()?.as_secs()))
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
