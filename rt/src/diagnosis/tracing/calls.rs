//! What the hooks of traced functions do.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use coretrace_abi::tracing::Returned;

use super::mode::{self, CALLS, EARLY_CALLS, TRACES_CALLS};
use super::output::print;
use super::{current, names};
use crate::base::features::Feature;
use crate::base::log::{Level, printable};
use crate::sys::cpu::LiveCall;
use crate::sys::transparency::unnoticed;

const EARLY_ENTRIES: usize = 200;

/// Returns the token for [`exit`] and [`resume`], or zero.
#[inline(always)]
pub fn enter(known: &AtomicU32, symbol: impl Fn() -> String + Copy, call: LiveCall) -> u64 {
    let mode = TRACES_CALLS.load(Relaxed);
    if mode & EARLY_CALLS == 0 && names::is_skipped(known) {
        return 0;
    }
    let entered = current::with(
        #[inline(always)]
        |tracer| {
            if mode & EARLY_CALLS != 0 {
                unnoticed(|| announce_early(symbol));
            }
            if mode & CALLS == 0 {
                return None;
            }
            let name = names::of_function(known, symbol)?;
            tracer.enter(name, call.stack_pointer(), call.caller().return_address)
        },
    );
    entered.flatten().unwrap_or(0)
}

#[inline(always)]
pub fn exit(token: u64, returned: Returned) {
    current::with(
        #[inline(always)]
        |tracer| tracer.resume(token).then(|| tracer.leave(returned)),
    );
}

pub fn resume(token: u64) {
    current::with(|tracer| tracer.resume(token));
}

/// The depth and demangled name of the thread's latest calls, oldest first.
pub fn latest() -> Vec<(u32, String)> {
    if !current::has_tracer() {
        return Vec::new();
    }
    let Some(latest) = current::with(|tracer| tracer.latest()) else { return Vec::new() };
    let describe = |(name, depth)| {
        let [_, demangled] = names::function(name);
        (depth, demangled)
    };
    latest.map(describe).collect()
}

#[cold]
#[inline(never)]
fn announce_early(symbol: impl FnOnce() -> String) {
    static SO_FAR: AtomicUsize = AtomicUsize::new(0);
    let count = SO_FAR.fetch_add(1, Relaxed) + 1;
    if count <= EARLY_ENTRIES {
        print(Level::Info, &format!("ct: enter {}", printable(&symbol())));
    }
    if count >= EARLY_ENTRIES {
        Feature::EarlyTrace.choose(false);
        mode::choose_mode();
    }
}
