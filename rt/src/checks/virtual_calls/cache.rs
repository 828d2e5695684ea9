//! The virtual calls that need no slow path. The fast path reads this table itself.
//!
//! A key is one word and means the same wherever it is found, so a race can only lose an entry.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use coretrace_abi::hook;
use coretrace_abi::virtual_calls::{CACHE_BYTES, SET_BYTES, SET_MASK};

use crate::base::sync::{AtomicBool, AtomicU64};

#[repr(C, align(16))]
struct Set([AtomicU64; 2]);

const _: () = assert!(size_of::<Set>() == SET_BYTES);

#[unsafe(export_name = hook!(good_virtual_calls))]
static SETS: [Set; CACHE_BYTES / SET_BYTES] =
    [const { Set([AtomicU64::new(0), AtomicU64::new(0)]) }; CACHE_BYTES / SET_BYTES];

/// Spares a program that has no use for the table its pages.
static IS_USED: AtomicBool = AtomicBool::new(false);

pub fn insert(key: u64) {
    let Set([first, second]) = &SETS[(key as usize & SET_MASK) / SET_BYTES];
    if first.load(Relaxed) != key {
        second.store(first.swap(key, Relaxed), Relaxed);
        // After the keys, so that a `clear` that missed them is not the last.
        IS_USED.store(true, SeqCst);
    }
}

pub fn clear() {
    if IS_USED.swap(false, SeqCst) {
        let keys = SETS.iter().flat_map(|set| &set.0);
        keys.filter(|key| key.load(Relaxed) != 0).for_each(|key| key.store(0, Relaxed));
    }
}
