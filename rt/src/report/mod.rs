//! Turns a finding into a report, and then ends the program or lets it go on.

mod debug_info;
mod excerpt;
mod explanation;
mod finding;
pub mod log;
mod symbolizer;
mod text;

use std::collections::BTreeSet;

use coretrace_abi::kind::Kind;
use coretrace_abi::options::Switch;

pub use finding::{Action, Finding, Release};

use crate::cpu::{self, Caller, with_thread};
use crate::heap::State;
use crate::lock::{Lock, RawLock};
use crate::os::process::keeping_errno;
use crate::thread::Thread;
use crate::trace::{self, TraceId};
use crate::{modules, settings};
use symbolizer::{Stack, Symbolizer};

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
}

struct Reporter {
    symbolizer: Symbolizer,
    /// Spares a loop that keeps failing the cost of finding its site each time.
    seen_traces: BTreeSet<(Kind, TraceId)>,
    seen_sites: BTreeSet<(Kind, String)>,
}

static REPORTER: Lock<Reporter> = Lock::new(Reporter {
    symbolizer: Symbolizer::new(),
    seen_traces: BTreeSet::new(),
    seen_sites: BTreeSet::new(),
});

pub fn lock() -> &'static RawLock {
    REPORTER.raw()
}

#[cold]
#[inline(never)]
pub fn submit(finding: Finding, caller: Caller) {
    with_thread(|thread| {
        // A signal handler, or the program's own version of a libc function, failed in mid-report.
        if thread.is_reporting.replace(true) {
            return;
        }
        let is_new = keeping_errno(|| print_if_new(thread, finding, caller));
        thread.is_reporting.set(false);
        if is_new && !goes_on() {
            std::process::abort();
        }
    });
}

fn goes_on() -> bool {
    settings::get().no_abort.unwrap_or_else(|| modules::any_built_with(Switch::NoAbort))
}

fn print_if_new(thread: &Thread, finding: Finding, caller: Caller) -> bool {
    let trace = trace::record_to_depth(thread, caller, IDENTIFYING_DEPTH);
    if goes_on() && !REPORTER.with(|reporter| reporter.seen_traces.insert((finding.kind, trace))) {
        return false;
    }
    let frames = trace::capture(thread, caller);
    REPORTER.with(|reporter| {
        let mut is_new = false;
        let mut stack = Vec::with_capacity(STACK_SIZE);
        cpu::run_on_stack(stack.spare_capacity_mut(), &mut || {
            let report = reporter.symbolize(finding, &frames);
            is_new = reporter.seen_sites.insert((finding.kind, report.access.site())) || !goes_on();
            if is_new {
                log::report(|style| text::render(&report, style));
            }
        });
        is_new
    })
}

impl Reporter {
    fn symbolize(&mut self, finding: Finding, frames: &[usize]) -> Report {
        let access = self.symbolizer.stack(frames, None);
        let mut recorded = |trace: Option<TraceId>| {
            self.symbolizer.stack(trace.map_or(&[], TraceId::frames), trace)
        };
        let allocation = recorded(finding.block.map(|block| block.request.trace));
        let release = recorded(finding.block.and_then(|block| match block.state {
            State::Released(trace) => Some(trace),
            State::Live => None,
        }));
        Report { finding, access, allocation, release }
    }
}
