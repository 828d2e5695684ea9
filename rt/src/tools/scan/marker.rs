//! Follows pointers from memory to blocks and fake-stack frames, and on from those.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use coretrace_abi::shadow::GRANULE;

use coretrace_abi::target::HOST;

use super::failure::Failure;
use super::plan::{Plan, Search};
use crate::memory::fake_stack::Frame;
use crate::memory::heap::{Block, Cursor, Marks, Reachability};
use crate::memory::shadow::{self, end_of_memory};
use crate::memory::{poison, thread_stacks};
use crate::sys::cpu::prefetch;
use crate::sys::memory::{PAGE, is_readable, page_size, words};
use crate::sys::memory_map::{self, PageMap};

const WORD: usize = size_of::<usize>();

/// Where the kernel puts our heap and frames. Most unaligned words are dismissed by this alone.
const HIGH_ADDRESSES: Range<usize> = 1 << 32..1 << HOST.address_bits;

/// Memory is read in pieces, so that a long array of pointers never has all its targets waiting.
const PIECE: usize = 4 * PAGE;

/// How much memory is checked for unused pages at once, and the least for which that pays.
const WINDOW: usize = 1024 * PAGE;
const WORTH_A_PAGE_MAP: usize = 16 * PAGE;

/// The work between looks at the clock, in bytes read. Starting on a piece costs about a cache
/// line.
const BETWEEN_CLOCKS: usize = 64 << 10;
const COST_OF_A_PIECE: usize = 64;

/// These are few enough that the budget is checked often.
const ROOTS_AT_ONCE: usize = 1024;

pub struct Marker {
    pub marks: Marks,
    pub has_seen_watched: bool,
    watched: Range<usize>,
    follows_interior_pointers: bool,
    skips_poison: bool,
    reads_unaligned: bool,
    search: Search,
    deadline: Option<Instant>,
    /// What newly found blocks become.
    colour: Reachability,
    readable: Vec<Range<usize>>,
    /// Memory that may have pages which are untouched, or which would fault.
    unverified: Vec<Range<usize>>,
    frames_seen: BTreeSet<usize>,
    page_map: PageMap,
}

impl Marker {
    pub(super) fn new(
        plan: &Plan,
        watched: Range<usize>,
        search: Search,
        budget: Option<Duration>,
    ) -> Marker {
        Marker {
            marks: Marks::new(),
            has_seen_watched: false,
            watched,
            follows_interior_pointers: plan.follows_interior_pointers,
            skips_poison: !plan.roots.poison && poison::is_in_use(),
            reads_unaligned: plan.roots.unaligned && search == Search::Thorough,
            search,
            deadline: budget.and_then(|budget| Instant::now().checked_add(budget)),
            colour: Reachability::Reachable,
            readable: Vec::new(),
            unverified: Vec::new(),
            frames_seen: BTreeSet::new(),
            page_map: PageMap::open(),
        }
    }

    pub(super) fn add_memory(&mut self, range: Range<usize>) {
        self.unverified.push(range);
    }

    #[inline(always)]
    pub(super) fn add_word(&mut self, word: usize) {
        // Programs keep tags and counters in the bits that no address has.
        let address = word & (end_of_memory() - 1);
        if self.watched.contains(&address) {
            self.has_seen_watched |=
                self.follows_interior_pointers || address == self.watched.start;
            return;
        }
        let Some(place) = self.marks.near(address) else {
            return Frame::containing(address).map_or((), |frame| self.add_frame(frame));
        };
        let is_meant = |block: &Block| self.follows_interior_pointers || block.start == address;
        if *place.reachability == Reachability::Unreached
            && let Some(block) = place.live_block().filter(is_meant)
        {
            *place.reachability = self.colour;
            self.add_block(&block);
        }
    }

    #[inline(always)]
    fn add_block(&mut self, block: &Block) {
        if block.may_own_a_page() {
            self.unverified.push(block.range());
        } else {
            prefetch(block.start);
            self.readable.push(block.range());
        }
    }

    /// The real stack points to each frame in use. One that a `longjmp` or a throw left is no root.
    #[inline(never)]
    fn add_frame(&mut self, frame: Frame) {
        if !frame.is_free() && self.frames_seen.insert(frame.start()) {
            self.unverified.extend(frame.variables_in_scope());
        }
    }

    pub(super) fn follow(&mut self) -> Result<(), Failure> {
        let mut work = 0;
        loop {
            if let Some(piece) = take_piece(&mut self.readable, PIECE) {
                work += piece.len() + COST_OF_A_PIECE;
                // SAFETY: the memory is readable. The threads that could change that are stopped.
                unsafe {
                    if self.skips_poison {
                        self.read_around_poison(piece)
                    } else {
                        self.read(piece)
                    }
                };
            } else if let Some(window) = take_piece(&mut self.unverified, WINDOW) {
                work += window.len();
                self.sift(window);
            } else {
                return self.check_clock();
            }
            if work >= BETWEEN_CLOCKS {
                work = 0;
                self.check_clock()?;
            }
        }
    }

    /// # Safety
    /// The memory stays readable.
    #[inline(always)]
    unsafe fn read(&mut self, piece: Range<usize>) {
        // SAFETY: the caller keeps the piece readable.
        unsafe { words(piece.clone()) }.for_each(|word| self.add_word(word));
        if self.reads_unaligned {
            // SAFETY: the caller keeps the piece readable.
            unsafe { self.read_unaligned(piece) };
        }
    }

