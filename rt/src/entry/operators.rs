//! The twenty global forms of `operator new` and `operator delete`.
//!
//! If the program replaces any of them, or `malloc`, the rest do what the standard's defaults do:
//! call a simpler form, and in the end `malloc` or `free`. The C++ library is reached only through
//! weak references, so that C programs link.

use std::ffi::{CStr, c_void};
use std::mem::transmute;

use super::allocation::{allocate, release};
use super::malloc;
use super::ownership::{are_ours, owns_malloc, owns_operators};
use crate::cpu::{Caller, call_catching};
use crate::heap::Family::{self, New, NewArray};
use crate::os::loader::symbol_seen_from;
use crate::report::{Release, log};

type Block = *mut c_void;

macro_rules! operators {
    ($($symbol:literal, $arity:tt => $target:path;)*) => {
        $(entry_point!($symbol, $arity, $target);)*

        pub fn are_all_ours() -> bool {
            are_ours!($($symbol),*)
        }
    };
}

const ONE: bool = false;
const ARRAY: bool = true;

// The `nothrow_t` argument is always last, so the caller takes its place.
operators! {
    "_Znwm", 1 => new::<ONE>;
    "_Znam", 1 => new::<ARRAY>;
    "_ZnwmSt11align_val_t", 2 => new_aligned::<ONE>;
    "_ZnamSt11align_val_t", 2 => new_aligned::<ARRAY>;
    "_ZnwmRKSt9nothrow_t", 1 => new_nothrow::<ONE>;
    "_ZnamRKSt9nothrow_t", 1 => new_nothrow::<ARRAY>;
    "_ZnwmSt11align_val_tRKSt9nothrow_t", 2 => new_aligned_nothrow::<ONE>;
    "_ZnamSt11align_val_tRKSt9nothrow_t", 2 => new_aligned_nothrow::<ARRAY>;
    "_ZdlPv", 1 => delete::<ONE, true>;
    "_ZdaPv", 1 => delete::<ARRAY, true>;
    "_ZdlPvRKSt9nothrow_t", 1 => delete::<ONE, false>;
    "_ZdaPvRKSt9nothrow_t", 1 => delete::<ARRAY, false>;
    "_ZdlPvm", 2 => delete_sized::<ONE>;
    "_ZdaPvm", 2 => delete_sized::<ARRAY>;
    "_ZdlPvSt11align_val_t", 2 => delete_aligned::<ONE, true>;
    "_ZdaPvSt11align_val_t", 2 => delete_aligned::<ARRAY, true>;
    "_ZdlPvSt11align_val_tRKSt9nothrow_t", 2 => delete_aligned::<ONE, false>;
    "_ZdaPvSt11align_val_tRKSt9nothrow_t", 2 => delete_aligned::<ARRAY, false>;
    "_ZdlPvmSt11align_val_t", 3 => delete_sized_aligned::<ONE>;
    "_ZdaPvmSt11align_val_t", 3 => delete_sized_aligned::<ARRAY>;
}

const fn family(is_array: bool) -> Family {
    if is_array { NewArray } else { New }
}

extern "C-unwind" fn new<const IS_ARRAY: bool>(size: usize, caller: Caller) -> Block {
    throwing(family(IS_ARRAY), size, None, caller)
}

extern "C-unwind" fn new_aligned<const IS_ARRAY: bool>(
    size: usize,
    alignment: usize,
    caller: Caller,
) -> Block {
    throwing(family(IS_ARRAY), size, Some(alignment), caller)
}

extern "C-unwind" fn new_nothrow<const IS_ARRAY: bool>(size: usize, caller: Caller) -> Block {
    nothrow(family(IS_ARRAY), size, None, caller)
}

extern "C-unwind" fn new_aligned_nothrow<const IS_ARRAY: bool>(
    size: usize,
    alignment: usize,
    caller: Caller,
) -> Block {
    nothrow(family(IS_ARRAY), size, Some(alignment), caller)
}

#[inline(always)]
fn try_own_heap(
    family: Family,
    size: usize,
    alignment: Option<usize>,
    caller: Caller,
) -> Option<Block> {
    let is_possible = owns_operators() && alignment.is_none_or(usize::is_power_of_two);
    is_possible.then(|| allocate(size, alignment, family, caller)).filter(|block| !block.is_null())
}

#[inline(always)]
fn throwing(family: Family, size: usize, alignment: Option<usize>, caller: Caller) -> Block {
    try_own_heap(family, size, alignment, caller)
        .unwrap_or_else(|| standard_new(family, size, alignment, caller))
}

/// The process's throwing `operator new` of this form.
fn throwing_form(family: Family, alignment: Option<usize>) -> usize {
    match (family, alignment) {
        (NewArray, None) => weak_address!("_Znam"),
        (NewArray, Some(_)) => weak_address!("_ZnamSt11align_val_t"),
        (_, None) => weak_address!("_Znwm"),
        (_, Some(_)) => weak_address!("_ZnwmSt11align_val_t"),
    }
}

