//! Runs compilers and the programs that they made.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// For a test that builds the commands afresh. Optimizing them would take most of its time. The plugin and
/// the runtime have a profile of their own, which this leaves as it is.
pub const UNOPTIMIZED_COMMANDS: [(&str, &str); 1] = [("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0")];

/// Turns a hang into a failure. It is far above what any program here needs.
const TIME_LIMIT: u32 = 300;

pub struct Outcome {
    /// As a shell gives it: 128 plus the number of a fatal signal.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn outcome(command: &mut Command) -> Result<Outcome> {
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("{command:?}"))?;
    let status = output.status.code().or(output.status.signal().map(|signal| 128 + signal));
    Ok(Outcome {
        status: status.context("no exit status")?,
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    })
}

/// Returns the output of a command that must succeed.
pub fn succeed(command: &mut Command) -> Result<String> {
    let Outcome { status, stdout, stderr } = outcome(command)?;
    ensure!(status == 0, "{command:?} gave status {status}:\n{stderr}");
    Ok(stdout)
}

/// Runs in the program's own folder with an empty environment, after `setup` in a shell.
pub fn program(path: &Path, setup: &str) -> Command {
    program_within(TIME_LIMIT, path, setup)
}

/// Like [`program`], but the program is killed after this many seconds.
pub fn program_within(seconds: u32, path: &Path, setup: &str) -> Command {
    shell(path, &limited(seconds, setup, r#""$0""#))
}

/// Like [`program`], but with a command line of its own, in which `$0` is the program.
pub fn script(path: &Path, setup: &str, command: &str) -> Command {
    shell(path, &script_text(setup, command))
}

pub(crate) fn script_text(setup: &str, command: &str) -> String {
    limited(TIME_LIMIT, setup, command)
}

fn limited(seconds: u32, setup: &str, command: &str) -> String {
    format!("ulimit -c 0\n{setup}\nexec timeout -s KILL {seconds} {command} \"$@\"")
}

fn shell(path: &Path, script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-ec").arg(script).arg(path).env_clear().env("PATH", "/usr/bin:/bin");
    // Most programs here are about something else, and do not tidy up.
    command.env("CT_LEAKS", "off");
    command.current_dir(path.parent().expect("a file in a folder"));
    command
}
