//! Runs the programs that the build needs.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Returns the command's output; its diagnostics go to the terminal.
pub fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = (command.stderr(Stdio::inherit()).output())
        .with_context(|| format!("cannot run {program}; `make build` installs what is missing"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Whether `output` is missing or older than any of `inputs`.
pub fn is_stale<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<bool> {
    let Ok(built) = output.metadata().and_then(|file| file.modified()) else { return Ok(true) };
    for input in inputs {
        if input.metadata()?.modified()? > built {
            return Ok(true);
        }
    }
    Ok(false)
}
