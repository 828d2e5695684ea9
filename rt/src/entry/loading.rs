//! What runs when the runtime, or an image with checked code, is loaded or unloaded.

use std::ffi::{CStr, c_char, c_int};
use std::sync::Once;
use std::sync::atomic::AtomicPtr;

use coretrace_abi::hook;

use crate::base::{backtrace, log, modules};
use crate::checks::{containers, provenance, virtual_calls};
use crate::diagnosis::{journal, tracing};
use crate::lifecycle::startup;
use crate::memory::globals::Table;
use crate::memory::shadow;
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
