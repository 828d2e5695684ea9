//! What is being traced, in the form in which hooks and checked code read it.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;

use coretrace_abi::hook;

use crate::base::features::{self, Feature};
use crate::memory::watchers::Watcher;

/// The bits of [`TRACES_CALLS`].
pub const CALLS: u8 = 1;
pub const EARLY_CALLS: u8 = 2;

#[unsafe(export_name = hook!(traces_calls))]
pub static TRACES_CALLS: AtomicU8 = AtomicU8::new(0);

/// Call when the program's choice or the loaded modules change.
pub fn choose_mode() {
    let modes = || {
        let [calls, early, heap] = [Feature::Trace, Feature::EarlyTrace, Feature::AllocTrace]
            .map(|feature| u8::from(feature.is_in_effect()));
        (calls * CALLS + early * EARLY_CALLS, heap)
    };
    features::publish(modes, |(calls, heap)| {
        TRACES_CALLS.store(calls, SeqCst);
        Watcher::Tracer.set_active(heap != 0);
    });
}

#[inline(always)]
pub fn sees_heap() -> bool {
    Watcher::Tracer.is_active()
}
