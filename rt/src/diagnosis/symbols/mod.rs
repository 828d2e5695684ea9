//! Turns addresses into names and source positions.
//!
//! Reading debug information recurses deeply, and the calling thread's stack may be tiny. So there is
//! one symbolizer, which threads use in turn and on a stack of its own.

mod debug_file;
mod debug_info;
mod elf;
pub mod listing;
mod names;
pub mod sanitizer_listing;
mod split_dwarf;
mod symbolizer;

use std::cell::Cell;
use std::collections::BTreeMap;

use crate::base::backtrace;
use crate::base::depot::BacktraceId;
use crate::base::lock::{Lock, RawLock};
use crate::sys::cpu::Caller;
use crate::sys::errno::keeping_errno;
use crate::sys::signal::run_on_new_stack;
use crate::sys::thread::without_cancellation;
use crate::sys::tls::{Slot, ThreadLocal};

pub use debug_info::Position;
pub use elf::{is_strong_symbol, symbol_size};
pub use names::{demangle, matches_function};
pub use symbolizer::{Backtrace, Frame, Symbolizer};

const STACK_SIZE: usize = 4 << 20;

struct Shared {
    symbolizer: Symbolizer,
    known_sites: BTreeMap<BacktraceId, String>,
}

static SHARED: Lock<Shared> =
    Lock::new(Shared { symbolizer: Symbolizer::new(), known_sites: BTreeMap::new() });

pub fn lock() -> &'static RawLock {
    SHARED.raw()
}

// SAFETY: the slot is this module's, and zero is `false`.
const IS_SYMBOLIZING: ThreadLocal<Cell<bool>> = unsafe { ThreadLocal::new(Slot::IsSymbolizing) };

/// Whether the calling thread is using the symbolizer, and so allocates for the runtime's own sake.
pub fn is_in_use_by_thread() -> bool {
    IS_SYMBOLIZING.get()
}

/// Runs `body` with the symbolizer. It returns `None` if this thread is already using that: a signal
/// handler, or the program's own version of a libc function, can fail in mid-report.
pub fn with_symbolizer<R>(body: impl FnOnce(&mut Symbolizer) -> R) -> Option<R> {
    enter(None, |symbolizer, _| body(symbolizer))
}

/// Like [`with_symbolizer`], and `body` also gets the return addresses from `caller` outwards.
pub fn with_live_backtrace<R>(
    caller: Caller,
    body: impl FnOnce(&mut Symbolizer, &[usize]) -> R,
) -> Option<R> {
    enter(Some(caller), body)
}

/// Runs `body`, which needs a deep stack as demangling does, in the symbolizer's turn and on its stack.
pub fn on_deep_stack<R>(body: impl FnOnce() -> R) -> Option<R> {
    with_symbolizer(|_| body())
}

/// Runs `body` while no thread is using the symbolizer, and so none is in the midst of a report.
pub fn while_idle<R>(body: impl FnOnce() -> R) -> R {
    SHARED.with(|_| body())
}

fn enter<R>(
    caller: Option<Caller>,
    body: impl FnOnce(&mut Symbolizer, &[usize]) -> R,
) -> Option<R> {
    if IS_SYMBOLIZING.replace(true) {
        return None;
    }
    let result = keeping_errno(|| {
        let addresses = caller.map(backtrace::capture).unwrap_or_default();
        SHARED.with(|shared| {
            run_on_new_stack(STACK_SIZE, || {
                // Reading a file would otherwise act on a pending `pthread_cancel`.
                without_cancellation(|| body(&mut shared.symbolizer, &addresses))
            })
        })
    });
    IS_SYMBOLIZING.set(false);
    Some(result)
}

/// `file:line:column` of the backtrace's innermost frame in the user's code. Messages that need one may
/// come by the thousand, so the answers are kept.
pub fn site_of(backtrace: BacktraceId) -> String {
    if let Some(site) = SHARED.with(|shared| shared.known_sites.get(&backtrace).cloned()) {
        return site;
    }
    let site =
        with_symbolizer(|symbolizer| symbolizer.stored(backtrace).site()).unwrap_or_default();
    SHARED.with(|shared| shared.known_sites.insert(backtrace, site.clone()));
    site
}

/// The site of one return address of the backtrace, and whether that is in the user's code.
pub fn site_at(return_address: usize, backtrace: BacktraceId) -> Option<(String, bool)> {
    let frames =
        with_symbolizer(|symbolizer| symbolizer.symbolize(&[return_address], Some(backtrace)))?;
    frames.site_frame().map(|frame| (frame.place(), frame.is_user_code))
}

/// Like [`demangle`], for a caller whose stack may be too small for that.
pub fn demangle_on_deep_stack(symbol: &str) -> Option<String> {
    if symbol.starts_with("_Z") {
        on_deep_stack(|| demangle(symbol))
    } else {
        Some(symbol.to_owned())
    }
}

/// The mangled name of the function at `address`.
pub fn symbol_at(address: usize) -> Option<String> {
    with_symbolizer(|symbolizer| symbolizer.symbol_at(address))?
}