#[cold]
fn standard_new(family: Family, size: usize, alignment: Option<usize>, caller: Caller) -> Block {
    if family == NewArray && !owns_operators() {
        // SAFETY: the form without an alignment ignores its second argument.
        let new: extern "C-unwind" fn(usize, usize) -> Block =
            unsafe { transmute(throwing_form(New, alignment)) };
        return new(size, alignment.unwrap_or(0));
    }
    loop {
        let block = match alignment {
            _ if owns_operators() => {
                try_own_heap(family, size, alignment, caller).unwrap_or_default()
            }
            None if owns_malloc() => malloc::malloc(size, caller),
            Some(alignment) if owns_malloc() => malloc::memalign(alignment, size, caller),
            // SAFETY: any size may be asked for.
            None => unsafe { libc::malloc(size.max(1)) },
            // SAFETY: as above.
            Some(alignment) => unsafe {
                libc::aligned_alloc(
                    alignment,
                    size.max(1).checked_next_multiple_of(alignment).unwrap_or(size),
                )
            },
        };
        if !block.is_null() {
            return block;
        }
        run_new_handler(size, caller);
    }
}

/// A function of the C++ library, which may have been loaded after us and for the caller alone.
macro_rules! library_function {
    ($symbol:literal as $ty:ty, $caller:expr) => {{
        let name = CStr::from_bytes_with_nul(concat!($symbol, "\0").as_bytes()).expect("one NUL");
        let address = Some(weak_address!($symbol)).filter(|&address| address != 0);
        let address = address.or_else(|| symbol_seen_from($caller.return_address, name));
        // SAFETY: each use states the signature that the C++ ABI gives the symbol.
        address.map(|address| unsafe { transmute::<usize, $ty>(address) })
    }};
}

/// Returns if the program's handler may have made room; throws if it has none.
fn run_new_handler(size: usize, caller: Caller) {
    type Handler = Option<extern "C-unwind" fn()>;
    let get = library_function!("_ZSt15get_new_handlerv" as extern "C" fn() -> Handler, caller);
    if let Some(handler) = get.and_then(|get| get()) {
        return handler();
    }
    match library_function!("_ZSt17__throw_bad_allocv" as extern "C-unwind" fn() -> !, caller) {
        Some(throw) => throw(),
        None => {
            log::error(format_args!(
                "no memory for {size} bytes, and no C++ library to throw std::bad_alloc"
            ));
            std::process::abort();
        }
    }
}

#[inline(always)]
fn nothrow(family: Family, size: usize, alignment: Option<usize>, caller: Caller) -> Block {
    try_own_heap(family, size, alignment, caller).unwrap_or_else(|| {
        // SAFETY: the form takes these arguments, and any exception is finished below.
        let outcome = unsafe {
            call_catching(size, alignment.unwrap_or(0), throwing_form(family, alignment))
        };
        if !outcome.exception.is_null()
            && let Some(begin) =
                library_function!("__cxa_begin_catch" as extern "C" fn(Block), caller)
            && let Some(end) =
                library_function!("__cxa_end_catch" as extern "C-unwind" fn(), caller)
        {
            begin(outcome.exception);
            end();
        }
        outcome.result
    })
}

extern "C" fn delete<const IS_ARRAY: bool, const IS_BASIC: bool>(block: Block, caller: Caller) {
    delete_any(block, family(IS_ARRAY), None, None, IS_BASIC, caller);
}

extern "C" fn delete_sized<const IS_ARRAY: bool>(block: Block, size: usize, caller: Caller) {
    delete_any(block, family(IS_ARRAY), Some(size), None, false, caller);
}

extern "C" fn delete_aligned<const IS_ARRAY: bool, const IS_BASIC: bool>(
    block: Block,
    alignment: usize,
    caller: Caller,
) {
    delete_any(block, family(IS_ARRAY), None, Some(alignment), IS_BASIC, caller);
}

extern "C" fn delete_sized_aligned<const IS_ARRAY: bool>(
    block: Block,
    size: usize,
    alignment: usize,
    caller: Caller,
) {
    delete_any(block, family(IS_ARRAY), Some(size), Some(alignment), false, caller);
}

/// A basic form is one that has neither a size nor `nothrow_t`.
#[inline(always)]
fn delete_any(
    block: Block,
    family: Family,
    size: Option<usize>,
    alignment: Option<usize>,
    is_basic: bool,
    caller: Caller,
) {
    if owns_operators() {
        let function = if family == NewArray { "delete[]" } else { "delete" };
        return release(block, Release { function, family, size, alignment }, caller);
    }
    let simpler = match (family, is_basic, alignment) {
        (New, true, _) => return malloc::free_through_symbol(block, caller),
        (NewArray, false, None) => weak_address!("_ZdaPv"),
        (NewArray, false, Some(_)) => weak_address!("_ZdaPvSt11align_val_t"),
        (_, _, None) => weak_address!("_ZdlPv"),
        (_, _, Some(_)) => weak_address!("_ZdlPvSt11align_val_t"),
    };
    // SAFETY: the forms without an alignment ignore their second argument.
    let simpler: extern "C" fn(Block, usize) = unsafe { transmute(simpler) };
    simpler(block, alignment.unwrap_or(0));
}
