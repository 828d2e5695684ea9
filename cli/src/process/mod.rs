//! Runs other programs, so that none outlives its time limit or this process.

mod leftovers;
mod tree;
mod watchdog;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use coretrace_findings::{Output, Stream};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use signal_hook::low_level::signal_name;

use leftovers::leftovers;
pub use leftovers::{
    Scratch, Sweep, draft, end_all, ending_signals, exit_on_signals, scratch_root,
};
pub use tree::ProcessTree;
use watchdog::Watchdog;

/// The most bytes that one stream may take. More means a program that prints in an endless loop.
const OUTPUT_LIMIT: u64 = 256 << 20;
const WATCH_PERIOD: Duration = Duration::from_millis(50);

pub struct Finished {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut(Duration),
    PrintedTooMuch,
}

impl Ending {
    pub fn of(status: ExitStatus) -> Ending {
        status
            .code()
            .map_or_else(|| Ending::Signalled(status.signal().unwrap_or(0)), Ending::Exited)
    }

    pub fn is_success(self) -> bool {
        self == Ending::Exited(0)
    }

    /// Words the ending as a phrase that follows the program's name.
    pub fn describe(self) -> String {
        match self {
            Ending::Exited(code) => format!("exited with status {code}"),
            Ending::Signalled(signal) => match signal_name(signal) {
                Some(name) => format!("was ended by {name}"),
                None => format!("was ended by signal {signal}"),
            },
            Ending::TimedOut(limit) => format!("timed out after {limit:?}"),
            Ending::PrintedTooMuch => format!("printed more than {} MB", OUTPUT_LIMIT >> 20),
        }
    }
}

impl Finished {
    /// The streams that are not empty.
    pub fn output(&self) -> Vec<Output> {
        let streams = [(Stream::Stdout, &self.stdout), (Stream::Stderr, &self.stderr)];
        let used = streams.into_iter().filter(|(_, text)| !text.is_empty());
        used.map(|(stream, text)| Output { stream, text: text.clone() }).collect()
    }
}

/// Runs `command` with no input, in a process group of its own, all of which ends with it or with
/// this process.
pub fn run(command: &mut Command, timeout: Option<Duration>) -> io::Result<Finished> {
    run_with_input(command, Stdio::null(), timeout)
}

/// Runs `command` as [`run`] does, with `input` as its standard input.
pub fn run_with_input(
    command: &mut Command,
    input: Stdio,
    timeout: Option<Duration>,
) -> io::Result<Finished> {
    // Output goes to files in memory. Pipes would keep us waiting for any descendant that left the
    // group, and files on a full disk would lose what a tool found.
    let capture = || memfd_create("output", MemfdFlags::CLOEXEC).map(File::from);
    let (stdout, stderr) = (capture()?, capture()?);
    command.stdin(input).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let watchdog = Watchdog::of_group()?;
    let (mut child, groups) = {
        // The lock is held, so that `end_all` cannot come between the start and the record of it.
        let mut leftovers = leftovers();
        if leftovers.is_ending {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let has_own_folder = command.get_envs().any(|(name, _)| name == "TMPDIR");
        // Most tools need no temporary file, so they may run where none can be made.
        if !has_own_folder && let Ok(root) = leftovers.scratch_root() {
            command.env("TMPDIR", root);
        }
        let child = command.process_group(watchdog.group().as_raw_pid()).spawn()?;
        // The child may start a group of its own, as `timeout` does.
        let groups = [watchdog.group(), Pid::from_child(&child)];
        leftovers.groups.extend(groups);
        (child, groups)
    };
    let cut_short = watch(Pid::from_child(&child), groups, timeout, [&stdout, &stderr]);
    leftovers().groups.retain(|group| !groups.contains(group));
    let status = child.wait()?;
    let ending = cut_short.unwrap_or(Ending::of(status));
    Ok(Finished { ending, stdout: text(stdout)?, stderr: text(stderr)? })
}

/// Kills the groups once the child ends or passes a limit. The child is not reaped, so that its id
/// cannot pass to another process.
fn watch(
    child: Pid,
    groups: [Pid; 2],
    timeout: Option<Duration>,
    streams: [&File; 2],
) -> Option<Ending> {
    let start = Instant::now();
    let is_flooded = |stream: &File| stream.metadata().is_ok_and(|file| file.len() > OUTPUT_LIMIT);
    thread::scope(|scope| {
        let (sender, ended) = mpsc::channel();
        scope.spawn(move || {
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            sender.send(rustix::io::retry_on_intr(|| waitid(WaitId::Pid(child), options)).is_ok())
        });
        let cut_short = loop {
            let is_running = ended.recv_timeout(WATCH_PERIOD) == Err(RecvTimeoutError::Timeout);
            match timeout {
                _ if streams.into_iter().any(is_flooded) => break Some(Ending::PrintedTooMuch),
                _ if !is_running => break None,
                Some(limit) if start.elapsed() >= limit => break Some(Ending::TimedOut(limit)),
                _ => {}
            }
        };
        for group in groups {
            _ = kill_process_group(group, Signal::KILL);
        }
        // The child itself may have moved to another group.
        _ = rustix::process::kill_process(child, Signal::KILL);
        cut_short
    })
}

fn text(mut stream: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    stream.rewind()?;
    stream.take(OUTPUT_LIMIT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[test]
fn each_ending_is_told_apart_and_keeps_the_output() {
    let limit = Duration::from_secs(1);
    for (script, timeout, ending) in [
        ("exit 3", None, Ending::Exited(3)),
        ("sleep 600 & exit 0", None, Ending::Exited(0)),
        ("kill -KILL $$", None, Ending::Signalled(9)),
        ("sleep 600", Some(limit), Ending::TimedOut(limit)),
    ] {
        let script = format!(r"printf 'out\377'; printf err >&2; {script}");
        let finished = run(Command::new("sh").args(["-c", &script]), timeout).unwrap();
        assert_eq!(finished.ending, ending);
        assert_eq!([finished.stdout, finished.stderr], ["out\u{fffd}", "err"]);
    }
}
