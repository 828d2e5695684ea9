//! The memory of hollow stretches, kept for the next stretches that need some.
//!
//! Moving a huge page takes a hundredth of the time that the kernel takes to free one and clear
//! another. Moving the small pages of shadow and records takes a tenth.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::spare::SHARE_OF_BUDGET;
use crate::base::lock::{Lock, RawLock};
use crate::base::settings;
use crate::sys::memory::{HUGE_PAGE, Pages};

/// What some pages were used for. They only ever get the same use again.
#[derive(Clone, Copy)]
pub enum Part {
    Slots,
    Shadow,
    /// These are all zeroes.
    Records,
}

const PARTS: usize = 3;

/// Each part has this many cells, as long as a huge page, in which spare pages wait.
const CELLS: usize = 16;

/// Where the cells start.
static START: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
struct Cell {
    /// How many bytes wait here.
    length: usize,
    /// When they came, or zero if there are none.
    turn: u64,
}

const EMPTY: Cell = Cell { length: 0, turn: 0 };

struct Store {
    cells: [[Cell; CELLS]; PARTS],
    turns: u64,
}

static STORE: Lock<Store> = Lock::new(Store { cells: [[EMPTY; CELLS]; PARTS], turns: 0 });

pub fn lock() -> &'static RawLock {
    STORE.raw()
}

pub fn map() -> std::io::Result<()> {
    let pages = Pages::isolated((PARTS * CELLS + 1) * HUGE_PAGE)?;
    START.store(pages.start.next_multiple_of(HUGE_PAGE), Relaxed);
    Ok(())
}

fn pages_in(part: Part, cell: usize, length: usize) -> Pages {
    Pages { start: START.load(Relaxed) + (part as usize * CELLS + cell) * HUGE_PAGE, length }
}

/// Takes the memory out of the pages, which then read as zeroes. The oldest spare makes room.
///
/// Pages are not kept if the program has protected, locked, advised or replaced any of them, since that
/// would follow them into other blocks. So a spare is always plain memory.
pub fn strip(part: Part, pages: Pages) {
    let usable = CELLS.min(settings::get().quarantine.bytes / SHARE_OF_BUDGET / HUGE_PAGE);
    let is_kept = STORE.with_signals_deferred(|store| {
        let oldest = (0..usable).min_by_key(|&cell| store.cells[part as usize][cell].turn)?;
        if !pages.is_one_mapping() {
            return None;
        }
        store.discard(part, oldest);
        pages.move_onto(pages_in(part, oldest, pages.length)).then(|| {
            store.turns += 1;
            store.cells[part as usize][oldest] = Cell { length: pages.length, turn: store.turns };
        })
    });
    if is_kept.is_none() {
        pages.discard();
    }
}

pub fn has(part: Part, length: usize) -> bool {
    STORE.with_signals_deferred(|store| store.newest(part, length).is_some())
}

/// Replaces `target` with the newest spare of its length, once that has been through `prepare`.
pub fn supply(part: Part, target: Pages, prepare: impl FnOnce(Pages)) -> bool {
    STORE.with_signals_deferred(|store| {
        store
            .newest(part, target.length)
            .is_some_and(|cell| store.hand_out(part, cell, target, prepare))
    })
}

/// Like [`supply`] for shadow, but with no spare at hand it takes new pages.
pub fn supply_shadow(target: Pages, prepare: impl FnOnce(Pages)) -> bool {
    STORE.with_signals_deferred(|store| {
        // All spare shadow has one length, so if there is none of that, any cell is empty.
        let cell = store.newest(Part::Shadow, target.length).unwrap_or(0);
        store.hand_out(Part::Shadow, cell, target, prepare)
    })
}

/// Gives back the oldest spares, up to this many bytes of slots, with as many of the other parts.
pub fn discard(bytes: usize) {
    STORE.with_signals_deferred(|store| {
        for part in [Part::Slots, Part::Shadow, Part::Records] {
            let mut cells: [usize; CELLS] = std::array::from_fn(|cell| cell);
            let contents = store.cells[part as usize];
            cells.sort_unstable_by_key(|&cell| contents[cell].turn);
            let full = cells.into_iter().filter(|&cell| contents[cell].length > 0);
            full.take(bytes / HUGE_PAGE).for_each(|cell| store.discard(part, cell));
        }
    });
}

impl Store {
    /// The newest is the likeliest to be in the processor's caches.
    fn newest(&self, part: Part, length: usize) -> Option<usize> {
        let cells = &self.cells[part as usize];
        let fitting = (0..CELLS).filter(|&cell| length > 0 && cells[cell].length == length);
        fitting.max_by_key(|&cell| cells[cell].turn)
    }

    fn hand_out(
        &mut self,
        part: Part,
        cell: usize,
        target: Pages,
        prepare: impl FnOnce(Pages),
    ) -> bool {
        let spare = pages_in(part, cell, target.length);
        self.cells[part as usize][cell] = EMPTY;
        prepare(spare);
        let is_moved = spare.move_onto(target);
        if !is_moved {
            spare.discard();
        }
        is_moved
    }

    fn discard(&mut self, part: Part, cell: usize) {
        let Cell { length, .. } = std::mem::replace(&mut self.cells[part as usize][cell], EMPTY);
        if length > 0 {
            pages_in(part, cell, length).discard();
        }
    }
}
