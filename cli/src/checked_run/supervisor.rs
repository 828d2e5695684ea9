//! Runs the user's command to its end, and leaves none of its processes behind.
//!
//! Unlike a tool, the command stays in our process group, so that it can use the terminal.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, wait};
use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::Journal;
use crate::process::{self, Ending, ProcessTree};

/// How long processes get to end by themselves, and again once they are asked to.
pub const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub enum Outcome {
    Finished(Ending),
    /// The command succeeded, but left a checked process that had to be ended.
    Outlived,
    /// This signal interrupted the run.
    Interrupted(i32),
}

pub struct Supervised {
    pub outcome: Outcome,
    /// The names of the processes that had to be ended.
    pub leftovers: BTreeSet<String>,
}

/// Runs `command` to its end. Call this once in a process, and while it runs no other child.
pub fn supervise(command: &mut Command, journal: &Journal) -> Result<Supervised> {
    let is_over = Arc::<AtomicBool>::default();
    let heeded = process::ending_signals();
    for &signal in &heeded {
        signal_hook::flag::register_conditional_default(signal, is_over.clone())?;
    }
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(heeded.iter().chain([&SIGCHLD]))?;
    let tree = ProcessTree::adopt_orphans()?;
    let program = command.get_program().display().to_string();
    let child = command
        .spawn()
        .with_context(|| format!("cannot run {program}; check its name and PATH"))?;

    let mut outcome = loop {
        let status = reap(Pid::from_child(&child));
        let arrived = if status.is_some() { signals.pending() } else { signals.wait() };
        if let Some(info) = arrived.into_iter().find(|info| info.si_signo != SIGCHLD) {
            // A signal from the terminal has reached the command too, so it is not forwarded.
            let is_from_a_process = info.si_code <= 0;
            if is_from_a_process && let Some(signal) = Signal::from_named_raw(info.si_signo) {
                tree.signal(signal);
            }
            wait_until(|| tree.has_ended());
            break Outcome::Interrupted(info.si_signo);
        } else if let Some(status) = status {
            // Any member may be about to become a checked program, or to start one.
            wait_until(|| tree.has_ended() && !journal.is_in_use());
            break Outcome::Finished(Ending::of(status));
        }
    };
    let (started, was_in_use, leftovers) = (journal.processes(), journal.is_in_use(), tree.names());
    tree.signal(Signal::TERM);
    wait_until(|| tree.has_ended());
    // The kill is repeated, as a process may fork between being listed and being killed.
    wait_until(|| !tree.signal(Signal::KILL) || tree.has_ended());
    let is_outlived = was_in_use || journal.is_in_use() || journal.processes() != started;
    if is_outlived && matches!(outcome, Outcome::Finished(Ending::Exited(0))) {
        outcome = Outcome::Outlived;
    }

    is_over.store(true, Ordering::SeqCst);
    let late = signals.pending().map(|info| info.si_signo).find(|&signal| signal != SIGCHLD);
    Ok(Supervised { outcome: late.map_or(outcome, Outcome::Interrupted), leftovers })
}

/// Collects every child that has ended, orphans too, and returns the status of `command` if it has.
fn reap(command: Pid) -> Option<ExitStatus> {
    std::iter::from_fn(|| wait(WaitOptions::NOHANG).ok().flatten())
        .find(|&(id, _)| id == command)
        .map(|(_, status)| ExitStatus::from_raw(status.as_raw()))
}

/// Waits until `holds` is true, or returns false if the grace period runs out first.
fn wait_until(holds: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > GRACE {
            return false;
        }
        sleep(POLL);
    }
    true
}
