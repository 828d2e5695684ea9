//! What the loader and the plugin's code call.

use std::ffi::{CStr, c_char, c_int};
use std::sync::Once;
use std::sync::atomic::AtomicPtr;

use coretrace_abi::hook;
use coretrace_abi::libc_calls::slot;
use coretrace_abi::memo::Memo;
use coretrace_abi::outlined::Site;
use coretrace_abi::slow_path::{AccessInfo, Provenance};
use coretrace_abi::strided_range::StridedRange;
use coretrace_abi::symbols::Direction;

use crate::base::{backtrace, log, modules};
use crate::checks::access::Access;
use crate::checks::libc_calls::{ANY_ROW, Call, comparison, for_row, function_in};
use crate::checks::{bounds, containers, extent, provenance, strided_range, virtual_calls};
use crate::diagnosis::{journal, tracing};
use crate::lifecycle::startup;
use crate::memory::globals::Table;
use crate::memory::{recent_objects, shadow, shifts};
use crate::sys::cpu::{self, Caller};
use crate::sys::errno::keeping_errno;
use crate::sys::process::Environment;
use crate::sys::{redirect, seccomp_calls, signal_calls};
use crate::tools::leaks;

type Constructor = extern "C" fn(c_int, *const *const c_char, Environment);

resolved_constructor!(map_shadow_early);

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = leaks::after_destructors;

/// The program's own `.preinit_array` and a static program's own `malloc` run before our constructor,
/// and their checks need a shadow to read. If this fails, the constructor says why.
extern "C" fn map_shadow_early() -> Constructor {
    super::other_sanitizers::refuse();
    // A copy that will not serve the process would take the place from the one that will.
    if resolves_to_us!(hook!(start)) {
        let _ = shadow::map_if_unobstructed();
    }
    construct
}

/// The program's resolvers may run before ours. Those of its libraries even run before the executable
/// is relocated, when no more of our code can.
#[unsafe(export_name = hook!(before_resolver))]
extern "C" fn before_resolver() {
    static OWN_ADDRESS: AtomicPtr<()> = AtomicPtr::new(&raw const OWN_ADDRESS as _);
    // SAFETY: nothing writes the word but the loader. The compiler must not assume that it has.
    if unsafe { OWN_ADDRESS.as_ptr().read_volatile() } == &raw const OWN_ADDRESS as _ {
        let _ = shadow::map_if_unobstructed();
    }
}

/// A process can hold both the archive and the shared runtime. The exported symbol leads to the
/// copy that serves it, and the other one never starts.
pub extern "C" fn construct(
    count: c_int,
    arguments: *const *const c_char,
    environment: Environment,
) {
    // SAFETY: the symbol is `start`, in this copy or in the executable's.
    if let Some(start) = unsafe { optional_function!(hook!(start) => Constructor) } {
        start(count, arguments, environment);
    }
}

entry_point!(hook!(start), 3, start);
extern "C" fn start(_: c_int, _: *const *const c_char, environment: Environment) {
    static STARTED: Once = Once::new();
    let start = || {
        // A library that `early_start` misses may have started a thread. Our own would do no harm.
        let may_wrap = redirect::is_undisturbed();
        seccomp_calls::start();
        super::sanitizer::ubsan::disregard_its_start();
        startup::start(environment);
        super::sanitizer::ubsan::share_settings();
        super::ownership::owns_malloc();
        if may_wrap {
            super::wrappers::install();
        }
        // This comes after the wrappers, so that ours pass each call on to one.
        signal_calls::start();
    };
    STARTED.call_once(|| keeping_errno(start));
}

#[unsafe(export_name = hook!(abi_version))]
unsafe extern "C" fn load(options: *const c_char, first_global: usize, globals_end: usize) {
    // SAFETY: the plugin passes a string constant, and the bounds of its image's section.
    let (text, globals) =
        unsafe { (CStr::from_ptr(options), Table::new(first_global, globals_end)) };
    keeping_errno(|| {
        match text.to_string_lossy().parse() {
            Ok(parsed) => {
                if modules::load(options as usize, parsed) {
                    super::wrappers::admit_image(options as usize);
                }
                super::wrappers::choose_mode();
                journal::note_module(options as usize, leaks::are_wanted());
                super::heap_checks_off::announce();
                virtual_calls::announce();
            }
            Err(error) => log::warning(error),
        }
        globals.register();
        provenance::choose_mode();
        containers::choose_mode();
        backtrace::choose_depth();
        tracing::choose_mode();
    });
}

