//! What `/proc` says about this process.
//!
//! Memory is asked for through `thread-self`, as `self` has none once the main thread has exited.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::buffer::spare_capacity;
use rustix::fs::{Dir, Mode, OFlags};
use rustix::io::Result;

use super::memory::PAGE;
use super::probe;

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
    /// Such memory can have contents that this process has not mapped in.
    pub is_shared_memory: bool,
    /// Anonymous memory that cannot be read now, but may have been written earlier.
    pub is_locked_away: bool,
}

impl Mapping {
    /// Memory of which nothing more is known.
    pub fn unknown(range: Range<usize>) -> Mapping {
        Mapping { range, may_hold_pointers: true, is_shared_memory: false, is_locked_away: false }
    }
}

const SHARED_MEMORY: [&str; 5] = ["/dev/zero", "/dev/shm/", "/dev/hugepages/", "/memfd:", "/SYSV"];

struct Line<'a> {
    range: Range<usize>,
    rights: &'a str,
    name: &'a str,
}

impl Line<'_> {
    fn parse(line: &str) -> Option<Line<'_>> {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let (rights, name) = (fields.next()?, fields.nth(3).unwrap_or_default().trim_start());
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        Some(Line { range, rights, name })
    }

    fn describe(&self, next: Option<&Line>) -> Mapping {
        let Line { rights, name, .. } = *self;
        let is_shared_memory = SHARED_MEMORY.iter().any(|start| name.starts_with(start));
        // Reading a device's memory can have effects.
        let is_device = name.starts_with("/dev/") && !is_shared_memory;
        let is_anonymous = name.is_empty() || name == "[heap]" || name.starts_with("[anon:");
        // The start of a module's data is made read-only once the loader has filled it.
        let is_sealed_data =
            next.is_some_and(|next| (rights, next.rights, next.name) == ("r--p", "rw-p", name));
        let was_writable =
            rights.starts_with("rw") || is_anonymous || is_shared_memory || is_sealed_data;
        let may_hold_pointers = rights.starts_with('r') && was_writable && !is_device;
        let is_locked_away = is_anonymous && !rights.starts_with('r');
        Mapping { range: self.range.clone(), may_hold_pointers, is_shared_memory, is_locked_away }
    }
}

fn parse_mappings(listing: &str) -> Vec<Mapping> {
    let lines: Vec<_> = listing.lines().filter_map(Line::parse).collect();
    lines.iter().enumerate().map(|(index, line)| line.describe(lines.get(index + 1))).collect()
}

/// In ascending order.
pub fn mappings() -> Result<Vec<Mapping>> {
    Ok(parse_mappings(&read("/proc/thread-self/maps")?))
}

/// The mappings that reserve no swap and are left out of core dumps, as the runtime's tables are. To
/// say so, the kernel goes through every page in use.
pub fn sparse_ranges() -> Result<Vec<Range<usize>>> {
    let (mut sparse, mut current) = (Vec::new(), None);
    for line in read("/proc/thread-self/smaps")?.lines() {
        match line.strip_prefix("VmFlags:") {
            Some(flags) if flags.contains(" nr") && flags.contains(" dd") => {
                sparse.extend(current.take())
            }
            _ => current = Line::parse(line).map(|line| line.range).or(current),
        }
    }
    Ok(sparse)
}

/// The words that the program has left with the kernel in `epoll` sets.
pub fn epoll_data() -> Vec<usize> {
    let is_set = |descriptor: &i32| {
        let target = rustix::fs::readlink(format!("/proc/thread-self/fd/{descriptor}"), []);
        target.is_ok_and(|target| target.as_bytes() == b"anon_inode:[eventpoll]")
    };
    let data = |line: &str| {
        usize::from_str_radix(line.split_once("data:")?.1.split_whitespace().next()?, 16).ok()
    };
    let sets = numbers_in("/proc/thread-self/fd").into_iter().flatten().filter(is_set);
    let listings = sets.filter_map(|set| read(&format!("/proc/thread-self/fdinfo/{set}")).ok());
    listings.flat_map(|listing| Vec::from_iter(listing.lines().filter_map(data))).collect()
}

/// Reads memory whatever its protection, as a debugger does.
pub fn peek(address: usize, bytes: &mut [u8]) -> bool {
    let memory = open("/proc/thread-self/mem");
    memory.and_then(|file| rustix::io::pread(file, &mut *bytes, address as u64)) == Ok(bytes.len())
}

/// The file that is mapped at `address`.
pub fn file_at(address: usize) -> Option<PathBuf> {
    let listing = read("/proc/thread-self/maps").ok()?;
    let line =
        listing.lines().filter_map(Line::parse).find(|line| line.range.contains(&address))?;
    line.name.starts_with('/').then(|| line.name.into())
}

pub fn executable_ranges() -> Result<Vec<Range<usize>>> {
    let listing = read("/proc/thread-self/maps")?;
    let lines = listing.lines().filter_map(Line::parse);
    Ok(lines.filter(|line| line.rights.contains('x')).map(|line| line.range).collect())
}

/// A field of `stat`, by its number in proc(5).
fn status_field(thread: i32, number: usize) -> Option<usize> {
    field_of(&read(&format!("/proc/self/task/{thread}/stat")).ok()?, number)
}

