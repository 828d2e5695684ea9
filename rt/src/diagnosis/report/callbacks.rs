//! The program's own functions that hear of an error, and what they may ask about it.

use std::ffi::{CString, c_char, c_int};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicUsize};

use crate::diagnosis::symbols;
use crate::sys::{thread, ubsan};

pub type TextCallback = extern "C" fn(*const c_char);

/// Whether something has replaced the runtime's function of this name.
#[cfg(not(test))]
macro_rules! is_replaced {
    ($symbol:literal) => {
        !resolves_to_us!($symbol)
    };
}

/// Unit tests have no entry points.
#[cfg(test)]
macro_rules! is_replaced {
    ($symbol:literal) => {
        is_defined!($symbol)
    };
}

/// The address of the function that gets the text of each report, or zero.
static REPORT_CALLBACK: AtomicUsize = AtomicUsize::new(0);

pub extern "C" fn set_report_callback(callback: Option<TextCallback>) {
    REPORT_CALLBACK.store(callback.map_or(0, |callback| callback as usize), Release);
}

/// Whether a report may run code of the program's.
pub fn exist() -> bool {
    REPORT_CALLBACK.load(Relaxed) != 0
        || is_replaced!("__asan_on_error")
        || is_replaced!("__sanitizer_on_print")
        || is_replaced!("__sanitizer_report_error_summary")
}

/// Runs `body`, and tells it whether it may call the program. It may not for an error that one of those
/// calls has made, which would happen again.
pub fn unless_nested(body: impl FnOnce(bool)) {
    static CALLING_THREAD: AtomicI32 = AtomicI32::new(0);
    let is_outermost = CALLING_THREAD.swap(thread::id(), Relaxed) != thread::id();
    body(is_outermost);
    if is_outermost {
        CALLING_THREAD.store(0, Relaxed);
    }
}

pub fn before_report() {
    // SAFETY: that is the function's signature.
    if let Some(on_error) = unsafe { optional_function!("__asan_on_error" => extern "C" fn()) } {
        on_error();
    }
}

pub fn after_report(text: &str) {
    // SAFETY: the word came from such a value.
    let callback: Option<TextCallback> =
        unsafe { std::mem::transmute(REPORT_CALLBACK.load(Acquire)) };
    if let Some(callback) = callback {
        call_with(callback, text);
    }
}

/// The program's own `__sanitizer_report_error_summary`. UBSan's runtime brings a weak one, which would
/// write to another log than ours.
pub fn summary_taker() -> Option<impl Fn(&str)> {
    static PROGRAMS: LazyLock<Option<TextCallback>> = LazyLock::new(|| {
        // SAFETY: that is the function's signature.
        let any = unsafe { optional_function!("__sanitizer_report_error_summary" => TextCallback) };
        any.filter(|&taker| {
            is_replaced!("__sanitizer_report_error_summary")
                && (!ubsan::is_linked() || symbols::is_strong_symbol(taker as usize))
        })
    });
    PROGRAMS.map(|taker| move |line: &str| call_with(taker, line))
}

fn call_with(callback: TextCallback, text: &str) {
    callback(CString::new(text).unwrap_or_default().as_ptr());
}

/// Tells a fuzzer that this crash has its report, so that it adds none for the signal that may follow.
pub fn claim_crash() {
    type Acquirer = extern "C" fn() -> c_int;
    // SAFETY: that is the function's signature.
    let acquire = unsafe { optional_function!("__sanitizer_acquire_crash_state" => Acquirer) };
    if let Some(acquire) = acquire {
        acquire();
    }
}

/// What the program can ask about the error that is being reported.
pub struct Facts {
    pub kind: CString,
    /// The program counter, the frame pointer and the stack pointer.
    pub registers: [usize; 3],
    pub address: usize,
    pub is_write: bool,
    pub size: usize,
}

/// Facts are never released, as the program may keep a pointer to their text.
static CURRENT: AtomicPtr<Facts> = AtomicPtr::new(std::ptr::null_mut());

pub fn set_current_error(facts: Option<Facts>) {
    CURRENT.store(facts.map_or(std::ptr::null_mut(), |it| Box::into_raw(Box::new(it))), Release);
}

pub fn current_error() -> Option<&'static Facts> {
    // SAFETY: the pointer is null, or is one that was leaked above.
    unsafe { CURRENT.load(Acquire).as_ref() }
}
