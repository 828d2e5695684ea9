//! What is mapped in this process, and which of its pages are in use.
//!
//! `/proc` is read through `thread-self`, as `self` has no memory once the main thread has exited. A
//! process that has changed its root or has no descriptor left finds out by trial, which tells less.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::io::{Errno, Result};
use rustix::mm::{MsyncFlags, msync};

use super::geometry::address_bits;
use super::memory::{self, Pages, page_size};
use super::native::system_call;
use super::procfs::{numbers_in, open, read, read_mappings, status_line};
use super::thread;

pub struct Mapping {
    pub range: Range<usize>,
    /// Whether it can be read, and the program can have stored something in it.
    pub may_hold_pointers: bool,
    /// Shared memory can have contents that this process has not mapped in.
    pub is_shared_memory: bool,
    /// Anonymous memory that cannot be read now, but may have been written earlier.
    pub is_inaccessible: bool,
}

impl Mapping {
    /// Memory of which nothing more is known.
    fn unknown(range: Range<usize>) -> Mapping {
        Mapping { range, may_hold_pointers: true, is_shared_memory: false, is_inaccessible: false }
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
        let is_inaccessible = is_anonymous && !rights.starts_with('r');
        Mapping { range: self.range.clone(), may_hold_pointers, is_shared_memory, is_inaccessible }
    }
}

fn parse_mappings(listing: &str) -> Vec<Mapping> {
    let lines: Vec<_> = listing.lines().filter_map(Line::parse).collect();
    lines.iter().enumerate().map(|(index, line)| line.describe(lines.get(index + 1))).collect()
}

/// The mappings, in ascending order.
pub fn mappings() -> Result<Vec<Mapping>> {
    Ok(parse_mappings(&read_mappings()?))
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
pub fn words_held_by_kernel() -> Vec<usize> {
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
    let listing = read_mappings().ok()?;
    let line =
        listing.lines().filter_map(Line::parse).find(|line| line.range.contains(&address))?;
    line.name.starts_with('/').then(|| line.name.into())
}

pub fn executable_ranges() -> Result<Vec<Range<usize>>> {
    let listing = read_mappings()?;
    let lines = listing.lines().filter_map(Line::parse);
    Ok(lines.filter(|line| line.rights.contains('x')).map(|line| line.range).collect())
}

/// Whether some of this process is swapped out. It is true if that is unknown.
fn has_pages_in_swap() -> bool {
    is_swap_in_use() && status_line(thread::id(), "VmSwap:").is_none_or(|size| size != "0 kB")
}

/// Tells the pages that were used from those that would only read as zeroes, or as their file.
pub struct PageMap(Option<OwnedFd>);

impl PageMap {
    pub fn open() -> PageMap {
        PageMap(open("/proc/thread-self/pagemap").ok())
    }

    /// Whether each of `count` pages was used. A process that has changed its user may not read its
    /// own map.
    pub fn used(&self, first_page: usize, count: usize) -> Vec<bool> {
        const ENTRY: usize = 8;
        const PRESENT_OR_SWAPPED: u8 = 0xc0;
        let from_map = self.0.as_ref().and_then(|file| {
            let mut entries = vec![u8::MAX; count * ENTRY];
            rustix::io::pread(file, &mut entries[..], (first_page / page_size() * ENTRY) as u64)
                .ok()?;
            let entries = entries.as_chunks::<ENTRY>().0.iter();
            Some(entries.map(|entry| entry[ENTRY - 1] & PRESENT_OR_SWAPPED != 0).collect())
        });
        let from_residence = || {
            let mut states = vec![0; count];
            memory::read_residence(first_page, &mut states).ok()?;
            (!has_pages_in_swap()).then(|| states.into_iter().map(|state| state != 0).collect())
        };
        from_map.or_else(from_residence).unwrap_or_else(|| vec![true; count])
    }
}

/// The addresses from the usual `vm.mmap_min_addr` to the highest that the kernel gives out
/// unasked.
fn address_space() -> Range<usize> {
    64 << 10..(1 << address_bits()) - page_size()
}

/// Finds the mappings without `/proc`, in ascending order and with neighbours joined. No other thread
/// may be running.
pub fn mappings_by_trial() -> Result<Vec<Mapping>> {
    let (mut mapped, mut unknown) = (Vec::<Range<usize>>::new(), vec![address_space()]);
    while let Some(range) = unknown.pop() {
        // SAFETY: with this flag the call does nothing but fail at a hole.
        if unsafe { msync(range.start as _, range.len(), MsyncFlags::ASYNC) }.is_ok() {
            match mapped.last_mut().filter(|last| last.end == range.start) {
                Some(last) => last.end = range.end,
                None => mapped.push(range),
            }
        } else if range.len() > page_size() && !is_vacant(range.clone())? {
            let middle = (range.start + range.len() / 2) / page_size() * page_size();
            unknown.extend([middle..range.end, range.start..middle]);
        }
    }
    Ok(mapped.into_iter().map(Mapping::unknown).collect())
}

fn is_vacant(range: Range<usize>) -> Result<bool> {
    // A kernel may allow any address, and yet no mapping longer than its usual, smaller space.
    if range.len() >> (address_bits() - 2) != 0 {
        return Ok(false);
    }
    match Pages::sparse_at(range).map(Pages::unmap) {
        Ok(()) => Ok(true),
        Err(Errno::EXIST) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Whether any process has a page in swap.
fn is_swap_in_use() -> bool {
    // SAFETY: zeroes are a valid description, which the call only fills.
    unsafe {
        let mut system: libc::sysinfo = std::mem::zeroed();
        system_call(libc::SYS_sysinfo, [&raw mut system as usize]).is_err()
            || system.freeswap != system.totalswap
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

    }
}
