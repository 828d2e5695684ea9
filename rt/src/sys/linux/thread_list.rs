//! Which threads the process has, and what each is doing.

use rustix::io::{Errno, Result};

use super::native::system_call;
use super::procfs::{numbers_in, read};
use super::{process, thread};

/// The kernel's `PID_MAX_LIMIT`.
const END_OF_THREAD_IDS: i32 = 4 << 20;

/// The ids of all threads. A `/proc` of another namespace would list strangers, and is refused.
pub fn ids() -> Result<Vec<i32>> {
    let ids = numbers_in("/proc/self/task")?;
    if ids.contains(&thread::id()) { Ok(ids) } else { Err(Errno::SRCH) }
}

/// Finds the ids without `/proc`. With several threads, this takes
/// about half a second.
pub fn ids_by_trial() -> Vec<i32> {
    // SAFETY: the call changes nothing, and succeeds only in a process with one thread.
    let unshare = || unsafe { system_call(libc::SYS_unshare, [libc::CLONE_THREAD as usize]) };
    if thread::is_alone() || unshare().is_ok() {
        return vec![thread::id()];
    }
    existing(1..END_OF_THREAD_IDS).collect()
}

pub fn exists(thread: i32) -> bool {
    existing([thread]).next().is_some()
}

/// Keeps the ids that belong to threads of this process.
fn existing(ids: impl IntoIterator<Item = i32>) -> impl Iterator<Item = i32> {
    let process = process::id() as usize;
    ids.into_iter().filter(move |&id| {
        // SAFETY: signal zero is not delivered.
        unsafe { system_call(libc::SYS_tgkill, [process, id as usize, 0]) }.is_ok()
    })
}

pub fn count() -> Option<usize> {
    status_field(thread::id(), 20)
}

/// Whether the thread can still run the program's code. It is false for one that has exited, and for
/// the kernel's own helpers, such as io_uring's.
pub fn runs_program_code(thread: i32) -> bool {
    const EXITING_OR_KERNEL_WORKER: usize = 0x4 | 0x10 | 0x4000;
    // Without flags, the thread is gone, or else this process has no descriptor left to ask with.
    let exists = || exists(thread);
    status_field(thread, 9).map_or_else(exists, |flags| flags & EXITING_OR_KERNEL_WORKER == 0)
}

/// Whether the thread is waiting for a futex. It is true if that is unknown.
pub fn waits_for_a_lock(thread: i32) -> bool {
    let call = read(&format!("/proc/self/task/{thread}/syscall"));
    call.map_or(true, |call| call.starts_with(&format!("{} ", libc::SYS_futex)))
}

/// A field of `stat`, by its number in proc(5).
fn status_field(thread: i32, number: usize) -> Option<usize> {
    field_of(&read(&format!("/proc/self/task/{thread}/stat")).ok()?, number)
}

fn field_of(status: &str, number: usize) -> Option<usize> {
    // The second is the thread's name, which may hold any character.
    status.rsplit_once(") ")?.1.split(' ').nth(number - 3)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn no_thread_name_shifts_the_fields(name in "[() \nS0-9]{0,15}") {
            prop_assert_eq!(field_of(&format!("7 ({name}) S 4 5 6 7 8 9 10\n"), 9), Some(9));
        }
    }
}
