//! Runs one worker, and says what became of it.

use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use signal_hook::consts::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGTRAP};
use signal_hook::low_level::signal_name;

use super::Options;
use super::libclang::{self, Libclang};
use super::protocol::{self, Reply};
use crate::examine::{Examination, Examined, Task};

/// Why a unit has no facts. With the unit's file, it becomes a [`Failure`](super::Failure).
#[derive(Debug)]
pub struct Fault {
    pub reason: String,
    pub details: Vec<String>,
    pub is_timeout: bool,
}

impl Fault {
    pub fn new(reason: String) -> Fault {
        Fault { reason, details: Vec::new(), is_timeout: false }
    }
}

/// How the wait for a worker ended.
enum Outcome {
    Replied(Reply),
    TimedOut,
    Died,
}

/// The outer error is for a worker that cannot be started.
pub fn examine(
    task: &Task,
    directory: &Path,
    libclang: &Libclang,
    options: &Options,
) -> Result<Result<Examined, Fault>> {
    let (program, arguments) = options.worker.split_first().context("no worker is named")?;
    let worker = piped(&mut Command::new(program))
        .args(arguments)
        .current_dir(directory)
        .env(libclang::VARIABLE, &libclang.library)
        // The process is the isolation. libclang's own would hide the signal, and would parse on
        // a thread with a smaller stack.
        .env("LIBCLANG_DISABLE_CRASH_RECOVERY", "1")
        .env("LIBCLANG_NOTHREADS", "1")
        .spawn()
        .with_context(|| format!("cannot start '{}' to analyze a unit", program.display()))?;
    Ok(supervise(worker, task, options.timeout.unwrap_or(Duration::MAX))?)
}

fn piped(command: &mut Command) -> &mut Command {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped())
}

fn supervise(
    mut worker: Child,
    task: &Task,
    timeout: Duration,
) -> io::Result<Result<Examined, Fault>> {
    let pipes = (worker.stdin.take(), worker.stdout.take(), worker.stderr.take());
    let (Some(mut stdin), Some(stdout), Some(mut stderr)) = pipes else {
        unreachable!("all three streams are piped");
    };
    let mut complaints = Vec::new();
    let (outcome, status) = thread::scope(|scope| {
        let (sender, replies) = mpsc::channel();
        // Standard input is only lent: the worker ends when it closes.
        let stdin = &mut stdin;
        scope.spawn(move || {
            // If the exchange fails, dropping the sender tells the receiver so.
            if protocol::send(stdin, task).is_ok()
                && let Ok(reply) = protocol::receive::<Reply>(stdout)
            {
                _ = sender.send(reply);
            }
        });
        scope.spawn(|| stderr.read_to_end(&mut complaints));
        let outcome = match replies.recv_timeout(timeout) {
            Ok(reply) => Outcome::Replied(reply),
            Err(RecvTimeoutError::Disconnected) => Outcome::Died,
            Err(RecvTimeoutError::Timeout) => {
                worker.kill()?;
                Outcome::TimedOut
            }
        };
        io::Result::Ok((outcome, worker.wait()?))
    })?;
    Ok(match outcome {
        Outcome::Replied(reply) => interpret(reply),
        Outcome::TimedOut => {
            Err(Fault { is_timeout: true, ..Fault::new(format!("timed out after {timeout:?}")) })
        }
        Outcome::Died => Err(death(status, &complaints)),
    })
}

fn interpret(reply: Reply) -> Result<Examined, Fault> {
    match reply {
        Ok(Examination::Done(examined)) => Ok(examined),
        Ok(Examination::DoesNotCompile(details)) => {
            Err(Fault { details, ..Fault::new("does not compile".to_owned()) })
        }
        Err(cause) => Err(Fault::new(format!("could not be analyzed: {cause}"))),
    }
}

fn death(status: ExitStatus, stderr: &[u8]) -> Fault {
    let Some(signal) = status.signal() else {
        let details = String::from_utf8_lossy(stderr).lines().map(str::to_owned).collect();
        return Fault { details, ..Fault::new(format!("stopped the analyzer ({status})")) };
    };
    // What a crash prints has addresses in it, and would make two runs' reports differ.
    let name = signal_name(signal).map_or_else(|| format!("signal {signal}"), str::to_owned);
    Fault::new(match signal {
        SIGABRT | SIGBUS | SIGFPE | SIGILL | SIGSEGV | SIGTRAP => {
            format!("crashed libclang ({name})")
        }
        SIGKILL => format!("was killed ({name}); if memory ran out, use fewer jobs"),
        _ => format!("was killed ({name})"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault_of(script: &str, timeout: Duration) -> Fault {
        // More than a pipe holds, for a worker that reads none of it.
        let task = Task::bare(Path::new("/a.c"), vec!["x".repeat(1 << 20)]);
        let mut shell = Command::new("sh");
        let worker = piped(shell.args(["-c", script])).spawn().unwrap();
        supervise(worker, &task, timeout).unwrap().err().expect("a fault")
    }

    #[test]
    fn each_way_to_die_is_named() {
        for (script, reason) in [
            ("ulimit -c 0; kill -SEGV $$", "crashed libclang (SIGSEGV)"),
            ("kill -KILL $$", "was killed (SIGKILL); if memory ran out, use fewer jobs"),
            ("exit 0", "stopped the analyzer (exit status: 0)"),
        ] {
            assert_eq!(fault_of(script, Duration::MAX).reason, reason);
        }
        assert_eq!(fault_of("echo why >&2; exit 1", Duration::MAX).details, ["why"]);
        let stuck = fault_of("exec sleep 600", Duration::from_millis(50));
        assert_eq!((&*stuck.reason, stuck.is_timeout), ("timed out after 50ms", true));
    }
}
