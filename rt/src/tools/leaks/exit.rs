//! Runs the leak check after all of the program's exit-time code.
//!
//! Exit handlers run last registered first, and one of them runs the destructor functions of every
//! module. In a dynamic link that one is registered after the runtime starts, and in a static link
//! before. So we register a handler at start-up and another from a destructor function, which runs as
//! soon as the last destructor has. Whichever of the two comes later makes the check.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::backtrace::{self, Suspended};
use crate::base::modules;
use crate::base::settings::{self, Layout, Listing};
use crate::diagnosis::{journal, report};
use crate::sys::{output, process};
use crate::tools::collector;
use crate::tools::scan::{self, Resumption};

static HANDLERS_TO_RUN: AtomicU8 = AtomicU8::new(0);

pub fn arm() {
    HANDLERS_TO_RUN.store(2, Relaxed);
    process::at_exit(arrive);
}

pub extern "C" fn after_destructors() {
    if HANDLERS_TO_RUN.load(Relaxed) > 0 {
        process::at_exit(arrive);
    }
}

extern "C" fn arrive() {
    if HANDLERS_TO_RUN.fetch_sub(1, Relaxed) == 1 {
        let is_wanted = settings::get().checks_leaks_at_exit;
        if !scan::is_possible() {
            if is_wanted {
                admit_no_check();
            }
            return;
        }
        report::wait_for_others();
        collector::finish();
        if is_wanted {
            super::check_finally(caller_of_exit, Resumption::BeforeExit);
        } else {
            journal::settle_leak_check();
        }
    }
}

/// Call in a child that was made without `fork`'s handlers. It may have inherited locks that no
/// thread will release, so this takes none.
fn admit_no_check() {
    // The child did not count itself when it was made.
    journal::expect_leak_check();
    let settings = settings::get();
    if settings.layout != Layout::Original && settings.leaks != Some(Listing::Off) {
        output::write_to_stderr(
            b"WARNING: CoreTrace: no leak check was made: this child was not made by the C library's fork\n",
        );
    }
}

/// The frames of `exit` and of the C library lie where `main`'s did, and their gaps keep its pointers.
fn caller_of_exit() -> Suspended {
    let library = modules::shared_c_library();
    backtrace::suspended_at(|calls| match library {
        Some(library) => {
            let is_library = |call: &backtrace::Call| library.contains(&call.return_address);
            let first = calls.iter().position(is_library)?;
            Some(first + calls[first..].iter().take_while(|call| is_library(call)).count())
        }
        None => Some(calls.iter().position(|call| call.function == process::exit_function())? + 1),
    })
}
