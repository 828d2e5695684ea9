//! What the loader and the plugin's code call.

use std::ffi::{CStr, c_char, c_int};

use coretrace_abi::hook;
use coretrace_abi::symbols::Direction;

use crate::access::Access;
use crate::cpu::{self, Caller};
use crate::os::process::{self, Environment};
use crate::report::log;
use crate::{modules, startup};

type Constructor = extern "C" fn(c_int, *const *const c_char, Environment);

/// In the archive, `dist` renames this section so that it runs before every library's constructors,
/// which may call checked code.
#[used]
#[unsafe(link_section = ".init_array.00000")]
static CONSTRUCTOR: Constructor = construct;

/// A process can hold both the archive and the shared runtime. The exported symbol leads to the
/// copy that serves it, and the other one never starts.
extern "C" fn construct(count: c_int, arguments: *const *const c_char, environment: Environment) {
    let start = weak_address!(hook!(start));
    // SAFETY: the symbol is `start`, in this copy or in the executable's.
    let start: Constructor = unsafe { std::mem::transmute(start) };
    start(count, arguments, environment);
}

entry_point!(hook!(start), 3, start);
extern "C" fn start(_: c_int, _: *const *const c_char, environment: Environment) {
    process::keeping_errno(|| startup::start(environment));
}

#[unsafe(export_name = hook!(abi_version))]
unsafe extern "C" fn load(options: *const c_char) {
    // SAFETY: the plugin passes a string constant.
    let text = unsafe { CStr::from_ptr(options) }.to_string_lossy();
    process::keeping_errno(|| match text.parse() {
        Ok(parsed) => modules::load(options as usize, parsed),
        Err(error) => log::warning(error),
    });
}

#[unsafe(export_name = hook!(unload))]
extern "C" fn unload(options: *const c_char) {
    modules::unload(options as usize);
}

slow_paths! {
    check;
    hook!(read) => ("rdx", 0),
    hook!(read1) => (1, 0),
    hook!(read2) => (2, 0),
    hook!(read4) => (4, 0),
    hook!(read8) => (8, 0),
    hook!(read16) => (16, 0),
    hook!(write) => ("rdx", 1),
    hook!(write1) => (1, 1),
    hook!(write2) => (2, 1),
    hook!(write4) => (4, 1),
    hook!(write8) => (8, 1),
    hook!(write16) => (16, 1),
}

extern "C" fn check(address: usize, base: usize, size: usize, is_write: bool, caller: Caller) {
    let direction = if is_write { Direction::Write } else { Direction::Read };
    let access = Access { address, size, direction, base };
    if access.is_suspect() {
        cpu::keeping_vector_state(|| access.report_if_bad(caller));
    }
}
