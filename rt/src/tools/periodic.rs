//! The runtime's background thread, which exists only if the settings give it work.

use std::time::{Duration, Instant};

use super::{collector, memory_limit};
use crate::base::{log, settings};
use crate::sys::{background, thread, thread_list};

/// How long the thread may keep alive a process whose own threads have all exited. Resident memory is
/// measured as often.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);

fn has_work() -> bool {
    collector::is_periodic() || memory_limit::exists()
}

/// Call at start-up, and in a child, which has no thread but the one that forked.
pub fn start_thread() {
    if has_work() && !background::spawn(c"coretrace-scan", run) {
        let work = if collector::is_periodic() { "periodic scan" } else { "limit on memory" };
        log::warning(format_args!("there will be no {work}, as no thread could be made for it"));
    }
}

fn run() {
    let (mut last_scan, mut period) = (Instant::now(), settings::get().scan_period());
    while has_work() && has_program_threads() {
        memory_limit::enforce();
        match period.checked_sub(last_scan.elapsed()) {
            _ if !collector::is_periodic() => thread::sleep(LONGEST_SLEEP),
            Some(left) => thread::sleep(left.min(LONGEST_SLEEP)),
            None => (period, last_scan) = (collector::collect_periodically(), Instant::now()),
        }
    }
}

/// Whether one of the program's threads still runs. It is true if that is unknown.
fn has_program_threads() -> bool {
    let Ok(ids) = thread_list::ids() else { return true };
    ids.into_iter().any(|id| !background::is_ours(id) && thread_list::runs_program_code(id))
}
