//! Turns a finding into a report, and then ends the program or lets it go on.

mod callbacks;
mod contents;
mod ending;
mod event;
mod excerpt;
mod explanation;
mod fatal_latch;
mod on_request;
mod printout;
mod refusal;
mod sanitizer_text;
mod summary;
mod text;

use std::collections::BTreeSet;

use coretrace_abi::kind::Kind;
use coretrace_abi::options::Switch;

use crate::base::depot::BacktraceId;
use crate::base::features::Feature;
use crate::base::lock::{self, Lock, RawLock};
use crate::base::{backtrace, modules, settings};
use crate::diagnosis::finding::{Action, Finding, Refusal};
use crate::diagnosis::{journal, suppressions, symbols, tracing};
use crate::sys::cpu::{self, Caller};
use crate::sys::errno::keeping_errno;
use crate::sys::thread;
use contents::{Registers, Report};
use fatal_latch::FatalLatch;
use printout::Printout;

pub use callbacks::{current_error, set_report_callback};
pub use ending::{end, set_death_callback};
pub use on_request::{describe_address, print_backtrace};
pub use summary::write_summary;

/// This many frames tell apart two calls in user code that fail inside the same system header.
const IDENTIFYING_DEPTH: usize = 16;

/// What makes one finding a repeat of another. A warning must not hide a later error at its place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key<Place> {
    kind: Kind,
    is_doubtful: bool,
    /// The address of a global that is defined twice. All those of an image are found at one place.
    definition: Option<usize>,
    place: Place,
}

/// What has been reported so far.
struct History {
    /// These spare a loop that keeps failing the cost of finding its site each time.
    passed_over: BTreeSet<Key<BacktraceId>>,
    seen_sites: BTreeSet<Key<String>>,
    fatal_latch: FatalLatch,
}

/// It is taken only in the symbolizer's turn.
static HISTORY: Lock<History> = Lock::new(History {
    passed_over: BTreeSet::new(),
    seen_sites: BTreeSet::new(),
    fatal_latch: FatalLatch::OPEN,
});

pub fn lock() -> &'static RawLock {
    HISTORY.raw()
}

/// Reports a finding, and ends the program if that is what an error does in this run.
#[cold]
#[inline(never)]
pub fn submit(finding: Finding, caller: Caller) {
    let is_certain = finding.doubt().is_none();
    let registers = Registers { caller, stack_pointer: cpu::stack_pointer() };
    if print(&finding, registers) && is_certain && !goes_on(&finding) {
        end(settings::get().error_ending);
        std::process::abort();
    }
}

/// Reports an error that the program cannot go on from. If this returns, the caller ends the program.
pub fn submit_fatal(finding: Finding, caller: Caller, stack_pointer: usize) {
    if print(&finding, Registers { caller, stack_pointer }) {
        end(settings::get().error_ending);
    }
}

/// Whether the program continues after an error. With a journal the error is sure to be heard of, so
/// the exit status can stay the program's own.
fn goes_on(finding: &Finding) -> bool {
    let settings = settings::get();
    // Under AddressSanitizer, only the checks that are compiled into a program need a flag to return.
    let is_in_call = finding.library_function.is_some()
        || matches!(
            finding.action,
            Action::Release(_) | Action::Copy { .. } | Action::Definition { .. }
        );
    let can_recover = !settings.halts_on_error && !matches!(finding.action, Action::Call(_));
    let recovers = || can_recover && (is_in_call || modules::any_built_with(Switch::Recover));
    let by_default =
        || journal::is_open() || modules::any_built_with(Switch::NoAbort) || recovers();
    settings.no_abort.unwrap_or_else(by_default)
}

fn is_switched_off(finding: &Finding) -> bool {
    match finding.action {
        Action::Fault { .. } => false,
        Action::Call(Refusal::BoundsOutOfOrder) | Action::Use(_) => !Feature::Bounds.is_wanted(),
        Action::Release(_) | Action::Call(_) => !Feature::Alloc.is_wanted(),
        Action::Access { .. } | Action::Copy { .. } | Action::Definition { .. } => {
            let is_heap = matches!(finding.kind, Kind::HeapBufferOverflow | Kind::HeapUseAfterFree);
            !Feature::Bounds.is_wanted() || is_heap && !Feature::Alloc.is_wanted()
        }
    }
}

