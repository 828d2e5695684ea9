//! Whether the process's `malloc` and `operator new` are ours. A program that has its own keeps it,
//! be it in the executable, where it overrides ours, or in a library, where ours would hide it.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::base::log;
use crate::lifecycle::startup;

const UNKNOWN: u8 = 0;
const OURS: u8 = 1;
const THEIRS: u8 = 2;

static MALLOC: AtomicU8 = AtomicU8::new(UNKNOWN);
static OPERATORS: AtomicU8 = AtomicU8::new(UNKNOWN);

/// Whether the process's `malloc` is ours. It also makes sure that the heap is mapped.
#[inline(always)]
pub fn owns_malloc() -> bool {
    owns(&MALLOC, super::malloc::take_over, "malloc")
}

#[inline(always)]
pub fn owns_operators() -> bool {
    owns(&OPERATORS, || owns_malloc() && super::operators::are_all_ours(), "operator new")
}

/// The fast path of [`owns_malloc`]. It makes no call, and so is false until that has run.
#[inline(always)]
pub fn is_known_to_own_malloc() -> bool {
    MALLOC.load(Acquire) == OURS
}

#[inline(always)]
pub fn is_known_to_own_operators() -> bool {
    OPERATORS.load(Acquire) == OURS
}

#[inline(always)]
fn owns(answer: &AtomicU8, decide: fn() -> bool, name: &str) -> bool {
    #[cold]
    fn first_time(answer: &AtomicU8, decide: fn() -> bool, name: &str) -> bool {
        startup::ensure_memory();
        let is_ours = decide();
        answer.store(if is_ours { OURS } else { THEIRS }, Release);
        if !is_ours {
            log::debug(format_args!("the program has its own {name}, which stays in use"));
        }
        is_ours
    }
    // Acquire pairs with the release above, and so publishes the mappings.
    let known = answer.load(Acquire);
    known == OURS || known == UNKNOWN && first_time(answer, decide, name)
}
