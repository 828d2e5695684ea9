//! Puts the plugins and the runtime inside the binaries, since `cargo install` installs nothing else.
//!
//! Cargo does not say that it is installing, so every optimized build carries them. `dist` turns
//! that off for the binaries of a prefix.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CARRY: &str = "CORETRACE_CARRY";

fn main() -> ExitCode {
    let Err(error) = write_table() else { return ExitCode::SUCCESS };
    println!("cargo::error={error}");
    ExitCode::FAILURE
}

/// Writes the constants that `src/embedded_assets.rs` includes.
fn write_table() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("no OUT_DIR")?);
    let prefix = out.join("prefix");
    let mut files = Vec::new();
    if should_embed()? {
        build_prefix(&prefix, &out.join("target"))?;
        list(&prefix, &mut files)?;
        files.sort();
    }
    let (mut rows, mut hasher) = (String::new(), DefaultHasher::new());
    for file in files {
        let place = file.strip_prefix(&prefix)?;
        (place, fs::read(&file)?).hash(&mut hasher);
        let path = format!(r#"concat!(env!("OUT_DIR"), "/prefix/", {place:?})"#);
        rows += &format!("({place:?}, include_bytes!({path})),\n");
    }
    let key = format!("{}-{:016x}", env!("CARGO_PKG_VERSION"), hasher.finish());
    let table = format!("const KEY: &str = {key:?};\nstatic FILES: &Files = &[{rows}];\n");
    Ok(fs::write(out.join("embedded_assets.rs"), table)?)
}

fn should_embed() -> Result<bool> {
    println!("cargo::rerun-if-env-changed={CARRY}");
    match env::var_os(CARRY).unwrap_or_default().to_str() {
        Some("") => Ok(env::var("PROFILE")? == "release"),
        Some("0") => Ok(false),
        Some("1") => Ok(true),
        _ => Err(format!("{CARRY} has an unknown value; set it to 0 or 1").into()),
    }
}

/// Runs `dist` rather than depend on it, so that builds which embed nothing never compile it. It does not
/// import this crate, and builds no command for `--assets`.
fn build_prefix(prefix: &Path, target: &Path) -> Result<()> {
    // Cargo cannot watch which LLVMs are installed. A missing file makes it run us every time.
    println!("cargo::rerun-if-changed={}", target.join("never-made").display());
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    let mut cargo = Command::new(env::var_os("CARGO").ok_or("no CARGO")?);
    cargo.args(["run", "--quiet", "--locked", "-p", "coretrace-dist", "--", "--assets"]);
    // The Cargo that runs this script holds the locks of its own folders.
    cargo.env("CARGO_TARGET_DIR", target).env("CARGO_BUILD_BUILD_DIR", target);
    if !cargo.arg(prefix).status()?.success() {
        return Err("cannot build the plugins and the runtime; the cause is under stderr".into());
    }
    Ok(())
}

fn list(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() { list(&path, files)? } else { files.push(path) }
    }
    Ok(())
}
