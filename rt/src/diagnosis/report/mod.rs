//! Turns a finding into a report, and then ends the program or lets it go on.

pub mod collected;
mod debug_file;
mod debug_info;
mod excerpt;

mod explanation;
mod finding;
pub mod journal;
mod last_words;
pub mod leaks;

mod suppressions;
mod symbolizer;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::kind::Kind;
use coretrace_abi::options::Switch;

use crate::base::backtrace::{self, TraceId};
use crate::base::features::Feature;
use crate::base::lock::{self, Lock, RawLock};
use crate::base::log::{self, Level};
use crate::base::{modules, settings};
use crate::diagnosis::tracing;
use crate::memory::heap::{Block, State};
use crate::memory::object::Storage;
use crate::sys::cpu::{self, Caller, with_thread};
use crate::sys::{process, thread};
use last_words::LastWords;
use symbolizer::{Stack, Symbolizer};

pub use debug_info::demangle;
pub use finding::{Action, Doubt, Finding, Release};
pub use suppressions::matches_function;

/// Reading debug information recurses deeply, and the failing thread's own stack may be tiny.
const STACK_SIZE: usize = 4 << 20;

/// Enough frames to tell apart two calls in user code that fail inside the same system header.
const IDENTIFYING_DEPTH: usize = 16;

/// A finding with its stacks.
struct Report {
    finding: Finding,
    access: Stack,
    allocation: Stack,
    release: Stack,
    /// The depth and name of each, if the thread is traced.
    latest_calls: Vec<(u32, String)>,
}

/// What makes one finding a repeat of another. A warning must not hide a later error at its place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key<Place> {
    kind: Kind,
    is_doubtful: bool,
    place: Place,
}

struct Reporter {
    symbolizer: Symbolizer,
    /// Spares a loop that keeps failing the cost of finding its site each time.
    passed_over: BTreeSet<Key<TraceId>>,
    seen_sites: BTreeSet<Key<String>>,
    recorded_sites: BTreeMap<TraceId, String>,
    last_words: LastWords,
}

static REPORTER: Lock<Reporter> = Lock::new(Reporter {
    symbolizer: Symbolizer::new(),
    passed_over: BTreeSet::new(),
    seen_sites: BTreeSet::new(),
    recorded_sites: BTreeMap::new(),
    last_words: LastWords::NONE,
});

pub fn lock() -> &'static RawLock {
    REPORTER.raw()
}

/// Call once the settings are loaded.
pub fn start() {
    settings::get().suppressions.iter().for_each(|path| suppressions::load(path));
    journal::join();
}

static DEATH_CALLBACK: OnceLock<extern "C" fn()> = OnceLock::new();

pub extern "C" fn set_death_callback(callback: Option<extern "C" fn()>) {
    callback.into_iter().for_each(|callback| _ = DEATH_CALLBACK.set(callback));
}

#[cold]
#[inline(never)]
pub fn submit(finding: Finding, caller: Caller) {
    let is_certain = finding.doubt().is_none();
    if print(finding, caller) && is_certain && !goes_on() {
        before_dying();
        std::process::abort();
    }
}

/// For an error that the program cannot go on from. If this returns, the caller ends the program.
pub fn submit_fatal(finding: Finding, caller: Caller) {
    if print(finding, caller) {
        before_dying();
    }
}

fn before_dying() {
    static CALLED: AtomicBool = AtomicBool::new(false);
    DEATH_CALLBACK.get().filter(|_| !CALLED.swap(true, Relaxed)).inspect(|callback| callback());
    if let Some(status) = settings::get().exit_status {
        process::exit_now(status.into());
    }
}

/// With a journal the error is sure to be heard of, so the exit status can stay the program's own.
fn goes_on() -> bool {
    let by_default = || journal::is_open() || modules::any_built_with(Switch::NoAbort);
    settings::get().no_abort.unwrap_or_else(by_default)
}

fn is_switched_off(finding: &Finding) -> bool {
    match finding.action {
        Action::Fault { .. } => false,
        Action::Release(_) => !Feature::Alloc.is_wanted(),
        Action::Access { .. } | Action::Copy { .. } => {
            let is_heap = matches!(finding.kind, Kind::HeapBufferOverflow | Kind::HeapUseAfterFree);
            !Feature::Bounds.is_wanted() || is_heap && !Feature::Alloc.is_wanted()
        }
    }
}

/// Says whether the finding was shown: not if it is switched off, suppressed or a repeat.
fn print(finding: Finding, caller: Caller) -> bool {
    let place = with_thread(|thread| backtrace::record_to_depth(thread, caller, IDENTIFYING_DEPTH));
    let key = Key { kind: finding.kind, is_doubtful: finding.doubt().is_some(), place };
    if is_switched_off(&finding) || lock::any_held() {
        return false;
    }
    loop {
        if after_others(|reporter| reporter.passed_over.contains(&key)) {
            return false;
        }
        let (goes_on, latest_calls) = (goes_on() || key.is_doubtful, tracing::calls::latest());
        let show = |reporter: &mut Reporter, frames: &[usize]| {
            reporter.last_words.time_to_wait().is_none().then(|| {
                let report = reporter.symbolize(finding.clone(), frames, latest_calls);
                reporter.show(&report, key, goes_on)
            })
        };
        match journal::pending(|| with_reporter(Some(caller), show)) {
            // Another thread's fatal report has come first after all.
            Some(None) => {}
            is_shown => return is_shown.flatten().unwrap_or(false),
        }
    }
}

