//! What `/proc` says about this process.
//!
//! Paths go through `thread-self`, as those of `self` are empty once the main thread has exited.

use std::ops::Range;
use std::os::fd::OwnedFd;

use rustix::buffer::spare_capacity;
use rustix::fs::{Dir, Mode, OFlags};
use rustix::io::Result;

use super::memory::PAGE;

fn open(path: &str) -> Result<OwnedFd> {
    rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
}

/// Not through the C library, whose `read` would act on a pending `pthread_cancel`.
fn read(path: &str) -> Result<String> {
    let (file, mut bytes) = (open(path)?, Vec::new());
    loop {
        bytes.reserve(PAGE);
        if rustix::io::read(&file, spare_capacity(&mut bytes))? == 0 {
            return Ok(String::from_utf8_lossy(&bytes).into_owned());
        }
    }
}

pub struct Mapping {
    pub range: Range<usize>,
    /// Whether it can be read, and the program can have stored something in it.
    pub may_hold_pointers: bool,
}

impl Mapping {
    fn parse(line: &str) -> Option<Mapping> {
        let mut fields = line.split_ascii_whitespace();
        let (start, end) = fields.next()?.split_once('-')?;
        let (rights, name) = (fields.next()?, fields.nth(3).unwrap_or_default());
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        // Reading a device's memory can have effects.
        let is_device = name.strip_prefix("/dev/").is_some_and(|rest| {
            !["zero", "shm/", "hugepages/"].iter().any(|n| rest.starts_with(n))
        });
        let is_anonymous = name.is_empty() || name == "[heap]" || name.starts_with("[anon:");
        let was_writable = rights.starts_with("rw") || rights.starts_with('r') && is_anonymous;
        Some(Mapping { range, may_hold_pointers: was_writable && !is_device })
    }
}

/// In ascending order.
pub fn mappings() -> Result<Vec<Mapping>> {
    Ok(read("/proc/thread-self/maps")?.lines().filter_map(Mapping::parse).collect())
}

pub fn thread_ids() -> Result<Vec<i32>> {
    let names = Dir::new(open("/proc/self/task")?)?;
    let ids = names.map(|entry| Ok(entry?.file_name().to_string_lossy().parse().ok()));
    ids.filter_map(Result::transpose).collect()
}

/// False for a thread that has exited, and for the kernel's own helpers, such as io_uring's.
pub fn runs_program_code(thread: i32) -> bool {
    const EXITING_OR_KERNEL_WORKER: u32 = 0x4 | 0x10 | 0x4000;
    let Ok(status) = read(&format!("/proc/self/task/{thread}/stat")) else {
        // The thread may be gone, or else this process has no descriptor left to ask with.
        return super::interrupt::exists(thread);
    };
    // The thread's name comes first, and may hold any character.
    let flags = status.rsplit_once(") ").and_then(|(_, rest)| rest.split(' ').nth(6)?.parse().ok());
    flags.is_none_or(|flags: u32| flags & EXITING_OR_KERNEL_WORKER == 0)
}

/// Tells the pages that were used from those that would only read as zeroes, or as their file.
pub struct PageMap(Option<OwnedFd>);

impl PageMap {
    pub fn open() -> PageMap {
        PageMap(open("/proc/thread-self/pagemap").ok())
    }

    /// For each of `count` pages. A process that may not read its own map must assume all are used.
    pub fn used(&self, first_page: usize, count: usize) -> impl Iterator<Item = bool> + use<> {
        const ENTRY: usize = 8;
        const PRESENT_OR_SWAPPED: u8 = 0xc0;
        let mut entries = vec![u8::MAX; count * ENTRY];
        if let Some(file) = &self.0 {
            let _ = rustix::io::pread(file, &mut entries[..], (first_page / PAGE * ENTRY) as u64);
        }
        (1..=count).map(move |page| entries[page * ENTRY - 1] & PRESENT_OR_SWAPPED != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_memory_that_the_program_can_have_written_may_hold_pointers() {
        let holds =
            |rest: &str| Mapping::parse(&format!("1000-2000 {rest}")).unwrap().may_hold_pointers;
        assert!(holds("rw-p 0 08:01 7 /opt/my lib.so") && holds("r--p 0 00:00 0"));
        assert!(holds("rw-s 0 00:01 9 /dev/zero (deleted)") && holds("rw-s 0 00:01 9 /dev/shm/a"));
        assert!(!holds("r--p 0 08:01 7 /lib/libc.so.6") && !holds("---p 0 00:00 0"));
        assert!(!holds("rw-s 0 00:05 3 /dev/dri/card0") && !holds("r--p 0 00:00 0 [vvar]"));
    }
}
