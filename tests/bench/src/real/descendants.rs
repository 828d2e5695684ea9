//! The CPU time of everything that a command starts.
//!
//! A child's own figure leaves out the processes that nobody waited for, and Redis's harness waits
//! for none of its servers. Adopting such orphans makes their time count.

use std::time::{Duration, Instant};
use std::{io, mem, ptr, thread};

use anyhow::{Result, ensure};

/// How long orphans get to end by themselves.
const GRACE: Duration = Duration::from_secs(10);

/// No other thread may start or wait for a process meanwhile.
pub fn timed<T>(run: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    // SAFETY: this request takes a number and touches no memory.
    let adopts = unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1_u64) } == 0;
    ensure!(adopts, "cannot adopt orphans: {}", io::Error::last_os_error());
    let before = time_of_the_reaped();
    let result = run()?;
    let deadline = Instant::now() + GRACE;
    loop {
        // SAFETY: a null pointer asks for no status.
        match unsafe { libc::waitpid(-1, ptr::null_mut(), libc::WNOHANG) } {
            1.. => {}
            0 if Instant::now() < deadline => thread::sleep(Duration::from_millis(20)),
            _ => return Ok((result, time_of_the_reaped() - before)),
        }
    }
}

fn time_of_the_reaped() -> Duration {
    // SAFETY: the structure is all integers, and the call only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    duration(usage.ru_utime) + duration(usage.ru_stime)
}
