//! Whether an access left the object that its base points into, even if it landed on valid memory.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use coretrace_abi::hook;
use coretrace_abi::shadow::GRANULE;
use coretrace_abi::slow_path::Provenance;

use crate::base::features::{self, Feature};
use crate::base::settings::{self, Strictness};
use crate::checks::access::Access;
use crate::memory::object::{Object, Storage};
use crate::memory::ranges::{self, encloses};
use crate::memory::{header, heap, lookup, mappings, real_stack, recent_objects, shadow, shifts};
use crate::sys::memory::{PAGE, is_readable};

/// Checked code compares offsets from interior bases with this. Zero sends them all here.
#[unsafe(export_name = hook!(interior_limit))]
static INTERIOR_LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Call when the settings, the program's choice or the loaded modules change.
pub fn choose_mode() {
    features::publish(
        || Feature::Aggressive.is_wanted() && settings::get().provenance != Strictness::Off,
        |is_aggressive| INTERIOR_LIMIT.store(if is_aggressive { 0 } else { usize::MAX }, SeqCst),
    );
}

pub fn interior_limit() -> usize {
    INTERIOR_LIMIT.load(Relaxed)
}

pub fn is_aggressive() -> bool {
    interior_limit() == 0
}

/// Whether the access may have left its base's object. It takes no lock, and calls no C library
/// function.
#[inline]
pub fn may_stray(access: &Access) -> bool {
    let &Access { address, size, base, .. } = access;
    if base == address || size == 0 || settings::get().provenance == Strictness::Off {
        return false;
    }
    let has_left = match header::size_hint(base) {
        Some(whole) => !encloses(&(base..base.saturating_add(whole)), address, size),
        None => is_aggressive() && !is_plainly_inside(access),
    };
    has_left && !heap::small_block_holding(address).is_some_and(|b| may_be_for(access, b.start))
}

/// Whether the access's base may be a shifted pointer to the object that starts here.
fn may_be_for(access: &Access, start: usize) -> bool {
    access.provenance != Provenance::Certain && shifts::has_outside_pointer(start)
}

/// Whether the access is at or beside an object that its base may be a shifted pointer to.
pub fn may_be_shifted(access: &Access) -> bool {
    lookup::object_near(access.address).is_some_and(|target| may_be_for(access, target.range.start))
}

/// Whether an access that left `origin` for valid memory is an error, and not only suspect.
pub fn is_conclusive(access: &Access, origin: &Object) -> bool {
    // Mappings have no redzones, so running off the end of one lands in the next.
    let runs_off_the_edge = matches!(origin.storage, Storage::Mapping(_))
        && ranges::distance(&origin.range, access.address) <= access.size;
    // The shadow of memory that is not mapped is clear too, but no index can be meant to lead there.
    runs_off_the_edge
        || !is_readable(access.address)
        || access.provenance == Provenance::Certain
        || settings::get().provenance == Strictness::Strict
}

fn is_plainly_inside(&Access { address, size, base, .. }: &Access) -> bool {
    if let Some(object) = object_around(base) {
        return encloses(&object, address, size);
    }
    let (low, high) = (base.min(address), base.max(address + size));
    low / PAGE == (high - 1) / PAGE && shadow::first_bad_byte(low, high - low).is_none()
}

/// The block or variable that holds `address`, or whose header does, if that needs no lock to find.
pub fn object_around(address: usize) -> Option<Range<usize>> {
    const SEARCHED: usize = 4096;
    let nearest_start = || {
        let mut marks = shadow::marks_backwards(
            address.saturating_sub(SEARCHED)..address.saturating_add(GRANULE),
        );
        marks.next().filter(|(_, mark)| mark.is_header()).map(|(header, _)| header + GRANULE)
    };
    recent_objects::around(address).or_else(|| {
        let start = heap::live_block_holding(address).map(|block| block.start);
        let start = start.or_else(|| are_headers_current().then(nearest_start)?)?;
        recent_objects::note(address, start);
        recent_objects::around(address)
    })
}

/// A skipped frame on the real stack leaves its headers' marks behind, even once the stack is unmapped.
fn are_headers_current() -> bool {
    !real_stack::is_in_use()
}

/// The live object that the access should have stayed in and did not.
pub fn object_left(access: &Access) -> Option<Object> {
    let &Access { address, size, base, .. } = access;
    if !may_stray(access) {
        return None;
    }
    // The header only raised the suspicion; the verdict rests on records that lie elsewhere.
    let is_origin = |object: &Object| {
        object.is_live()
            && (object.range.start == base || is_aggressive() && object.range.contains(&base))
    };
    let origin = lookup::object_near(base).filter(is_origin)?;
    if encloses(&origin.range, address, size) {
        remember(base, &origin);
        return None;
    }
    if may_be_shifted(access) {
        return None;
    }
    // The kernel puts mappings side by side, so the start of one may be the end of the one before.
    let is_from_end =
        |before: Object| before.range.end == base && encloses(&before.range, address, size);
    (!mappings::holding(base - 1).is_some_and(is_from_end)).then_some(origin)
}

fn remember(base: usize, object: &Object) {
    let has_header = match object.storage {
        Storage::Heap(_) | Storage::Global(_) => true,
        Storage::Local { .. } => are_headers_current(),
        _ => false,
    };
    if has_header {
        recent_objects::note(base, object.range.start);
    }
}
