//! Runs a child process, and records what it printed and what it cost.

use std::env;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Cost {
    /// User plus system time.
    pub cpu: Duration,
    /// Linux starts a child's peak at the memory that it got from its parent, so this program has
    /// to stay small.
    pub peak_bytes: u64,
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub cost: Cost,
    pub ended: SystemTime,
}

/// A command that inherits no setting of either checker.
pub fn at_defaults(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CT_") || text.ends_with("SAN_OPTIONS") {
            command.env_remove(&name);
        }
    }
    command
}

/// Fails, quoting stderr, unless the command succeeds.
pub fn run(command: &mut Command) -> Result<Finished> {
    let finished = run_to_any_end(command)?;
    ensure!(
        finished.status.success(),
        "{command:?} failed ({}):\n{}",
        finished.status,
        finished.stderr
    );
    Ok(finished)
}

pub fn run_to_any_end(command: &mut Command) -> Result<Finished> {
    // Unlike a pipe, a file cannot fill up while we wait.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    // A hook makes `spawn` use `fork`, and the child's peak then starts at just our heap and
    // stacks. Otherwise it starts at our whole peak, which is above the smaller workloads' own.
    // SAFETY: the hook does nothing.
    unsafe { command.pre_exec(|| Ok(())) };
    let usage = command
        .spawn()
        .and_then(|mut child| child.wait4())
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    Ok(Finished {
        ended: SystemTime::now(),
        status: usage.status,
        stdout: written_to(stdout)?,
        stderr: written_to(stderr)?,
        cost: Cost {
            cpu: usage.rusage.utime + usage.rusage.stime,
            peak_bytes: usage.rusage.maxrss,
        },
    })
}

fn written_to(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn our_own_peak_does_not_count_as_a_childs() -> Result<()> {
        const OUR_PEAK: usize = 128 << 20;
        drop(black_box(vec![1_u8; OUR_PEAK]));
        let peak = run(&mut Command::new("true"))?.cost.peak_bytes;
        assert!(peak < OUR_PEAK as u64 / 2, "{peak}");
        Ok(())
    }
}
