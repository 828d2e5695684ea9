//! Address space.

use std::ffi::c_long;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use coretrace_abi::target::HOST;
use rustix::io::{Errno, Result};
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

use super::geometry::{kernel_page_size, remembered};
use super::native::system_call;
use crate::sys::cpu::Peek;

pub use super::geometry::page_size;
pub use super::native::HUGE_PAGE;

/// The smallest page that any kernel has. Changes to mappings must go by [`page_size`].
pub const PAGE: usize = HOST.page_size;

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// The bounds of each isolated mapping. There are only a few fixed tables, and the private heap.
static ISOLATED: [[AtomicUsize; 2]; 64] = [const { [const { AtomicUsize::new(0) }; 2] }; 64];
static ISOLATED_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Where the runtime's own data is.
pub fn isolated_ranges() -> impl Iterator<Item = Range<usize>> {
    ISOLATED.iter().map(|[start, end]| start.load(Relaxed)..end.load(Relaxed))
}

/// Pages that the runtime mapped, and to which it holds no Rust reference when it changes them.
#[derive(Clone, Copy)]
pub struct Pages {
    pub start: usize,
    pub length: usize,
}

impl Pages {
    fn map(start: usize, length: usize, access: ProtFlags, flags: MapFlags) -> Result<Pages> {
        // SAFETY: no caller passes `FIXED`, so nothing that is mapped gets replaced.
        let start =
            unsafe { mm::mmap_anonymous(start as _, length, access, flags | MapFlags::PRIVATE) }?;
        let pages = Pages { start: start as usize, length };
        Ok(if flags.contains(MapFlags::FIXED_NOREPLACE) { pages } else { pages.as_placed() })
    }

    /// Pages whose address the kernel has just chosen.
    #[cfg(not(test))]
    fn as_placed(self) -> Pages {
        self
    }

    /// In a test that pretends to have larger pages, this moves them to where such a kernel could have
    /// put them.
    #[cfg(test)]
    fn as_placed(self) -> Pages {
        let Pages { start, length } = self;
        if start.is_multiple_of(page_size()) {
            return self;
        }
        let (room, flags) = (length + page_size(), MapFlags::PRIVATE | MapFlags::NORESERVE);
        // SAFETY: nothing knows of either mapping yet.
        unsafe {
            let area = mm::mmap_anonymous(0 as _, room, ProtFlags::empty(), flags).unwrap();
            let target = (area as usize).next_multiple_of(page_size());
            mm::mremap_fixed(start as _, length, length, MremapFlags::MAYMOVE, target as _)
                .unwrap();
            Pages { start: target, length }
        }
    }

    /// The whole pages in `range`, of which there may be none.
    pub fn inside(range: Range<usize>) -> Pages {
        let start = range.start.next_multiple_of(page_size());
        Pages { start, length: (range.end / page_size() * page_size()).saturating_sub(start) }
    }

    /// The pages that `range` touches.
    pub fn around(range: Range<usize>) -> Pages {
        let start = range.start / page_size() * page_size();
        Pages { start, length: range.end.next_multiple_of(page_size()) - start }
    }

    fn is_whole(self) -> bool {
        (self.start | self.length).is_multiple_of(page_size())
    }

    /// Zeroed memory that counts against the system's commit limit, as `malloc`'s does.
    pub fn new(length: usize) -> Result<Pages> {
        Pages::map(0, length, READ_WRITE, MapFlags::empty())
    }

    /// Zeroed memory of which only a small part will be touched.
    pub fn sparse(length: usize) -> Result<Pages> {
        Ok(Pages::map(0, length, READ_WRITE, MapFlags::NORESERVE)?.advised_as_sparse())
    }

    /// Sparse memory for the runtime's own data, with margins that take the program's stray writes.
    pub fn isolated(length: usize) -> Result<Pages> {
        const MARGIN: usize = 16 << 20;
        let whole = Pages::sparse(length + 2 * MARGIN)?;
        if let Some([start, end]) = ISOLATED.get(ISOLATED_COUNT.fetch_add(1, Relaxed)) {
            start.store(whole.start, Relaxed);
            end.store(whole.range().end, Relaxed);
        }
        Ok(Pages { start: whole.start + MARGIN, length })
    }

    /// Sparse memory at a fixed address. The error is of kind `AlreadyExists` if anything is in the way.
    pub fn sparse_at(range: Range<usize>) -> Result<Pages> {
        let flags = MapFlags::NORESERVE | MapFlags::FIXED_NOREPLACE;
        let pages = Pages::map(range.start, range.len(), READ_WRITE, flags)?;
        if pages.start != range.start {
            // Kernels before 4.17 take the address as a hint.
            pages.unmap();
            return Err(Errno::EXIST);
        }
        Ok(pages.advised_as_sparse())
    }

