//! The hooks of the check of uninitialized values, and MemorySanitizer's call to exempt memory.

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::hook;
use coretrace_abi::uninit::{CLOSED_FILTER, Evidence, PATTERN, Suspect};

use crate::base::settings;
use crate::checks::uninit;
use crate::memory::unwritten::{self, trust};
use crate::sys::cpu::{Caller, keeping_vector_state};
use crate::sys::errno::keeping_errno;

#[unsafe(export_name = hook!(add_writers))]
unsafe extern "C" fn add_writers(filter: &'static AtomicU8, entries: *const u64, count: usize) {
    if settings::get().checks_uninit {
        unwritten::start_filling();
        // SAFETY: the plugin passes a constant array.
        let entries = unsafe { std::slice::from_raw_parts(entries, count) };
        keeping_errno(|| trust::add_object_file(filter, entries));
    } else {
        filter.store(CLOSED_FILTER, Relaxed);
    }
}

#[unsafe(export_name = hook!(remove_writers))]
extern "C" fn remove_writers(filter: usize) {
    trust::remove_object_file(filter);
}

#[unsafe(export_name = hook!(settle_writers))]
extern "C" fn settle_writers() {
    trust::sees_every_store();
}

#[unsafe(export_name = hook!(fill))]
unsafe extern "C" fn fill(start: usize, size: usize) {
    if unwritten::is_checked() {
        // SAFETY: only the plugin's code calls this, with one of its locals.
        unsafe { unwritten::fill_local(start, size) };
    }
}

slow_paths! {
    hook!(use_suspect) => (3, use_suspect),
    hook!(find_origin) => (4, find_origin),
    hook!(note_honest) => (2, note_honest),
    hook!(note_step) => (4, note_step),
    hook!(note_write) => (4, note_write),
}

/// Runs `body` so that checked code finds everything as it left it.
fn unnoticed(body: impl FnOnce()) {
    keeping_vector_state(|| keeping_errno(body));
}

entry_point!(hook!(portable_use_suspect), 2, portable_use_suspect);
extern "C" fn portable_use_suspect(address: usize, suspect: usize, caller: Caller) {
    use_suspect(&[0, address, suspect], caller);
}

extern "C" fn use_suspect(&[_, address, suspect]: &[usize; 3], caller: Caller) {
    let suspect = Suspect::decode(suspect);
    if uninit::may_matter(suspect) {
        unnoticed(|| {
            if let Some(origin) = uninit::origin(address, suspect) {
                uninit::report(origin, suspect.purpose, None, caller);
            }
        });
    }
}

#[unsafe(export_name = hook!(portable_find_origin))]
unsafe extern "C" fn portable_find_origin(address: usize, suspect: usize, place: usize) {
    // SAFETY: the arguments are the hook's.
    unsafe { find_origin(&[0, address, suspect, place]) };
}

unsafe extern "C" fn find_origin(&[_, address, suspect, place]: &[usize; 4]) {
    let suspect = Suspect::decode(suspect);
    if uninit::may_matter(suspect) {
        unnoticed(|| {
            if let Some(origin) = uninit::origin(address, suspect) {
                // SAFETY: only the plugin's code calls this, with a word in its own frame.
                unsafe { (place as *mut usize).write(origin) };
            }
        });
    }
}

#[unsafe(export_name = hook!(portable_note_honest))]
extern "C" fn portable_note_honest(is_narrow: usize) {
    note_honest(&[0, is_narrow]);
}

extern "C" fn note_honest(&[_, is_narrow]: &[usize; 2]) {
    if trust::may_count(if is_narrow != 0 { Evidence::Narrow } else { Evidence::Word }) {
        unnoticed(|| trust::note_honest(is_narrow != 0));
    }
}

#[unsafe(export_name = hook!(portable_note_step))]
extern "C" fn portable_note_step(address: usize, old: usize, new: usize) {
    note_step(&[0, address, old, new]);
}

extern "C" fn note_step(&[_, address, old, new]: &[usize; 4]) {
    if !unwritten::follow_step(address, old as u32, new as u32) && new as u32 == PATTERN {
        note_honest(&[0, 0]);
    }
}

#[unsafe(export_name = hook!(portable_note_write))]
unsafe extern "C" fn portable_note_write(start: usize, size: usize, source: usize) {
    // SAFETY: the arguments are the hook's.
    unsafe { note_write(&[0, start, size, source]) };
}

unsafe extern "C" fn note_write(&[_, start, size, source]: &[usize; 4]) {
    // SAFETY: only the plugin's code calls this, just after the write.
    unnoticed(|| unsafe { uninit::note_write(start..start + size, source) });
}

entry_point!("__msan_unpoison", 2, unpoison);
unsafe extern "C" fn unpoison(start: usize, size: usize) {
    // SAFETY: the function's contract.
    unsafe { uninit::vouch_for(start..start.saturating_add(size)) };
}

entry_point!("__msan_unpoison_string", 1, unpoison_string);
unsafe extern "C" fn unpoison_string(text: *const c_char) {
    // SAFETY: the function's contract.
    unsafe { unpoison(text as usize, CStr::from_ptr(text).count_bytes()) };
}
