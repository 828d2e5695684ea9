//! Finds the LLVM installations to build a plugin for.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use coretrace_abi::layout::SUPPORTED_LLVM;
use coretrace_driver_shim::llvm;

use crate::tool;

#[derive(Clone)]
pub struct Llvm {
    pub major: u32,
    pub config: PathBuf,
    pub compiler: PathBuf,
    pub include_dir: PathBuf,
}

impl Llvm {
    fn at(config: &Path) -> Result<Llvm> {
        let query = |option| tool::run(Command::new(config).arg(option));
        let version = query("--version")?;
        let major = llvm::major_in(&version);
        let major = major.filter(|major| SUPPORTED_LLVM.contains(major)).with_context(|| {
            format!(
                "LLVM {version} is not one of {} to {}",
                SUPPORTED_LLVM.start(),
                SUPPORTED_LLVM.end()
            )
        })?;
        let compiler = Path::new(&query("--bindir")?).join("clang++");
        let include_dir = PathBuf::from(query("--includedir")?);
        ensure!(compiler.exists(), "LLVM {version} has no clang; install clang-{major}");
        ensure!(
            include_dir.join("llvm/Passes/PassBuilder.h").exists(),
            "LLVM {version} has no headers; install llvm-{major}-dev"
        );
        Ok(Llvm { major, config: which::which(config)?, compiler, include_dir })
    }

    /// The flags that code must be compiled with to match this LLVM's own.
    pub fn flags(&self) -> Result<Vec<String>> {
        let flags = tool::run(Command::new(&self.config).arg("--cxxflags"))?;
        let matters =
            |flag: &&str| ["-D", "-f", "-std"].iter().any(|start| flag.starts_with(start));
        Ok(flags.split_whitespace().filter(matters).map(str::to_owned).collect())
    }
}

/// Finds the installations that `LLVM_CONFIG` names, or else every usable one.
pub fn find_all() -> Result<Vec<Llvm>> {
    if let Some(chosen) = env::var_os("LLVM_CONFIG").filter(|chosen| !chosen.is_empty()) {
        let at = |config: PathBuf| {
            Llvm::at(&config).with_context(|| format!("LLVM_CONFIG names {}", config.display()))
        };
        return env::split_paths(&chosen).map(at).collect();
    }
    let versioned = SUPPORTED_LLVM.flat_map(|major| llvm::candidates("llvm-config", major));
    let candidates = versioned.chain(["llvm-config".into()]);
    let mut found: Vec<Llvm> = candidates.filter_map(|name| Llvm::at(&name).ok()).collect();
    found.sort_by_key(|llvm| llvm.major);
    found.dedup_by_key(|llvm| llvm.major);
    ensure!(
        !found.is_empty(),
        "found no LLVM {} to {} with clang and headers; install one (on Debian and Ubuntu, \
         clang-N and llvm-N-dev), or name its llvm-config in LLVM_CONFIG",
        SUPPORTED_LLVM.start(),
        SUPPORTED_LLVM.end()
    );
    Ok(found)
}