    /// Whether the address space reaches this page.
    pub(super) fn exists_at(start: usize) -> bool {
        let trial = Pages::map(start, 1, ProtFlags::empty(), MapFlags::FIXED_NOREPLACE);
        // Kernels before 4.17 take the address as a hint.
        trial.inspect(|it| it.unmap()).map_or_else(|it| it == Errno::EXIST, |it| it.start == start)
    }

    fn advised_as_sparse(self) -> Pages {
        self.advise(Advice::LinuxNoHugepage);
        self.advise(Advice::LinuxDontDump);
        self
    }

    /// Inaccessible address space, for [`Pages::commit`] to open bit by bit.
    pub fn reserve(length: usize) -> Result<Pages> {
        Pages::map(0, length, ProtFlags::empty(), MapFlags::NORESERVE)
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.start + self.length
    }

    pub fn part(self, range: Range<usize>) -> Pages {
        assert!(self.start <= range.start && range.end <= self.range().end);
        Pages { start: range.start, length: range.len() }
    }

    pub fn split_at(self, length: usize) -> (Pages, Pages) {
        let middle = self.start + length;
        (self.part(self.start..middle), self.part(middle..self.range().end))
    }

    /// Moves the memory to a new mapping, and leaves this one as if discarded. It needs Linux 5.7.
    pub fn move_out(self) -> Option<Pages> {
        can_move_out().then(|| self.try_to_move_out())?
    }

    fn try_to_move_out(self) -> Option<Pages> {
        let Pages { start, length } = self;
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_DONTUNMAP;
        // SAFETY: see the type's documentation. With these flags the kernel reads a fifth argument,
        // which `rustix` does not pass.
        let start =
            unsafe { system_call(libc::SYS_mremap, [start, length, length, flags as usize, 0]) };
        Some(Pages { start: start.ok()?, length }.as_placed())
    }

    /// Whether the kernel sees one mapping here, and so the same protection and advice throughout. The
    /// page that follows must be mapped.
    pub fn is_one_mapping(self) -> bool {
        let Pages { start, length } = self;
        // SAFETY: this cannot succeed. The kernel checks the range before it looks for room to grow.
        let outcome =
            unsafe { mm::mremap(start as _, length, length + page_size(), MremapFlags::empty()) };
        outcome == Err(Errno::NOMEM)
    }

    /// Like [`Pages::move_out`], but the memory replaces `target`, in one step for other threads. If this
    /// fails, `target` has its old contents or zeroes.
    ///
    /// These pages must be [one mapping](Pages::is_one_mapping). Older kernels refuse several, but only
    /// after they have unmapped `target`, whose addresses another thread may then be given.
    pub fn move_onto(self, target: Pages) -> bool {
        debug_assert!(self.is_whole() && target.is_whole() && self.length == target.length);
        let Pages { start, length } = self;
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_DONTUNMAP | libc::MREMAP_FIXED;
        let arguments = [start, length, length, flags as usize, target.start];
        // SAFETY: see the type's documentation.
        let is_moved =
            can_move_out() && unsafe { system_call(libc::SYS_mremap, arguments) }.is_ok();
        if !is_moved {
            // The kernel may have run out of memory after it unmapped the target.
            let _ = Pages::sparse_at(target.range());
        }
        is_moved
    }

    /// Replaces the pages, whatever backs them, with sparse memory.
    pub fn renew(self) -> bool {
        debug_assert!(self.is_whole());
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::FIXED;
        // SAFETY: see the type's documentation.
        let outcome =
            unsafe { mm::mmap_anonymous(self.start as _, self.length, READ_WRITE, flags) };
        outcome.map(|_| self.advised_as_sparse()).is_ok()
    }

    /// Adds zeroed pages at the end, and moves them all if need be.
    pub fn grown_to(self, length: usize) -> Result<Pages> {
        // SAFETY: see the type's documentation.
        let start =
            unsafe { mm::mremap(self.start as _, self.length, length, MremapFlags::MAYMOVE) }?;
        Ok(Pages { start: start as usize, length }.as_placed())
    }

    pub fn fill(self, byte: u8) {
        // SAFETY: see the type's documentation.
        unsafe { std::ptr::write_bytes(self.start as *mut u8, byte, self.length) };
    }

    /// How many bytes precede the first page that is not in memory.
    pub fn resident_prefix(self) -> usize {
        const AT_ONCE: usize = 512;
        let page = kernel_page_size();
        let absent = self.range().step_by(AT_ONCE * page).find_map(|start| {
            let pages = &mut [0; AT_ONCE][..AT_ONCE.min((self.range().end - start) / page)];
            let _ = read_residence(start, pages);
            Some(start + pages.iter().position(|&state| state == 0)? * page)
        });
        absent.map_or(self.length, |address| Pages::inside(self.start..address).length)
    }

