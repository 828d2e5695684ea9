//! Brings the runtime up.

use std::sync::Once;

use crate::base::{backtrace, depot, failure_note, log, settings};
use crate::checks::{containers, faults, libc_calls, provenance};
use crate::diagnosis::{journal, suppressions, tracing};
use crate::memory::{fake_stack, heap, shadow};
use crate::sys::process::{self, Environment};
use crate::sys::{geometry, memory, output, thread};
use crate::tools::{collector, leaks, periodic, scan, stack_choice};

/// Maps what `malloc` needs. It can be called before any constructor, so it calls no `malloc`.
#[inline]
pub fn ensure_memory() {
    static MAPPED: Once = Once::new();
    MAPPED.call_once(|| {
        #[cfg(not(test))]
        crate::sys::imports::bind();
        geometry::note_features();
        thread::set_exit_hook(super::threads::exiting);
        let steps = [shadow::map, heap::map, depot::map, fake_stack::map];
        if let Err(error) = steps.into_iter().try_for_each(|map| map()) {
            let cause = match (memory::reservation_obstacle(), error.get_ref()) {
                (Some(obstacle), _) => obstacle.to_owned(),
                (None, Some(cause)) => cause.to_string(),
                (None, None) => format!("the system refused: {}", error.kind()),
            };
            refuse_to_start(&format!("cannot reserve address space for checking: {cause}"));
        }
    });
}

/// Runs before the constructors of all checked code.
pub fn start(environment: Environment) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            log::internal_error(panic);
            failure_note::leave("internal error in CoreTrace, please report it");
            std::process::abort();
        }));
        output::look_for_stderr();
        ensure_memory();
        load_settings(environment);
        if settings::get().closes_gap {
            shadow::gap::close();
        }
        stack_choice::start();
        provenance::choose_mode();
        containers::choose_mode();
        libc_calls::choose_mode();
        backtrace::start();
        suppressions::load().unwrap_or_else(|reason| refuse_to_start(&reason));
        journal::join();
        tracing::start();
        faults::install_handlers();
        if !settings::get().dumps_core {
            process::disable_core_dumps();
        }
        super::threads::add_signal_stack();
        // Registered first, so that other handlers can allocate on both sides of ours.
        super::fork::install_handlers();
        scan::start();
        leaks::arm();
        collector::start();
        periodic::start_thread();
    });
}

fn load_settings(environment: Environment) {
    let remarks = settings::load(environment);
    if let Some(help) = remarks.help {
        output::write_to_stderr(help.as_bytes());
    }
    for warning in remarks.warnings {
        log::warning(warning);
    }
    if let Some(reason) = remarks.error {
        refuse_to_start(&reason);
    }
}

fn refuse_to_start(reason: &str) -> ! {
    failure_note::leave(reason);
    log::error(reason);
    process::exit_now(1)
}