/// How one attempt to print a report ended.
enum Outcome {
    Shown,
    /// It is yet to be written, with no lock held, as that runs callbacks of the program's.
    Ready(Box<Printout>),
    /// It was suppressed or a repeat, or this thread was in the midst of another report.
    Hidden,
    /// Another thread made a fatal report first, so this one must wait and try again.
    Overtaken,
}

/// Says whether the finding was shown. It is not if it is switched off, suppressed or a repeat.
fn print(finding: &Finding, registers: Registers) -> bool {
    let place = match finding.library_function {
        Some(_) => backtrace::record_library_call(registers.caller, IDENTIFYING_DEPTH),
        None => backtrace::record_to_depth(registers.caller, IDENTIFYING_DEPTH),
    };
    if is_switched_off(finding) || lock::any_held() {
        return false;
    }
    let definition = matches!(finding.action, Action::Definition { .. }).then_some(finding.address);
    let key = Key { kind: finding.kind, is_doubtful: finding.doubt().is_some(), definition, place };
    loop {
        if after_other_reports(|history| history.passed_over.contains(&key)) {
            return false;
        }
        match journal::pending(|| try_to_print(finding, key, registers)) {
            Outcome::Shown => return true,
            Outcome::Ready(printout) => {
                keeping_errno(|| thread::without_cancellation(|| printout.deliver()));
                return true;
            }
            Outcome::Hidden => return false,
            Outcome::Overtaken => continue,
        }
    }
}

fn try_to_print(finding: &Finding, key: Key<BacktraceId>, registers: Registers) -> Outcome {
    let goes_on = goes_on(finding) || key.is_doubtful;
    let latest_calls = tracing::calls::latest();
    let outcome = symbols::with_live_backtrace(registers.caller, |symbolizer, return_addresses| {
        if HISTORY.with(|history| history.fatal_latch.time_to_wait().is_some()) {
            return Outcome::Overtaken;
        }
        let report = Report::new(finding, registers, return_addresses, &latest_calls, symbolizer);
        HISTORY.with(|history| history.show(&report, key, goes_on))
    });
    outcome.unwrap_or(Outcome::Hidden)
}

impl History {
    fn show(&mut self, report: &Report, key: Key<BacktraceId>, goes_on: bool) -> Outcome {
        let Key { kind, is_doubtful, definition, .. } = key;
        if suppressions::is_suppressed(report.finding, &report.access) {
            self.passed_over.insert(key);
            return Outcome::Hidden;
        }
        let is_new_site = self.seen_sites.insert(Key {
            kind,
            is_doubtful,
            definition,
            place: report.access.site(),
        });
        if goes_on {
            self.passed_over.insert(key);
        }
        let is_fatal = !goes_on || matches!(report.finding.action, Action::Fault { .. });
        // The journal comes first, since writing the log can block until the process is killed.
        journal::note_finding(|| event::of(report, is_fatal));
        if goes_on && !is_new_site {
            return Outcome::Hidden;
        }
        if is_doubtful {
            printout::warn(report);
            return Outcome::Shown;
        }
        let outcome = match Printout::of(report, is_fatal) {
            Some(printout) if callbacks::exist() => Outcome::Ready(Box::new(printout)),
            printout => {
                printout.into_iter().for_each(Printout::deliver);
                Outcome::Shown
            }
        };
        if is_fatal {
            self.fatal_latch.close();
        }
        outcome
    }
}

/// Runs `body` once no other thread is making a report, or ending the process for one.
fn after_other_reports<R>(body: impl Fn(&History) -> R) -> R {
    loop {
        let read = |history: &mut History| (history.fatal_latch.time_to_wait(), body(history));
        match symbols::while_idle(|| HISTORY.with(read)) {
            (Some(time_to_wait), _) => thread::sleep(time_to_wait),
            (None, result) => return result,
        }
    }
}

/// Call at exit, which would otherwise cut another thread's report short and hide its status.
pub fn wait_for_others() {
    if !lock::any_held() {
        after_other_reports(|_| ());
    }
}