    pub fn resident_bytes(self) -> usize {
        const AT_ONCE: usize = 512;
        let page = kernel_page_size();
        let resident_from = |start| {
            let pages = &mut [0; AT_ONCE][..AT_ONCE.min((self.range().end - start) / page)];
            let _ = read_residence(start, pages);
            pages.iter().map(|&state| usize::from(state) * page).sum::<usize>()
        };
        self.range().step_by(AT_ONCE * page).map(resident_from).sum()
    }

    /// Overrides the system's default for later faults, and says whether the kernel agreed.
    pub fn allow_huge_pages(self, is_allowed: bool) -> bool {
        self.advise(if is_allowed { Advice::LinuxHugepage } else { Advice::LinuxNoHugepage })
    }

    pub fn commit(self) -> Result<()> {
        self.protect(MprotectFlags::READ | MprotectFlags::WRITE)
    }

    pub fn make_inaccessible(self) -> Result<()> {
        self.protect(MprotectFlags::empty())
    }

    fn protect(self, access: MprotectFlags) -> Result<()> {
        debug_assert!(self.is_whole());
        // SAFETY: see the type's documentation.
        unsafe { mm::mprotect(self.start as _, self.length, access) }
    }

    /// Gives the memory back to the system. The pages read as zeroes afterwards.
    pub fn discard(self) -> bool {
        debug_assert!(self.is_whole());
        self.length == 0 || self.advise(Advice::LinuxDontNeed)
    }

    /// Maps in the pages that `range` touches, as writes would. Kernels before 5.14 leave it to those.
    pub fn populate(range: Range<usize>) {
        let start = range.start / page_size() * page_size();
        // For less, the call costs more than the faults.
        if range.len() >= 2 * page_size() {
            Pages { start, length: range.end - start }.advise(Advice::LinuxPopulateWrite);
        }
    }

    pub fn include_in_core_dumps(self) {
        self.advise(Advice::LinuxDoDump);
    }

    /// Maps in this untouched memory as one huge page, and says whether the kernel had one to give.
    pub fn make_huge(self) -> bool {
        let mut is_resident = [0];
        self.advise(Advice::LinuxHugepage) && {
            // SAFETY: see the type's documentation.
            unsafe { (self.start as *mut u8).write_volatile(0) };
            let _ = read_residence(self.range().end - kernel_page_size(), &mut is_resident);
            is_resident == [1]
        }
    }

    fn advise(self, advice: Advice) -> bool {
        // SAFETY: see the type's documentation.
        unsafe { mm::madvise(self.start as _, self.length, advice) }.is_ok()
    }

    pub fn unmap(self) {
        // SAFETY: see the type's documentation. Failure only leaves address space in use.
        let _ = (self.length > 0)
            .then(|| unsafe { mm::munmap(self.start as *mut c_void, self.length) });
    }
}

/// qemu-user passes the request on to the kernel, and then takes the old pages for unmapped.
fn can_move_out() -> bool {
    const NO: usize = 1;
    const YES: usize = 2;
    static ANSWER: AtomicUsize = AtomicUsize::new(0);
    let try_once = || {
        let Ok(old) = Pages::new(page_size()) else { return NO };
        let moved = old.try_to_move_out().map(Pages::unmap);
        let is_kept = read_residence(old.start, &mut [0]).is_ok();
        // Otherwise the address may be another thread's by now.
        is_kept.then(|| old.unmap());
        if moved.is_some() && is_kept { YES } else { NO }
    };
    remembered(&ANSWER, try_once) == YES
}

/// Maps a file for good, as the runtime's own data.
pub(super) fn share(file: &std::fs::File, length: usize) -> Result<&'static [AtomicU64]> {
    let (start, flags) = (Pages::isolated(length)?.start, MapFlags::SHARED | MapFlags::FIXED);
    // SAFETY: this replaces only the pages just made, and atomics may be shared with anyone.
    unsafe {
        mm::mmap(start as _, length, READ_WRITE, flags, file, 0)?;
        Pages { start, length }.advise(Advice::LinuxDontDump);
        // A file system that has large pages then does its bookkeeping once for each.
        // The start has small ones, since a short run would spend longer clearing a large one.
        if let Some(length @ 1..) = length.checked_sub(HUGE_PAGE) {
            Pages { start: start + HUGE_PAGE, length }.advise(Advice::LinuxHugepage);
        }
        Ok(std::slice::from_raw_parts(start as _, length / size_of::<AtomicU64>()))
    }
}

