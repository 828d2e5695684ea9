//! The functions through which a program, or its fuzzer, hears of each allocation and release.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::diagnosis::symbols;
use crate::memory::allocation_context::{LIBRARY_CALLER, USER_ALLOCATION};
use crate::memory::watchers::Watcher;
use crate::sys::cpu::is_empty_function;
use crate::sys::errno::keeping_errno;

pub type MallocHook = extern "C" fn(usize, usize);
pub type FreeHook = extern "C" fn(usize);
type IgnoreFreeHook = extern "C" fn(usize) -> c_int;

/// AddressSanitizer takes as many.
const MOST_PAIRS: usize = 5;

static PAIRS: [OnceLock<(MallocHook, FreeHook)>; MOST_PAIRS] = [const { OnceLock::new() }; _];
static CLAIMED: AtomicUsize = AtomicUsize::new(0);

/// Returns how many pairs there now are, or `None` if there was no room.
pub fn install(malloc: MallocHook, free: FreeHook) -> Option<usize> {
    let index = CLAIMED.fetch_add(1, Relaxed);
    PAIRS.get(index)?.set((malloc, free)).ok()?;
    Watcher::Hooks.set_active(true);
    Some(index + 1)
}

/// Looks for the hooks that a program defines by name. Call it before the first allocation.
pub fn find_named() {
    let (ignores, free) = named_for_release();
    let named = [
        named_for_allocation().map(|hook| hook as usize),
        free.map(|hook| hook as usize),
        ignores.map(|hook| hook as usize),
    ];
    // UBSan's runtime has empty ones, which must not cost a program its fast paths.
    // SAFETY: each address is that of a function.
    if named.into_iter().flatten().any(|hook| !unsafe { is_empty_function(hook) }) {
        Watcher::Hooks.set_active(true);
    }
}

fn named_for_allocation() -> Option<MallocHook> {
    // SAFETY: that is the hook's signature.
    unsafe { optional_function!("__sanitizer_malloc_hook" => MallocHook) }
}

fn named_for_release() -> (Option<IgnoreFreeHook>, Option<FreeHook>) {
    // SAFETY: those are the hooks' signatures.
    unsafe {
        (
            optional_function!("__sanitizer_ignore_free_hook" => IgnoreFreeHook),
            optional_function!("__sanitizer_free_hook" => FreeHook),
        )
    }
}

/// Call once the block is live.
#[inline(always)]
pub fn after_allocation(start: usize, size: usize) {
    if Watcher::Hooks.is_active() {
        run(|| {
            let named = named_for_allocation();
            named.into_iter().chain(pairs().map(|pair| pair.0)).for_each(|hook| hook(start, size));
        });
    }
}

/// Call while the block is still live. Says whether the program lets the release go ahead.
#[inline(always)]
pub fn before_release(start: usize) -> bool {
    let is_ignored = || {
        let (ignores, named) = named_for_release();
        let is_ignored = ignores.is_some_and(|ignores| ignores(start) != 0);
        if !is_ignored {
            named.into_iter().chain(pairs().map(|pair| pair.1)).for_each(|hook| hook(start));
        }
        is_ignored
    };
    !(Watcher::Hooks.is_active() && run(is_ignored))
}

fn pairs() -> impl Iterator<Item = &'static (MallocHook, FreeHook)> {
    PAIRS.iter().filter_map(OnceLock::get)
}

/// Runs hooks, which may be checked code and may allocate, without disturbing the call in progress.
#[cold]
#[inline(never)]
fn run<R: Default>(hooks: impl FnOnce() -> R) -> R {
    // What the C library allocates for a report is not the program's.
    if symbols::is_in_use_by_thread() {
        return R::default();
    }
    let (user_call, library_caller) = (USER_ALLOCATION.take(), LIBRARY_CALLER.take());
    let result = keeping_errno(hooks);
    USER_ALLOCATION.set(user_call);
    LIBRARY_CALLER.set(library_caller);
    result
}