    /// Poison on a thread's stack may have outlived its frame, and so hides nothing.
    ///
    /// # Safety
    /// The memory stays readable.
    #[inline(never)]
    unsafe fn read_around_poison(&mut self, piece: Range<usize>) {
        let is_believed = LazyCell::new(|| {
            [piece.start, piece.end - 1].iter().all(|&at| thread_stacks::top_above(at).is_none())
        });
        let marks = shadow::marks_backwards(piece.start..piece.end.next_multiple_of(GRANULE));
        let mut end = piece.end;
        for (granule, _) in marks.filter(|&(_, mark)| mark.is_poison() && *is_believed) {
            // SAFETY: this is a part of the piece.
            unsafe { self.read(end.min(granule + GRANULE)..end) };
            end = granule;
        }
        // SAFETY: this is a part of the piece.
        unsafe { self.read(piece.start..end) };
    }

    /// Takes no tagged pointer, or the halves of two neighbours would pass for one too often.
    #[inline(never)]
    unsafe fn read_unaligned(&mut self, piece: Range<usize>) {
        for address in piece.start..piece.end.saturating_sub(WORD - 1) {
            // SAFETY: the word lies in the piece, which the caller vouches for.
            let word = unsafe { (address as *const usize).read_unaligned() };
            if HIGH_ADDRESSES.contains(&word) {
                self.add_word(word);
            }
        }
    }

    fn check_clock(&self) -> Result<(), Failure> {
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() > deadline);
        if is_late { Err(Failure::OverBudget) } else { Ok(()) }
    }

    fn sift(&mut self, window: Range<usize>) {
        let size = page_size();
        let first = window.start / size * size;
        let pages = (first..window.end).step_by(size);
        let used =
            (window.len() >= WORTH_A_PAGE_MAP).then(|| self.page_map.used(first, pages.len()));
        if used.as_ref().is_some_and(|used| !used.contains(&true)) {
            return;
        }
        let pages = pages.enumerate().filter(|&(at, _)| used.as_ref().is_none_or(|used| used[at]));
        let mut run = 0..0;
        for part in pages.map(|(_, page)| page.max(window.start)..(page + size).min(window.end)) {
            if !is_readable(part.start) {
                self.read_inaccessible(part);
            } else if part.start == run.end {
                run.end = part.end;
            } else {
                self.readable.push(std::mem::replace(&mut run, part));
            }
        }
        self.readable.push(run);
    }

    /// A program may take its rights to a page away, and give them back when it needs the contents.
    fn read_inaccessible(&mut self, part: Range<usize>) {
        if self.search == Search::Thorough {
            let mut copy = vec![0u8; part.len()];
            if memory_map::peek(part.start, &mut copy) {
                let Range { start, end } = copy.as_ptr_range();
                // SAFETY: the copy lives until the end of this block.
                unsafe { self.read(start as usize..end as usize) };
            }
        }
    }

    /// Whether a live block is neither reached nor ignored. Call after [`Marker::mark_ignored`].
    pub(super) fn has_missed_a_block(&self) -> bool {
        self.marks.blocks(|reachability| reachability == Reachability::Unreached).next().is_some()
    }

    /// Marks the unreached blocks that `is_ignored`, and what they lead to.
    pub(super) fn mark_ignored(
        &mut self,
        is_ignored: impl FnMut(&Block) -> bool,
    ) -> Result<(), Failure> {
        // Going through the slots takes as long with any roots, so no setting could shorten it.
        let started = Instant::now();
        let starts = self.marks.settle(is_ignored);
        self.deadline = self.deadline.and_then(|deadline| deadline.checked_add(started.elapsed()));
        self.colour = Reachability::Ignored;
        starts.chunks(ROOTS_AT_ONCE).try_for_each(|starts| {
            starts.iter().for_each(|&start| self.add_word(start));
            self.follow()
        })
    }

    /// Marks as few unreached blocks lost as lead to all the others, which are indirectly lost.
    pub(super) fn sort_out_lost(&mut self) -> Result<(), Failure> {
        self.colour = Reachability::IndirectlyLost;
        let (mut cursor, mut leaders) = (Cursor::default(), Vec::new());
        while let Some((block, _)) =
            self.marks.next(&mut cursor, |reachability| reachability == Reachability::Unreached)
        {
            leaders.push(block.start);
            self.lead_from(block.start)?;
        }
        // A leader can be reached only from a later one, so this order finds the real ones.
        if leaders.len() > 1 {
            self.marks.forget_lost();
            leaders.into_iter().rev().try_for_each(|start| self.lead_from(start))?;
        }
        Ok(())
    }

    fn lead_from(&mut self, start: usize) -> Result<(), Failure> {
        if let Some(place) =
            self.marks.near(start).filter(|place| *place.reachability == Reachability::Unreached)
            && let Some(block) = place.live_block()
        {
            *place.reachability = Reachability::Lost;
            self.add_block(&block);
        }
        self.follow()
    }
}

/// Takes from the newest range, up to a multiple of `size` and the unaligned words that lie across it.
#[inline(always)]
fn take_piece(ranges: &mut Vec<Range<usize>>, size: usize) -> Option<Range<usize>> {
    let range = ranges.last_mut()?;
    if range.len() <= size {
        return ranges.pop();
    }
    let cut = (range.start / size + 1) * size;
    Some(std::mem::replace(&mut range.start, cut)..range.end.min(cut + WORD - 1))
}