/// Runs `body` once no other thread is making a report, or ending the process for one.
fn after_others<R>(body: impl Fn(&Reporter) -> R) -> R {
    loop {
        match REPORTER.with(|r| r.last_words.time_to_wait().map_or_else(|| Ok(body(r)), Err)) {
            Ok(result) => return result,
            Err(time) => thread::sleep(time),
        }
    }
}

/// Call at exit, which would otherwise cut another thread's report short and hide its status.
pub fn wait_for_others() {
    if !lock::any_held() {
        after_others(|_| ());
    }
}

/// Runs `body` on a stack of its own, unless this thread is already there: a signal handler, or the
/// program's own version of a libc function, can fail in mid-report. It gets the caller's frames.
fn with_reporter<R>(
    caller: Option<Caller>,
    body: impl FnOnce(&mut Reporter, &[usize]) -> R,
) -> Option<R> {
    with_thread(|thread| {
        if thread.is_reporting.replace(true) {
            return None;
        }
        let (mut body, mut result) = (Some(body), None);
        process::keeping_errno(|| {
            let frames = caller.map_or(Vec::new(), |caller| backtrace::capture(thread, caller));
            REPORTER.with(|reporter| {
                let mut stack = Vec::with_capacity(STACK_SIZE);
                cpu::run_on_stack(stack.spare_capacity_mut(), &mut || {
                    // Reading a file would otherwise act on a pending `pthread_cancel`.
                    thread::without_cancellation(|| {
                        result = body.take().map(|body| body(reporter, &frames))
                    });
                });
            });
        });
        thread.is_reporting.set(false);
        result
    })
}

fn with_symbolizer<R>(body: impl FnOnce(&mut Symbolizer) -> R) -> Option<R> {
    with_reporter(None, |reporter, _| body(&mut reporter.symbolizer))
}

/// `file:line:column` of the trace's innermost frame in the user's code. Messages that need one may
/// come by the thousand, so the answers are kept.
pub fn site_of(trace: TraceId) -> String {
    let look_up =
        |symbolizer: &mut Symbolizer| symbolizer.stack(trace.frames(), Some(trace)).site();
    let known = REPORTER.with(|reporter| reporter.recorded_sites.get(&trace).cloned());
    known.unwrap_or_else(|| {
        let site = with_symbolizer(look_up).unwrap_or_default();
        REPORTER.with(|reporter| reporter.recorded_sites.insert(trace, site.clone()));
        site
    })
}

/// The same for one return address of the trace, and whether that is in the user's code.
pub fn site_at(return_address: usize, trace: TraceId) -> Option<(String, bool)> {
    let stack = with_symbolizer(|symbolizer| symbolizer.stack(&[return_address], Some(trace)))?;
    stack.site_frame().map(|frame| (frame.place(), frame.is_user_code))
}

/// On the reporter's stack, since this recurses deeply.
pub fn demangled(symbol: &str) -> Option<String> {
    match symbol.starts_with("_Z") {
        true => on_own_stack(|| debug_info::demangle(symbol)),
        false => Some(symbol.to_owned()),
    }
}

/// The mangled name of the function at `address`.
pub fn symbol_at(address: usize) -> Option<String> {
    with_symbolizer(|symbolizer| symbolizer.symbol_at(address))?
}

/// For a message that needs a deep stack to make, as demangling does. Such messages take turns.
pub fn on_own_stack<R>(body: impl FnOnce() -> R) -> Option<R> {
    with_reporter(None, |_, _| body())
}

pub extern "C" fn print_stack(caller: Caller) {
    with_reporter(Some(caller), |reporter, frames| {
        let stack = reporter.symbolizer.stack(frames, None);
        log::write(Level::Info, |style| {
            format!("ct: stack\n{}\n", text::frames(&stack, style).join("\n"))
        });
    });
}

pub extern "C" fn describe_address(address: usize) {
    log::write(Level::Info, |_| format!("ct: {}\n", explanation::of_address(address)));
}

impl Reporter {
    fn show(&mut self, report: &Report, key: Key<TraceId>, goes_on: bool) -> bool {
        let is_suppressed = suppressions::cover(key.kind, &report.access);
        let site =
            Key { kind: key.kind, is_doubtful: key.is_doubtful, place: report.access.site() };
        let is_new = !is_suppressed && self.seen_sites.insert(site);
        if is_suppressed || goes_on {
            self.passed_over.insert(key);
        }
        let is_shown = is_new || !is_suppressed && !goes_on;
        let is_fatal = !goes_on || matches!(report.finding.action, Action::Fault { .. });
        // First, since the write can block until the process is killed.
        if !is_suppressed {
            journal::note_error(report, is_fatal);
        }
        if is_shown {
            let level = if key.is_doubtful { Level::Warning } else { Level::Error };
            log::write(level, |style| text::render(report, style));
        }
        if is_shown && is_fatal {
            self.last_words = LastWords::just_spoken();
        }
        is_shown
    }

    fn symbolize(
        &mut self,
        finding: Finding,
        frames: &[usize],
        latest_calls: Vec<(u32, String)>,
    ) -> Report {
        let (made, released) = match finding.object.as_ref().map(|object| &object.storage) {
            Some(Storage::Heap(Block { request, state: State::Released(at), .. })) => {
                (request.trace, *at)
            }
            Some(Storage::Heap(block)) => (block.request.trace, TraceId::EMPTY),
            Some(Storage::Mapping(trace)) => (*trace, TraceId::EMPTY),
            _ => (TraceId::EMPTY, TraceId::EMPTY),
        };
        let [allocation, release] =
            [made, released].map(|at| self.symbolizer.stack(at.frames(), Some(at)));
        Report {
            finding,
            access: self.symbolizer.stack(frames, None),
            allocation,
            release,
            latest_calls,
        }
    }
}