#[unsafe(export_name = hook!(unload))]
unsafe extern "C" fn unload(options: usize, first_global: usize, globals_end: usize) {
    modules::unload(options);
    virtual_calls::forget_vtables();
    tracing::sites::forget_all();
    // SAFETY: the plugin passes the bounds of its image's section, which is still mapped.
    unsafe { Table::new(first_global, globals_end) }.unregister();
}

#[unsafe(export_name = hook!(ranges_are_valid))]
unsafe extern "C" fn ranges_are_valid(
    first: *const StridedRange,
    count: usize,
    last: usize,
) -> bool {
    // SAFETY: the plugin's code has just written that many.
    strided_range::are_all_good(unsafe { std::slice::from_raw_parts(first, count) }, last)
}

#[unsafe(export_name = hook!(remember))]
extern "C" fn remember(memo: &mut Memo, root: usize) {
    *memo = extent::memo(root);
}

#[unsafe(export_name = hook!(portable_widen))]
extern "C" fn portable_widen(memo: &mut Memo, root: usize, offset: usize) {
    extent::widen(memo, root, offset);
}

unsafe extern "C" fn widen(&[_, memo, root, offset]: &[usize; 4]) {
    // SAFETY: only the plugin's code calls this, with a memo in its own frame.
    extent::widen(unsafe { &mut *(memo as *mut Memo) }, root, offset);
}

/// # Safety
/// The arguments are those that the plugin gives every libc hook.
#[inline(always)]
unsafe fn libc_call<'a, const ROW: usize>(
    row: usize,
    slots: *mut usize,
    count: usize,
    caller: Caller,
) -> Option<Call<'a>> {
    // SAFETY: the plugin's code has filled that many slots with the arguments of a call to this
    // function.
    function_in::<ROW>(row).map(|function| unsafe {
        Call::new(
            function,
            std::slice::from_raw_parts_mut(slots, slot::FIRST_ARGUMENT + count),
            caller,
        )
    })
}

entry_point!(hook!(before_libc), 3, before_libc);
unsafe extern "C" fn before_libc(row: usize, slots: *mut usize, count: usize, caller: Caller) {
    // SAFETY: only the plugin's code calls this.
    unsafe { for_row!(row, before_row(row, slots, count, caller)) }
}

#[inline(never)]
unsafe extern "C" fn before_row<const ROW: usize>(
    row: usize,
    slots: *mut usize,
    count: usize,
    caller: Caller,
) {
    // SAFETY: the arguments are the hook's.
    if let Some(mut call) = unsafe { libc_call::<ROW>(row, slots, count, caller) } {
        call.before::<ROW>();
    }
}

entry_point!(hook!(after_libc), 4, after_libc);
unsafe extern "C" fn after_libc(
    row: usize,
    slots: *mut usize,
    count: usize,
    result: usize,
    caller: Caller,
) {
    // SAFETY: only the plugin's code calls this.
    unsafe { for_row!(row, after_row(row, slots, count, result, caller)) }
}

#[inline(never)]
unsafe extern "C" fn after_row<const ROW: usize>(
    row: usize,
    slots: *mut usize,
    count: usize,
    result: usize,
    caller: Caller,
) {
    // SAFETY: the arguments are the hook's.
    if let Some(mut call) = unsafe { libc_call::<ROW>(row, slots, count, caller) } {
        call.after::<ROW>(result);
    }
}

entry_point!(hook!(copy_size), 3, copy_size);
unsafe extern "C" fn copy_size(
    row: usize,
    slots: *mut usize,
    count: usize,
    caller: Caller,
) -> usize {
    // SAFETY: only the plugin's code calls this.
    unsafe { libc_call::<ANY_ROW>(row, slots, count, caller) }.map_or(0, |call| call.copy_size())
}

entry_point!(hook!(compare), 3, compare);
unsafe extern "C" fn compare(left: usize, right: usize, size: usize, caller: Caller) {
    // SAFETY: only the plugin's code calls this, with the arguments of a `memcmp`.
    unsafe { comparison::check_to_difference(None, [left, right], size, caller) };
}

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

first_look!(hook!(check) => (2, "coretrace.check_fully"), recent_objects);
first_look!(hook!(check_indexed) => (3, "coretrace.check_fully_indexed"), recent_objects);

slow_paths! {
    "coretrace.check_fully" => (2, check::<2>),
    "coretrace.check_fully_indexed" => (3, check::<3>),
    hook!(check_range) => (4, check::<4>),
    hook!(note_shift) => (3, note_shift),
    hook!(widen) => (4, widen),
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
    let access = Access { address, size, direction, base, provenance };
    if bounds::is_suspect(&access) {
        cpu::keeping_vector_state(|| bounds::report_if_bad(&access, None, caller));
    }
}
