//! What checked code's calls of `_exit` and `exec` mean for `coretrace run`.
//!
//! The program has asked that nothing more be done, so we print nothing and leave its status alone.
//! Where we make no check, one stays due, and the command warns of it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::search::{find, has_nothing_to_lose};
use super::{HAS_REPORTED, listing, report};
use crate::base::settings::{self, Listing};
use crate::base::{backtrace, lock};
use crate::diagnosis::journal;
use crate::sys::cpu::{Caller, stack_pointer};
use crate::tools::scan::{self, Resumption};

static WAS_DUE_BEFORE_EXEC: AtomicBool = AtomicBool::new(false);

/// A fork that ends so has no reason to release anything first, and is not checked.
pub fn before_exit(caller: Caller) {
    if !journal::is_open() || !scan::is_possible() || lock::any_held() {
        return;
    }
    let is_settled = match listing() {
        Listing::Off => true,
        _ if !settings::get().checks_leaks_at_exit => true,
        // A handler's or a fiber's stack may be too small for a scan.
        _ if !backtrace::is_on_own_stack(stack_pointer()) => false,
        _ if scan::is_in_fork() => scan::in_turn(|_| Ok(has_nothing_to_lose())) == Ok(true),
        _ => !HAS_REPORTED.swap(true, Relaxed) && record_lost(backtrace::suspended_caller(caller)),
    };
    if is_settled {
        journal::settle_leak_check();
    }
}

/// Puts the lost blocks in the journal. It has its own frame below `caller`, so that the addresses
/// which it handles are no roots.
#[inline(never)]
fn record_lost(caller: backtrace::Suspended) -> bool {
    let Ok(tally) = find(Listing::Lost, caller, Resumption::BeforeExit) else { return false };
    report::record(&tally);
    true
}

/// A fork that calls `exec` was made for that alone.
pub fn before_exec() {
    scan::hold_off_for_exec();
    if scan::is_possible() && scan::is_in_fork() {
        WAS_DUE_BEFORE_EXEC.store(journal::settle_leak_check(), Relaxed);
    }
}

pub fn after_failed_exec() {
    if scan::is_possible() && WAS_DUE_BEFORE_EXEC.swap(false, Relaxed) {
        journal::expect_leak_check();
    }
    scan::exec_failed();
}
