//! Finds out by trial what `/proc` would say, for a process that has changed its root or has no
//! descriptor left. That is slower and tells less.

use std::ops::Range;

use rustix::io::{Errno, Result};
use rustix::mm::{MsyncFlags, msync};

use super::memory::{PAGE, Pages};
use super::{interrupt, thread};
use crate::sys::cpu::system_call;

/// From the usual `vm.mmap_min_addr` to the highest address that the kernel gives out unasked.
const ADDRESS_SPACE: Range<usize> =
    64 << 10..(1 << coretrace_abi::target::HOST.address_bits) - PAGE;

/// The kernel's `PID_MAX_LIMIT`.
const END_OF_THREAD_IDS: i32 = 4 << 20;

/// In ascending order, with neighbours joined. No other thread may be running.
pub fn mapped_ranges() -> Result<Vec<Range<usize>>> {
    let (mut mapped, mut unknown) = (Vec::<Range<usize>>::new(), vec![ADDRESS_SPACE]);
    while let Some(range) = unknown.pop() {
        // SAFETY: with this flag the call does nothing but fail at a hole.
        if unsafe { msync(range.start as _, range.len(), MsyncFlags::ASYNC) }.is_ok() {
            match mapped.last_mut().filter(|last| last.end == range.start) {
                Some(last) => last.end = range.end,
                None => mapped.push(range),
            }
        } else if range.len() > PAGE && !is_vacant(range.clone())? {
            let middle = (range.start + range.len() / 2) / PAGE * PAGE;
            unknown.extend([middle..range.end, range.start..middle]);
        }
    }
    Ok(mapped)
}

fn is_vacant(range: Range<usize>) -> Result<bool> {
    match Pages::sparse_at(range).map(Pages::unmap) {
        Ok(()) => Ok(true),
        Err(Errno::EXIST) => Ok(false),
        Err(error) => Err(error),
    }
}

/// With several threads, this takes about half a second.
pub fn thread_ids() -> Vec<i32> {
    // SAFETY: the call changes nothing, and succeeds only in a process with one thread.
    let unshare = || unsafe { system_call(libc::SYS_unshare, [libc::CLONE_THREAD as usize]) };
    if thread::is_alone() || unshare().is_ok() {
        return vec![thread::id()];
    }
    interrupt::existing(1..END_OF_THREAD_IDS).collect()
}

/// Whether each of `count` pages is in memory. One that is not may be in swap.
pub fn resident(first_page: usize, count: usize) -> Result<Vec<bool>> {
    let mut states = vec![0u8; count];
    let arguments = [first_page, count * PAGE, states.as_mut_ptr() as usize];
    // SAFETY: the call writes a byte for each page.
    unsafe { system_call(libc::SYS_mincore, arguments) }?;
    Ok(states.into_iter().map(|state| state & 1 != 0).collect())
}

/// Whether any process has a page in swap.
pub fn is_swap_in_use() -> bool {
    // SAFETY: zeroes are a valid description, which the call only fills.
    unsafe {
        let mut system: libc::sysinfo = std::mem::zeroed();
        system_call(libc::SYS_sysinfo, [&raw mut system as usize]).is_err()
            || system.freeswap != system.totalswap
    }
}
