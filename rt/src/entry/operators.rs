//! The twenty global forms of `operator new` and `operator delete`.
//!
//! If the program replaces any of them, or `malloc`, the rest pass each call on. A static link has
//! nothing to pass it to, so there they do as the standard's defaults: call a simpler form, and in the
//! end `malloc` or `free`. The C++ library is reached only through
//! weak references, so that C programs link.

use std::ffi::c_void;
use std::mem::transmute;

use super::allocation::{allocate, allocate_fast, release, release_fast};
use super::malloc;
use super::ownership::{Ownership, owns_malloc};
use crate::base::{log, settings};
use crate::checks::allocation::{self, Failure};
use crate::diagnosis::finding::{Refusal, Release};
use crate::memory::heap::Family::{self, New, NewArray};
use crate::sys::cpu::{LiveCall, call_catching};
use crate::sys::interpose::process_heap;
use crate::sys::loader::is_in_cxx_library;
use Form::{Basic, Nothrow, Sized};

type Block = *mut c_void;

static OPERATORS: Ownership = Ownership::undecided();

/// Whether `malloc` and all twenty operators of the process are ours.
#[inline(always)]
pub fn owns_operators() -> bool {
    OPERATORS.is_ours(|| owns_malloc() && are_all_ours(), "operator new")
}

macro_rules! operators {
    ($($symbol:literal $name:ident($a:pat, $b:pat, $c:pat, $call:pat) => $body:expr $(, fast $fast_path:expr)?;)*) => {
        $(
            entry_point!($symbol, 3, $name, with_stack);
            #[allow(unused_variables, reason = "only the common forms have a fast path")]
            extern "C-unwind" fn $name(a: usize, b: usize, c: usize, call: LiveCall) -> Block {
                #[inline(never)]
                extern "C-unwind" fn slow(a: usize, b: usize, c: usize, call: LiveCall) -> Block {
                    if !owns_operators() && let Some(next) = next_definition!($symbol) {
                        // SAFETY: a form with fewer arguments ignores the rest.
                        let next: extern "C-unwind" fn(usize, usize, usize) -> Block = unsafe { transmute(next) };
                        return next(a, b, c);
                    }
                    let ($a, $b, $c, $call) = (a, b, c, call);
                    $body
                }

                let ($a, $b, $c, $call) = (a, b, c, call);
                $(
                    if OPERATORS.is_known_ours() && let Some(block) = $fast_path {
                        return block;
                    }
                )?
                slow(a, b, c, call)
            }
        )*

        fn are_all_ours() -> bool {
            foreign_definition!($($symbol),*).is_none() && $(next_definition!($symbol).is_none_or(is_in_cxx_library))&&*
        }
    };
}

/// A basic `delete` has neither a size nor `nothrow_t`; the others default to calling it.
#[derive(Clone, Copy)]
enum Form {
    Basic,
    Nothrow,
    Sized(usize),
}

