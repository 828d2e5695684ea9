//! Makes packages from this workspace.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use coretrace_e2e::folders::workspace;
use coretrace_e2e::run::{self, Outcome};

/// Builds share the workspace's scratch files.
static WORKSPACE: Mutex<()> = Mutex::new(());

/// Runs `make` with the words of `target`, for the LLVMs that are installed, as someone whose git has this `address`.
pub fn attempt(target: &str, folder: &Path, address: &str) -> Result<Outcome> {
    let _alone = WORKSPACE.lock();
    let mut make = Command::new("make");
    make.current_dir(workspace()).arg("--silent").args(target.split(' ')).env("PACKAGES", folder);
    make.env_remove("MAKEFLAGS").env_remove("LLVM_VERSIONS").env("GIT_CONFIG_COUNT", "1");
    run::outcome(make.env("GIT_CONFIG_KEY_0", "user.email").env("GIT_CONFIG_VALUE_0", address))
}

/// Never leaves a test's scratch folder. Its domain is reserved for such use.
pub const ADDRESS: &str = "tests@coretrace.example";

/// Returns the packages that were made in `folder`.
pub fn packages(target: &str, folder: &Path) -> Result<Vec<PathBuf>> {
    let Outcome { status, stdout, stderr } = attempt(target, folder, ADDRESS)?;
    anyhow::ensure!(status == 0, "make {target} gave status {status}:\n{stderr}");
    Ok(stdout.lines().map(PathBuf::from).collect())
}

/// `documents` must hold the terms of the crates that are linked in, and of no others.
pub fn expect_licences(documents: &Path) -> Result<()> {
    let texts = std::fs::read_to_string(documents.join("THIRD-PARTY-LICENSES"))?;
    let crates = ["\ntokio ", "\nllvm-sys ", "\nmaud ", "\ninferno "];
    let terms = ["Tokio Contributors", "COMMON DEVELOPMENT AND DISTRIBUTION LICENSE"];
    for part in crates.into_iter().chain(terms) {
        ensure!(texts.contains(part), "the licences lack {part:?}");
    }
    ensure!(!texts.contains("\nproptest ") && !texts.contains("\ncbindgen "));
    Ok(())
}
