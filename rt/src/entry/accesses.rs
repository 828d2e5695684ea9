//! The hooks that checked code calls when the fast path of an access fails.

use coretrace_abi::hook;
use coretrace_abi::outlined::Site;
use coretrace_abi::slow_path::{AccessInfo, Provenance};
use coretrace_abi::symbols::Direction;

use crate::checks::access::Access;
use crate::checks::bounds;
use crate::memory::shifts;
use crate::sys::cpu::{self, Caller};

entry_point!(hook!(overlap), 3, overlap);
extern "C" fn overlap(target: usize, source: usize, size: usize, caller: Caller) {
    // Compilers turn the assignment of a struct to itself into such a copy.
    if target != source {
        bounds::check_disjoint("memcpy", (target, size), (source, size), caller);
    }
}

entry_point!(hook!(read_past_member), 4, past_member::<false>);
entry_point!(hook!(write_past_member), 4, past_member::<true>);
unsafe extern "C" fn past_member<const IS_WRITE: bool>(
    address: usize,
    size: usize,
    base: usize,
    record: *const usize,
    caller: Caller,
) {
    let direction = if IS_WRITE { Direction::Write } else { Direction::Read };
    // SAFETY: only the plugin's code calls this, with a record in its own module.
    let (member_size, name) = unsafe { (*record, std::ffi::CStr::from_ptr(record.add(1).cast())) };
    bounds::report_member_overflow(
        Access::from_base(base, address, size, direction),
        member_size,
        name.to_str().unwrap_or_default(),
        caller,
    );
}

first_look!(hook!(check) => (2, "coretrace.check_fully"), crate::memory::recent_objects);
first_look!(hook!(check_indexed) => (3, "coretrace.check_fully_indexed"), crate::memory::recent_objects);

slow_paths! {
    "coretrace.check_fully" => (2, check::<2>),
    "coretrace.check_fully_indexed" => (3, check::<3>),
    hook!(check_range) => (4, check::<4>),
    hook!(note_shift) => (3, note_shift),
}

entry_point!(hook!(portable_check), 4, portable_check);
extern "C" fn portable_check(info: usize, base: usize, index: usize, size: usize, caller: Caller) {
    check(&[info, base, index, size], caller);
}

outlined_checks!(hook!(check_outlined), hook!(check_outlined_from_base), finish_outlined);
extern "C" fn finish_outlined(pointer: usize, site: u64, base: usize, caller: Caller) -> usize {
    let info = Site::decode(site).info.encode();
    check(&[info as usize, base, pointer.wrapping_sub(base)], caller);
    pointer
}

#[unsafe(export_name = hook!(portable_note_shift))]
extern "C" fn portable_note_shift(pointer: usize, shifted: usize) {
    shifts::note(pointer, shifted);
}

extern "C" fn note_shift(&[_, pointer, shifted]: &[usize; 3]) {
    shifts::note(pointer, shifted);
}

extern "C" fn check<const COUNT: usize>(words: &[usize; COUNT], caller: Caller) {
    let AccessInfo { size, direction, provenance, offset, .. } =
        AccessInfo::decode(words[0] as i32);
    let index = words.get(2).copied().unwrap_or(0);
    let address = words[1].wrapping_add(index).wrapping_add_signed(offset as isize);
    let size = words.get(3).copied().unwrap_or(size.into());
    let base = if provenance == Provenance::Unknown { address } else { words[1] };
    let access = Access { provenance, ..Access::from_base(base, address, size, direction) };
    if bounds::is_suspect(&access) {
        cpu::keeping_vector_state(|| bounds::report_if_bad(&access, None, caller));
    }
}
