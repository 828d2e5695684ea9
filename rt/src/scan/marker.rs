//! Follows pointers from memory to blocks and side-stack frames, and on from those.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::Failure;
use crate::cpu::prefetch;
use crate::heap::{Block, Cursor, Marks, Reach};
use crate::os::memory::{PAGE, is_readable, words};
use crate::os::procfs::PageMap;
use crate::shadow::END_OF_MEMORY;
use crate::side_stack::Frame;

/// Memory is read in pieces, so that a long array of pointers never has all its targets waiting.
const PIECE: usize = 4 * PAGE;

/// How much memory is checked for unused pages at once, and the least for which that pays.
const WINDOW: usize = 1024 * PAGE;
const WORTH_A_PAGE_MAP: usize = 16 * PAGE;

/// Work between looks at the clock, in bytes read. Starting on a piece costs about a cache line.
const BETWEEN_CLOCKS: usize = 64 << 10;
const COST_OF_A_PIECE: usize = 64;

pub struct Marker {
    pub marks: Marks,
    pub has_seen_watched: bool,
    watched: Range<usize>,
    follows_interior_pointers: bool,
    deadline: Option<Instant>,
    /// What newly found blocks become.
    colour: Reach,
    /// The lost block whose descendants are being marked.
    leader: usize,
    readable: Vec<Range<usize>>,
    /// Memory that may have pages which are untouched, or which would fault.
    doubtful: Vec<Range<usize>>,
    frames_seen: BTreeSet<usize>,
    page_map: PageMap,
}

impl Marker {
    pub(super) fn new(
        follows_interior_pointers: bool,
        watched: Range<usize>,
        budget: Option<Duration>,
    ) -> Marker {
        Marker {
            marks: Marks::new(),
            has_seen_watched: false,
            watched,
            follows_interior_pointers,
            deadline: budget.and_then(|budget| Instant::now().checked_add(budget)),
            colour: Reach::Reachable,
            leader: 0,
            readable: Vec::new(),
            doubtful: Vec::new(),
            frames_seen: BTreeSet::new(),
            page_map: PageMap::open(),
        }
    }

    pub(super) fn start(&mut self, colour: Reach) {
        self.colour = colour;
    }

    pub(super) fn add_memory(&mut self, range: Range<usize>) {
        self.doubtful.push(range);
    }

    #[inline(always)]
    pub(super) fn add_word(&mut self, word: usize) {
        // Programs keep tags and counters in the bits that no address has.
        let address = word % END_OF_MEMORY;
        if self.watched.contains(&address) {
            self.has_seen_watched |=
                self.follows_interior_pointers || address == self.watched.start;
            return;
        }
        let Some(place) = self.marks.near(address) else {
            return Frame::containing(address).map_or((), |frame| self.add_frame(frame));
        };
        match *place.reach {
            Reach::Unreached => {
                let is_meant = |start| self.follows_interior_pointers || start == address;
                if let Some(block) = place.live_block().filter(|block| is_meant(block.start)) {
                    *place.reach = self.colour;
                    self.add_block(block.range());
                }
            }
            // What it leads to is already marked.
            Reach::Lost if place.live_block().is_some_and(|block| block.start != self.leader) => {
                *place.reach = Reach::IndirectlyLost;
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn add_block(&mut self, block: Range<usize>) {
        // The program may have protected a page of its own, as under a fiber's stack.
        if block.len() >= PAGE || block.start.is_multiple_of(PAGE) {
            self.doubtful.push(block);
        } else {
            prefetch(block.start);
            self.readable.push(block);
        }
    }

    /// The real stack points to each frame in use. One that a `longjmp` or a throw left is no root.
    #[inline(never)]
    fn add_frame(&mut self, frame: Frame) {
        if !frame.is_free() && self.frames_seen.insert(frame.start()) {
            self.doubtful.extend(frame.variables_in_scope());
        }
    }

    pub(super) fn follow(&mut self) -> Result<(), Failure> {
        let mut work = 0;
        loop {
            if let Some(piece) = take_piece(&mut self.readable, PIECE) {
                work += piece.len() + COST_OF_A_PIECE;
                // SAFETY: the memory is readable. Its threads are stopped, or cannot reach it.
                unsafe { words(piece) }.for_each(|word| self.add_word(word));
            } else if let Some(window) = take_piece(&mut self.doubtful, WINDOW) {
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

    fn check_clock(&self) -> Result<(), Failure> {
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() > deadline);
        if is_late { Err(Failure::OverBudget) } else { Ok(()) }
    }

    fn sift(&mut self, window: Range<usize>) {
        let pages = (window.start / PAGE * PAGE..window.end).step_by(PAGE);
        let mut used = (window.len() >= WORTH_A_PAGE_MAP)
            .then(|| self.page_map.used(window.start, pages.len()));
        let used = pages.filter(|_| used.as_mut().and_then(Iterator::next).unwrap_or(true));
        let parts = used.map(|page| page.max(window.start)..(page + PAGE).min(window.end));
        self.readable.extend(parts.filter(|part| is_readable(part.start)));
    }

    /// Marks every unreached block as lost or indirectly lost, so that fixing the lost ones would
    /// leave none: of a cycle, one block is lost. The threads may run, as they cannot reach these.
    pub fn sort_out_lost(&mut self, mut is_excused: impl FnMut(&Block) -> bool) {
        self.deadline = None;
        for colour in [Reach::Excused, Reach::IndirectlyLost] {
            self.start(colour);
            let mut cursor = Cursor::default();
            while let Some((block, _)) =
                self.marks.next(&mut cursor, |reach| reach == Reach::Unreached)
            {
                if colour == Reach::Excused && !is_excused(&block) {
                    continue;
                }
                if let Some(place) = self.marks.near(block.start) {
                    *place.reach = if colour == Reach::Excused { colour } else { Reach::Lost };
                }
                self.leader = block.start;
                self.add_block(block.range());
                let _ = self.follow();
            }
        }
    }
}

/// Takes from the newest range, up to a multiple of `size` so that no word is cut in two.
#[inline(always)]
fn take_piece(ranges: &mut Vec<Range<usize>>, size: usize) -> Option<Range<usize>> {
    let range = ranges.last_mut()?;
    if range.len() <= size {
        return ranges.pop();
    }
    let cut = (range.start / size + 1) * size;
    Some(std::mem::replace(&mut range.start, cut)..cut)
}