fn field_of(status: &str, number: usize) -> Option<usize> {
    // The second is the thread's name, which may hold any character.
    status.rsplit_once(") ")?.1.split(' ').nth(number - 3)?.parse().ok()
}

pub fn thread_count() -> Option<usize> {
    status_field(super::thread::id(), 20)
}

/// In doubt, it does.
pub fn waits_for_a_lock(thread: i32) -> bool {
    let call = read(&format!("/proc/self/task/{thread}/syscall"));
    call.map_or(true, |call| call.starts_with(&format!("{} ", libc::SYS_futex)))
}

/// A line of `status`, after its name.
fn status_line(thread: i32, name: &str) -> Option<String> {
    let status = read(&format!("/proc/self/task/{thread}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
}

/// In doubt, it does.
pub fn blocks_signal(thread: i32, signal: i32) -> bool {
    let mask = status_line(thread, "SigBlk:").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    mask.is_none_or(|mask| mask >> (signal - 1) & 1 != 0)
}

/// In doubt, it has.
fn has_pages_in_swap() -> bool {
    probe::is_swap_in_use()
        && status_line(super::thread::id(), "VmSwap:").is_none_or(|size| size != "0 kB")
}

pub fn thread_ids() -> Result<Vec<i32>> {
    numbers_in("/proc/self/task")
}

fn numbers_in(folder: &str) -> Result<Vec<i32>> {
    let names = Dir::new(open(folder)?)?;
    let ids = names.map(|entry| Ok(entry?.file_name().to_string_lossy().parse().ok()));
    ids.filter_map(Result::transpose).collect()
}

/// False for a thread that has exited, and for the kernel's own helpers, such as io_uring's.
pub fn runs_program_code(thread: i32) -> bool {
    const EXITING_OR_KERNEL_WORKER: usize = 0x4 | 0x10 | 0x4000;
    // Without flags, the thread is gone, or else this process has no descriptor left to ask with.
    let exists = || super::interrupt::exists(thread);
    status_field(thread, 9).map_or_else(exists, |flags| flags & EXITING_OR_KERNEL_WORKER == 0)
}

/// Tells the pages that were used from those that would only read as zeroes, or as their file.
pub struct PageMap(Option<OwnedFd>);

impl PageMap {
    pub fn open() -> PageMap {
        PageMap(open("/proc/thread-self/pagemap").ok())
    }

    /// For each of `count` pages. A process that has changed its user may not read its own map.
    pub fn used(&self, first_page: usize, count: usize) -> Vec<bool> {
        const ENTRY: usize = 8;
        const PRESENT_OR_SWAPPED: u8 = 0xc0;
        let from_map = self.0.as_ref().and_then(|file| {
            let mut entries = vec![u8::MAX; count * ENTRY];
            rustix::io::pread(file, &mut entries[..], (first_page / PAGE * ENTRY) as u64).ok()?;
            let entries = entries.as_chunks::<ENTRY>().0.iter();
            Some(entries.map(|entry| entry[ENTRY - 1] & PRESENT_OR_SWAPPED != 0).collect())
        });
        let from_residence =
            || probe::resident(first_page, count).ok().filter(|_| !has_pages_in_swap());
        from_map.or_else(from_residence).unwrap_or_else(|| vec![true; count])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_memory_that_the_program_can_have_written_may_hold_pointers() {
        let holds = |rest: &str| parse_mappings(&format!("1000-2000 {rest}"))[0].may_hold_pointers;
        assert!(holds("r--p 0 08:01 7    /a b\n2000-3000 rw-p 0 08:01 7    /a b"));
        assert!(!holds("r--p 0 08:01 7    /a b\n2000-3000 rw-p 0 08:01 8    /a c"));
        assert!(holds("r--s 0 00:01 9 /memfd:pool (deleted)"));
        assert!(holds("rw-p 0 08:01 7 /opt/my lib.so") && holds("r--p 0 00:00 0"));
        assert!(holds("rw-s 0 00:01 9 /dev/zero (deleted)") && holds("rw-s 0 00:01 9 /dev/shm/a"));
        assert!(!holds("r--p 0 08:01 7 /lib/libc.so.6") && !holds("---p 0 00:00 0"));
        assert!(!holds("rw-s 0 00:05 3 /dev/dri/card0") && !holds("r--p 0 00:00 0 [vvar]"));
    }

    proptest! {
        #[test]
        fn no_file_name_hides_or_invents_a_mapping(
            mappings in prop::collection::vec((any::<Range<usize>>(), "/lib[^\n]{0,12}"), 0..6),
        ) {
            let line = |(Range { start, end }, name): &(_, _)| {
                format!("{start:08x}-{end:08x} rw-p 00001000 08:01 77     {name}\n")
            };
            let parsed = parse_mappings(&String::from_iter(mappings.iter().map(line)));
            prop_assert!(parsed.iter().map(|m| &m.range).eq(mappings.iter().map(|m| &m.0)));
            prop_assert!(parsed.iter().all(|m| m.may_hold_pointers && !m.is_shared_memory));
        }

        #[test]
        fn no_thread_name_shifts_the_fields(name in "[() \nS0-9]{0,15}") {
            prop_assert_eq!(field_of(&format!("7 ({name}) S 4 5 6 7 8 9 10\n"), 9), Some(9));
        }
    }
}