operators! {
    "_Znwm" new(size, _, _, by) => throwing(New, size, None, by),
        fast allocate_fast(size, New, by);
    "_Znam" new_array(size, _, _, by) => throwing(NewArray, size, None, by),
        fast allocate_fast(size, NewArray, by);
    "_ZnwmSt11align_val_t" new_aligned(size, to, _, by) => throwing(New, size, Some(to), by);
    "_ZnamSt11align_val_t" new_array_aligned(size, to, _, by) => throwing(NewArray, size, Some(to), by);
    "_ZnwmRKSt9nothrow_t" try_new(size, _, _, by) => nothrow(New, size, None, by);
    "_ZnamRKSt9nothrow_t" try_new_array(size, _, _, by) => nothrow(NewArray, size, None, by);
    "_ZnwmSt11align_val_tRKSt9nothrow_t" try_new_aligned(size, to, _, by) => nothrow(New, size, Some(to), by);
    "_ZnamSt11align_val_tRKSt9nothrow_t" try_new_array_aligned(size, to, _, by) => nothrow(NewArray, size, Some(to), by);
    "_ZdlPv" delete(p, _, _, by) => delete_any(p, New, Basic, None, by),
        fast delete_fast(p, New, None, by);
    "_ZdaPv" delete_array(p, _, _, by) => delete_any(p, NewArray, Basic, None, by),
        fast delete_fast(p, NewArray, None, by);
    "_ZdlPvRKSt9nothrow_t" undo_new(p, _, _, by) => delete_any(p, New, Nothrow, None, by);
    "_ZdaPvRKSt9nothrow_t" undo_new_array(p, _, _, by) => delete_any(p, NewArray, Nothrow, None, by);
    "_ZdlPvm" delete_sized(p, size, _, by) => delete_any(p, New, Sized(size), None, by),
        fast delete_fast(p, New, Some(size), by);
    "_ZdaPvm" delete_array_sized(p, size, _, by) => delete_any(p, NewArray, Sized(size), None, by),
        fast delete_fast(p, NewArray, Some(size), by);
    "_ZdlPvSt11align_val_t" delete_aligned(p, to, _, by) => delete_any(p, New, Basic, Some(to), by);
    "_ZdaPvSt11align_val_t" delete_array_aligned(p, to, _, by) => delete_any(p, NewArray, Basic, Some(to), by);
    "_ZdlPvSt11align_val_tRKSt9nothrow_t" undo_new_aligned(p, to, _, by) => delete_any(p, New, Nothrow, Some(to), by);
    "_ZdaPvSt11align_val_tRKSt9nothrow_t" undo_new_array_aligned(p, to, _, by) => delete_any(p, NewArray, Nothrow, Some(to), by);
    "_ZdlPvmSt11align_val_t" delete_sized_aligned(p, size, to, by) => delete_any(p, New, Sized(size), Some(to), by);
    "_ZdaPvmSt11align_val_t" delete_array_sized_aligned(p, size, to, by) => delete_any(p, NewArray, Sized(size), Some(to), by);
}

#[inline(always)]
fn try_own_heap(
    family: Family,
    size: usize,
    alignment: Option<usize>,
    failure: Failure,
    call: LiveCall,
) -> Option<Block> {
    if !owns_operators() {
        return None;
    }
    if let Some(alignment) = alignment.filter(|alignment| !alignment.is_power_of_two()) {
        let refusal = Refusal::Alignment { alignment, size };
        allocation::refuse(refusal, family.usual_allocator(), failure, call.caller());
        return None;
    }
    Some(allocate(size, alignment, family, None, failure, call)).filter(|block| !block.is_null())
}

#[inline(always)]
fn throwing(family: Family, size: usize, alignment: Option<usize>, call: LiveCall) -> Block {
    try_own_heap(family, size, alignment, Failure::Throws, call)
        .unwrap_or_else(|| standard_new(family, size, alignment, call))
}

/// The process's throwing `operator new` of this form.
fn throwing_form(family: Family, alignment: Option<usize>) -> usize {
    match (family, alignment) {
        (NewArray, None) => unwrapped_address!("_Znam"),
        (NewArray, Some(_)) => unwrapped_address!("_ZnamSt11align_val_t"),
        (_, None) => unwrapped_address!("_Znwm"),
        (_, Some(_)) => unwrapped_address!("_ZnwmSt11align_val_t"),
    }
}

#[cold]
fn standard_new(family: Family, size: usize, alignment: Option<usize>, call: LiveCall) -> Block {
    if family == NewArray && !owns_operators() {
        // SAFETY: the form without an alignment ignores its second argument.
        let new: extern "C-unwind" fn(usize, usize) -> Block =
            unsafe { transmute(throwing_form(New, alignment)) };
        return new(size, alignment.unwrap_or(0));
    }
    loop {
        let block = match alignment {
            _ if owns_operators() => {
                try_own_heap(family, size, alignment, Failure::Throws, call).unwrap_or_default()
            }
            None if owns_malloc() => malloc::malloc(size, call),
            Some(alignment) if owns_malloc() => malloc::memalign(alignment, size, call),
            // SAFETY: any size may be asked for.
            None => unsafe { process_heap::malloc(size.max(1)) },
            // SAFETY: any size and alignment may be asked for.
            Some(alignment) => unsafe {
                process_heap::aligned_alloc(
                    alignment,
                    size.max(1).checked_next_multiple_of(alignment).unwrap_or(size),
                )
            },
        };
        if !block.is_null() {
            return block;
        }
        run_new_handler(size, call);
    }
}

