//! Decides whether a value that looks unwritten is, and learns from the writes that look like none.

use std::ops::Range;

use coretrace_abi::kind::Kind;
use coretrace_abi::uninit::{Evidence, IN_REGISTER, Purpose, Suspect, WORD, is_pattern_byte};

use crate::base::lock;
use crate::diagnosis::finding::{Action, Finding};
use crate::diagnosis::report;
use crate::memory::object::{Object, Storage};
use crate::memory::unwritten::{self, first_run, has_own_byte, is_intact, looks_unwritten, trust};
use crate::memory::{lookup, real_stack, thread_stacks};
use crate::sys::cpu::{Caller, untagged};

/// A larger object may hold a copy of a mapped file, whose stores nobody saw.
const LARGEST_WITHOUT_BULK_DATA: usize = 4096;

/// Whether a closer look is worth the saving of all registers.
#[inline]
pub fn may_matter(suspect: Suspect) -> bool {
    unwritten::is_checked() && trust::may_count(suspect.evidence) && !lock::any_held()
}

/// The origin of the value that checked code has just loaded from `address`, if it has one.
pub fn origin(address: usize, suspect: Suspect) -> Option<usize> {
    let (address, size) = (untagged(address), usize::from(suspect.size));
    if suspect.evidence == Evidence::Certain || address == IN_REGISTER {
        return Some(address);
    }
    let object = object_at(address)?;
    // SAFETY: the program has read these bytes, and the object is its ordinary memory.
    let address = unsafe {
        match suspect.evidence {
            Evidence::Invalid => is_pattern_byte(*(address as *const u8)).then_some(address),
            // The place may have been filled since the load, which says nothing of this value.
            _ if suspect.has_drifted => {
                (object.is_live() && !is_intact(address) && looks_unwritten(address))
                    .then_some(address)
            }
            _ if size < WORD => {
                (looks_unwritten(address) && looks_unwritten(address + size - 1)).then_some(address)
            }
            _ if size > 2 * WORD && object.is_live() => first_run(address..address + size, 1),
            _ => Some(address),
        }
    }?;
    let is_believed = match suspect.evidence {
        Evidence::Narrow => counts_narrow(),
        Evidence::Word if suspect.is_element && size != 2 * WORD => {
            !may_be_chance(address, &object)
        }
        _ => true,
    };
    (is_believed && !trust::is_vouched_for(address)).then_some(address)
}

fn counts_narrow() -> bool {
    trust::sees_every_store() && trust::may_count(Evidence::Narrow)
}

/// Among billions of words that unchecked code has written, one equals the pattern. Its neighbours do not.
fn may_be_chance(address: usize, object: &Object) -> bool {
    let Range { start, end } = object.range;
    // SAFETY: each word is in a live object.
    let has_company = || unsafe {
        address + WORD >= end
            || is_intact(address + WORD)
            || address >= start + WORD && is_intact(address - WORD)
    };
    let is_all_seen = || end - start <= LARGEST_WITHOUT_BULK_DATA && trust::sees_every_store();
    !(object.is_live() && has_company() || is_all_seen())
}

/// Only these are filled, or are likely targets of a copy. A mapping may be a file or a device.
fn object_at(address: usize) -> Option<Object> {
    let object = real_stack::with_stack_to_unwind(|| lookup::object_holding(address));
    let object = object.or_else(|| unwritten::template_at(address));
    object.filter(|it| !matches!(it.storage, Storage::Mapping(_)))
}

pub fn report(origin: usize, purpose: Purpose, function: Option<&'static str>, caller: Caller) {
    let address = if origin == IN_REGISTER { 0 } else { origin };
    let (kind, action) = (Kind::UninitializedValue, Action::Use(purpose));
    let finding =
        Finding { kind, action, address, object: object_at(address), library_function: function };
    report::submit(finding, caller);
}

/// Checks data that `function` sends out of the process. One word of it may be padding, unless that is all.
///
/// # Safety
/// The function reads these bytes.
pub unsafe fn check_output(data: Range<usize>, function: &'static str, caller: Caller) {
    let (evidence, size) = match data.len() {
        0 => return,
        size @ ..WORD => (Evidence::Narrow, size as u8),
        _ => (Evidence::Word, WORD as u8),
    };
    let suspect =
        Suspect { size, evidence, purpose: Purpose::Output, is_element: false, has_drifted: false };
    // Some devices take any address, and read nothing.
    if !may_matter(suspect) || object_at(untagged(data.start)).is_none() {
        return;
    }
    let mut rest = data.clone();
    // SAFETY: the caller's promise.
    let mut next = || unsafe {
        let found = match data.len() {
            ..WORD => rest.next().filter(|&start| start == data.start && looks_unwritten(start)),
            length => first_run(rest.clone(), (length / WORD).min(2)),
        };
        found.inspect(|start| rest.start = (start + WORD).min(rest.end))
    };
    if let Some(origin) = std::iter::from_fn(&mut next).find_map(|start| origin(start, suspect)) {
        report(origin, Purpose::Output, Some(function), caller);
    }
}

/// Looks at the ends of a write, which may have been a copy from `source`. That is [`IN_REGISTER`] for a
/// value that is known to be unwritten.
///
/// # Safety
/// The bytes have just been written, and those at `source`, if it is an address, read.
pub unsafe fn note_write(written: Range<usize>, source: usize) {
    if written.is_empty() || !unwritten::is_checked() || !trust::may_count(Evidence::Narrow) {
        return;
    }
    // Reading a device's neighbouring registers could change it.
    let is_ordinary = |address: usize| {
        let address = untagged(address);
        lock::any_held()
            || thread_stacks::top_above(address).is_some()
            || object_at(address).is_some()
    };
    for offset in [0, written.len() - 1] {
        let address = written.start + offset;
        // SAFETY: the caller's promise.
        unsafe {
            let is_copy = || match source {
                0 | IN_REGISTER => source == IN_REGISTER,
                _ => is_ordinary(source + offset) && looks_unwritten(source + offset),
            };
            if !is_ordinary(address) {
                continue;
            } else if is_copy() {
                unwritten::note_copy(&written, address);
            } else if looks_unwritten(address) || written.len() < WORD && has_own_byte(address) {
                return trust::note_honest(true);
            }
        }
    }
}

/// Looks at data that the C library has stored for the program.
///
/// # Safety
/// The bytes have just been written.
#[inline(never)]
pub unsafe fn note_stored(data: Range<usize>, is_input: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        let is_number = is_input || data.len() == WORD;
        if is_number && trust::may_count(Evidence::Word) && first_run(data.clone(), 1).is_some() {
            return trust::note_honest(false);
        }
        // A whole word that is left as it was is a struct's padding.
        let splits_word = |edge: usize, byte| !edge.is_multiple_of(WORD) && looks_unwritten(byte);
        if !data.is_empty()
            && (splits_word(data.start, data.start) || splits_word(data.end, data.end - 1))
        {
            trust::note_honest(true);
        }
    }
}

/// The program says that these bytes count as written.
///
/// # Safety
/// They are readable.
pub unsafe fn vouch_for(range: Range<usize>) {
    if !range.is_empty() && unwritten::is_checked() && !lock::any_held() {
        // SAFETY: the caller's promise.
        let bytes = unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) };
        if bytes.iter().any(|&byte| is_pattern_byte(byte)) {
            trust::vouch_for(untagged(range.start)..untagged(range.end));
        }
    }
}