/// Maps a file for good, as sparse data of the runtime's own. Writes do not reach the file.
pub(super) fn map_privately(file: &std::fs::File, length: usize) -> Result<Pages> {
    let pages = Pages::isolated(length)?;
    let flags = MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::FIXED;
    // SAFETY: this replaces only the pages just made.
    unsafe { mm::mmap(pages.start as _, length, READ_WRITE, flags, file, 0) }?;
    Ok(pages.advised_as_sparse())
}

/// Asks the kernel to read the word at `address`, which fails where a load would fault.
pub fn is_readable(address: usize) -> bool {
    const COMPARE_AND_WAKE_NOBODY: i32 = libc::FUTEX_CMP_REQUEUE | libc::FUTEX_PRIVATE_FLAG;
    let (word, elsewhere) = (crate::sys::cpu::untagged(address) & !3, 0u32);
    let arguments =
        [word, COMPARE_AND_WAKE_NOBODY as usize, 0, 0, &raw const elsewhere as usize, 0];
    // SAFETY: with both counts zero, the call only compares the word.
    matches!(unsafe { system_call(libc::SYS_futex, arguments) }, Ok(_) | Err(Errno::AGAIN))
}

/// Memory that is read only once the kernel has confirmed it.
pub(super) struct Probed;

impl Peek for Probed {
    fn bytes<const N: usize>(address: usize) -> Option<[u8; N]> {
        let is_mapped = is_readable(address) && is_readable(address.checked_add(N - 1)?);
        // SAFETY: both ends are readable, and less than a page lies between them.
        is_mapped.then(|| unsafe { (address as *const [u8; N]).read_volatile() })
    }
}

/// Sets a byte to one for each page from `start` that is in memory.
pub(super) fn read_residence(start: usize, pages: &mut [u8]) -> Result<()> {
    // SAFETY: the call writes a byte for each page.
    let outcome = unsafe {
        let length = pages.len() * kernel_page_size();
        system_call(libc::SYS_mincore, [start, length, pages.as_mut_ptr() as usize])
    };
    pages.iter_mut().for_each(|state| *state &= 1);
    outcome.map(drop)
}

/// Maps in the pages of shared memory that have contents, without making any.
pub fn touch_resident(range: Range<usize>) {
    let mut resident = vec![0u8; range.len() / kernel_page_size()];
    let _ = read_residence(range.start, &mut resident);
    range
        .step_by(kernel_page_size())
        .zip(resident)
        .filter(|&(_, state)| state != 0)
        .for_each(|(page, _)| _ = is_readable(page));
}

/// The numbers of the system calls that can put memory at an address of the program's choice.
pub const MAP_CALL: c_long = libc::SYS_mmap;
pub const REMAP_CALL: c_long = libc::SYS_mremap;
pub const ATTACH_CALL: c_long = libc::SYS_shmat;

/// The size of a System V segment of shared memory.
pub fn segment_size(segment: usize) -> Result<usize> {
    let mut status = std::mem::MaybeUninit::<libc::shmid_ds>::uninit();
    let arguments = [segment, libc::IPC_STAT as usize, status.as_mut_ptr() as usize];
    // SAFETY: the kernel fills the struct, and changes nothing else.
    unsafe { system_call(libc::SYS_shmctl, arguments).map(|_| status.assume_init().shm_segsz) }
}

pub fn current_break() -> usize {
    // SAFETY: a step of zero changes nothing.
    unsafe { libc::sbrk(0) as usize }
}

/// # Safety
/// Nothing may use the last `bytes` before the break.
pub unsafe fn lower_break(bytes: usize) {
    // SAFETY: the caller promises that nothing uses these bytes.
    unsafe { libc::sbrk(-(bytes as isize)) };
}

/// The aligned words in `range`.
///
/// # Safety
/// The range stays readable. Other threads may write it: each word is then seen before or after.
#[inline(always)]
pub unsafe fn words(range: Range<usize>) -> impl Iterator<Item = usize> {
    const WORD: usize = size_of::<usize>();
    // SAFETY: the caller keeps the range readable.
    (range.start.div_ceil(WORD)..range.end / WORD)
        .map(|index| unsafe { ((index * WORD) as *const usize).read_volatile() })
}

/// Names the limit that keeps the process from reserving terabytes of address space, and the fix.
pub fn reservation_obstacle() -> Option<&'static str> {
    let is_strict = || std::fs::read("/proc/sys/vm/overcommit_memory").is_ok_and(|m| m == b"2\n");
    if getrlimit(Resource::As).current.is_some() {
        Some("the address-space limit is in the way; run with `ulimit -v unlimited`")
    } else if getrlimit(Resource::Data).current.is_some() {
        Some("the data-size limit is in the way; run with `ulimit -d unlimited`")
    } else if is_strict() {
        Some("strict overcommit is in the way; set the sysctl vm.overcommit_memory to 0")
    } else {
        None
    }
}
