//! Whether the process's `malloc` and `operator new` are ours. A program that has its own keeps it.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::os::loader::is_import_stub;
use crate::startup;

const UNKNOWN: u8 = 0;
const NEITHER: u8 = 1;
const ONLY_MALLOC: u8 = 2;
const BOTH: u8 = 3;

static OWNED: AtomicU8 = AtomicU8::new(UNKNOWN);

/// Whether the process resolves all these symbols to our entry points.
macro_rules! are_ours {
    ($($symbol:expr),* $(,)?) => {
        [$((weak_address!($symbol), own_address!($symbol))),*]
            .into_iter()
            .all(super::ownership::leads_to_us)
    };
}
pub(super) use are_ours;

pub fn leads_to_us((resolved, own): (usize, usize)) -> bool {
    resolved == own || is_import_stub(resolved)
}

/// Also makes sure that the heap is mapped, as do the other questions here.
#[inline(always)]
pub fn owns_malloc() -> bool {
    owns_at_least(ONLY_MALLOC)
}

#[inline(always)]
pub fn owns_operators() -> bool {
    owns_at_least(BOTH)
}

#[inline(always)]
fn owns_at_least(level: u8) -> bool {
    // Acquire pairs with the release below, and so publishes the mappings.
    let owned = OWNED.load(Acquire);
    owned >= level || owned == UNKNOWN && decide() >= level
}

#[cold]
fn decide() -> u8 {
    startup::ensure_memory();
    let owned = match (super::malloc::is_ours(), super::operators::are_all_ours()) {
        (false, _) => NEITHER,
        (true, false) => ONLY_MALLOC,
        (true, true) => BOTH,
    };
    OWNED.store(owned, Release);
    owned
}
