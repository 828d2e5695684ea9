//! The sites of recorded traces, for messages that may come by the thousand.

use std::collections::BTreeMap;

use super::{REPORTER, STACK_SIZE};
use crate::cpu::{self, with_thread};
use crate::lock::{self, Lock};
use crate::os::process;
use crate::trace::TraceId;

/// Taken only under the reporter's lock, and so never held at a fork.
static KNOWN: Lock<BTreeMap<TraceId, String>> = Lock::new(BTreeMap::new());

/// `file:line:column` of the trace's innermost frame in the user's code.
pub fn site_of(trace: TraceId) -> String {
    with_thread(|thread| {
        if lock::any_held() || thread.is_reporting.replace(true) {
            return "<unknown>".to_owned();
        }
        let site = process::keeping_errno(|| {
            REPORTER.with(|reporter| {
                let look_up = || {
                    let (mut site, mut stack) = (String::new(), Vec::with_capacity(STACK_SIZE));
                    cpu::run_on_stack(stack.spare_capacity_mut(), &mut || {
                        site = reporter.symbolizer.stack(trace.frames(), Some(trace)).site();
                    });
                    site
                };
                KNOWN.with(|known| known.entry(trace).or_insert_with(look_up).clone())
            })
        });
        thread.is_reporting.set(false);
        site
    })
}