/// A function of the C++ library, which may have been loaded after us and for the caller alone.
macro_rules! library_function {
    ($symbol:literal as $ty:ty, $call:expr) => {{
        let address = address_seen_from!($call.caller().return_address, $symbol);
        // SAFETY: each use states the signature that the C++ ABI gives the symbol.
        address.map(|address| unsafe { transmute::<usize, $ty>(address) })
    }};
}

/// Runs the program's new-handler, which may free some memory, or throws if there is none.
fn run_new_handler(size: usize, call: LiveCall) {
    type Handler = Option<extern "C-unwind" fn()>;
    let get = library_function!("_ZSt15get_new_handlerv" as extern "C" fn() -> Handler, call);
    if let Some(handler) = get.and_then(|get| get()) {
        return handler();
    }
    match library_function!("_ZSt17__throw_bad_allocv" as extern "C-unwind" fn() -> !, call) {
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
fn nothrow(family: Family, size: usize, alignment: Option<usize>, call: LiveCall) -> Block {
    try_own_heap(family, size, alignment, Failure::ReturnsNull, call).unwrap_or_else(|| {
        // A sanitizer runs no new-handler, and would take the throwing form's failure for an error.
        if settings::get().allocates_as_sanitizer && owns_operators() {
            return std::ptr::null_mut();
        }
        // SAFETY: the form takes these arguments, and any exception is finished below.
        let outcome = unsafe {
            call_catching(size, alignment.unwrap_or(0), throwing_form(family, alignment))
        };
        if !outcome.exception.is_null()
            && let Some(begin) =
                library_function!("__cxa_begin_catch" as extern "C" fn(Block), call)
            && let Some(end) = library_function!("__cxa_end_catch" as extern "C-unwind" fn(), call)
        {
            begin(outcome.exception);
            end();
        }
        outcome.result
    })
}

#[inline(always)]
fn delete_fast(
    address: usize,
    family: Family,
    size: Option<usize>,
    call: LiveCall,
) -> Option<Block> {
    let release = Release { size, ..Release::by(family, "delete") };
    release_fast(address, release, call).then_some(std::ptr::null_mut())
}

#[inline(always)]
fn delete_any(
    address: usize,
    family: Family,
    form: Form,
    alignment: Option<usize>,
    call: LiveCall,
) -> Block {
    if owns_operators() {
        let function = if family == NewArray { "delete[]" } else { "delete" };
        let size = if let Sized(size) = form { Some(size) } else { None };
        release(address as Block, Release { function, family, size, alignment }, call);
    } else {
        standard_delete(address as Block, family, form, alignment, call);
    }
    std::ptr::null_mut()
}

#[cold]
fn standard_delete(
    block: Block,
    family: Family,
    form: Form,
    alignment: Option<usize>,
    call: LiveCall,
) {
    let simpler = match (family, form, alignment) {
        (New, Basic, _) => return malloc::free_through_symbol(block, call),
        (NewArray, Nothrow | Sized(_), None) => unwrapped_address!("_ZdaPv"),
        (NewArray, Nothrow | Sized(_), Some(_)) => unwrapped_address!("_ZdaPvSt11align_val_t"),
        (_, _, None) => unwrapped_address!("_ZdlPv"),
        (_, _, Some(_)) => unwrapped_address!("_ZdlPvSt11align_val_t"),
    };
    // SAFETY: the forms without an alignment ignore their second argument.
    let simpler: extern "C" fn(Block, usize) = unsafe { transmute(simpler) };
    simpler(block, alignment.unwrap_or(0));
}
