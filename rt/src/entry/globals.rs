//! What checked code says of its exported globals, its common symbols, its initializers and its thread-locals.

use coretrace_abi::hook;
use coretrace_abi::symbols::Direction;
use coretrace_abi::variable::CommonRecord;

use crate::checks::access::Access;
use crate::checks::globals;
use crate::memory::definitions::Definitions;
use crate::memory::globals::Global;
use crate::memory::initialization::Unit;
use crate::memory::thread_locals;
use crate::sys::cpu::Caller;
use crate::sys::errno::keeping_errno;

entry_point!(hook!(add_definitions), 2, add_definitions);
unsafe extern "C" fn add_definitions(first: usize, end: usize, caller: Caller) {
    // SAFETY: the plugin passes the bounds of its image's section.
    let definitions = unsafe { Definitions::new(first, end) };
    keeping_errno(|| globals::check_definitions(definitions, caller));
}

#[unsafe(export_name = hook!(remove_definitions))]
unsafe extern "C" fn remove_definitions(first: usize, end: usize) {
    // SAFETY: the plugin passes the bounds of its image's section, which is still mapped.
    unsafe { Definitions::new(first, end) }.unregister();
}

entry_point!(hook!(read_past_common), 4, past_common::<false>);
entry_point!(hook!(write_past_common), 4, past_common::<true>);
unsafe extern "C" fn past_common<const IS_WRITE: bool>(
    address: usize,
    size: usize,
    start: usize,
    common: &CommonRecord,
    caller: Caller,
) {
    let direction = if IS_WRITE { Direction::Write } else { Direction::Read };
    // SAFETY: the plugin passes a symbol, and the record that describes it.
    let global = unsafe { Global::placed_at(start, common.record) };
    let access = Access::from_base(start, address, size, direction);
    globals::check_common(&access, global, common, caller);
}

#[unsafe(export_name = hook!(declare_unit))]
extern "C" fn declare_unit(unit: Unit) {
    keeping_errno(|| unit.declare());
}

#[unsafe(export_name = hook!(enter_initializer))]
extern "C" fn enter_initializer(unit: Unit) {
    unit.enter_initializer();
}

#[unsafe(export_name = hook!(leave_initializer))]
extern "C" fn leave_initializer(unit: Unit) {
    unit.leave_initializer();
}

#[unsafe(export_name = hook!(finish_unit))]
extern "C" fn finish_unit(unit: Unit) {
    keeping_errno(|| unit.finish());
}

#[unsafe(export_name = hook!(add_thread_local))]
unsafe extern "C" fn add_thread_local(start: usize, record: usize) {
    // SAFETY: the plugin passes this thread's copy of a variable, and its record.
    keeping_errno(|| unsafe { thread_locals::add(start, record) });
}

#[unsafe(export_name = hook!(reach_thread_local))]
unsafe extern "C" fn reach_thread_local(start: usize, record: usize) {
    // SAFETY: the plugin passes this thread's copy of a variable, and its record.
    keeping_errno(|| unsafe { thread_locals::reach(start, record) });
}

#[unsafe(export_name = hook!(remove_thread_local))]
extern "C" fn remove_thread_local(record: usize) {
    keeping_errno(|| thread_locals::remove(record));
}
