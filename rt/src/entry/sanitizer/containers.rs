//! The calls on containers in `<sanitizer/common_interface_defs.h>`.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::settings;
use crate::checks::containers;
use crate::diagnosis::finding::{Finding, Refusal};
use crate::diagnosis::report;
use crate::entry::ownership::owns_malloc;
use crate::memory::container::{self, is_in_order};
use crate::sys::cpu::{Caller, untagged};

/// Whether the shadow lacks some annotation, and so cannot tell if a container is right.
static HAS_IGNORED_ANY: AtomicBool = AtomicBool::new(false);

/// Nothing tells us when another allocator's block is released, so its marks could outlive it.
#[inline(always)]
fn takes_annotation() -> bool {
    let takes = containers::is_on() && owns_malloc();
    if !takes && !HAS_IGNORED_ANY.load(Relaxed) {
        HAS_IGNORED_ANY.store(true, Relaxed);
    }
    takes
}

#[cold]
#[inline(never)]
fn refuse(function: &'static str, address: usize, caller: Caller) {
    report::submit(Finding { address, ..Refusal::BoundsOutOfOrder.of_call(function) }, caller);
}

#[inline(always)]
fn without_tags(range: Range<usize>) -> Range<usize> {
    untagged(range.start)..untagged(range.end)
}

/// Says whether the bounds were in order.
#[inline(never)]
fn try_annotate(storage: Range<usize>, old: Range<usize>, new: Range<usize>) -> bool {
    let [storage, old, new] = [storage, old, new].map(without_tags);
    let is_valid = is_in_order(&storage, &old) && is_in_order(&storage, &new);
    if is_valid {
        container::annotate(storage, old, new);
    }
    is_valid
}

entry_point!("__sanitizer_annotate_contiguous_container", 4, annotate);
extern "C" fn annotate(start: usize, end: usize, old_end: usize, new_end: usize, caller: Caller) {
    if takes_annotation() && !try_annotate(start..end, start..old_end, start..new_end) {
        refuse("__sanitizer_annotate_contiguous_container", start, caller);
    }
}

entry_point!(
    "__sanitizer_annotate_double_ended_contiguous_container",
    6,
    annotate_double_ended,
    with_caller
);
extern "C" fn annotate_double_ended(
    start: usize,
    end: usize,
    old_start: usize,
    old_end: usize,
    new_start: usize,
    new_end: usize,
    caller: Caller,
) {
    if takes_annotation() && !try_annotate(start..end, old_start..old_end, new_start..new_end) {
        refuse("__sanitizer_annotate_double_ended_contiguous_container", start, caller);
    }
}

entry_point!("__sanitizer_copy_contiguous_container_annotations", 4, copy);
extern "C" fn copy(start: usize, end: usize, target: usize, target_end: usize, caller: Caller) {
    if !takes_annotation() {
        return;
    }
    let (source, storage) = (without_tags(start..end), without_tags(target..target_end));
    if [&source, &storage].iter().all(|it| is_in_order(it, it)) && source.len() == storage.len() {
        container::copy(source, storage.start);
    } else {
        refuse("__sanitizer_copy_contiguous_container_annotations", start, caller);
    }
}

entry_point!(
    "__sanitizer_double_ended_contiguous_container_find_bad_address",
    4,
    find_double_ended
);
extern "C" fn find_double_ended(start: usize, first: usize, last: usize, end: usize) -> usize {
    let (storage, elements) = (without_tags(start..end), without_tags(first..last));
    if HAS_IGNORED_ANY.load(Relaxed) || settings::get().checks_containers == Some(false) {
        0
    } else if is_in_order(&storage, &elements) {
        container::first_wrong_byte(storage, elements).unwrap_or(0)
    } else {
        start
    }
}

entry_point!("__sanitizer_contiguous_container_find_bad_address", 3, find);
extern "C" fn find(start: usize, last: usize, end: usize) -> usize {
    find_double_ended(start, start, last, end)
}

entry_point!("__sanitizer_verify_double_ended_contiguous_container", 4, verify_double_ended);
extern "C" fn verify_double_ended(start: usize, first: usize, last: usize, end: usize) -> c_int {
    (find_double_ended(start, first, last, end) == 0).into()
}

entry_point!("__sanitizer_verify_contiguous_container", 3, verify);
extern "C" fn verify(start: usize, last: usize, end: usize) -> c_int {
    verify_double_ended(start, start, last, end)
}
