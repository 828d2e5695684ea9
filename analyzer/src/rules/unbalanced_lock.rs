use std::collections::{BTreeMap, BTreeSet};

use coretrace_findings::{RuleInfo, Severity};

use super::{Audience, Check, Finding, Rule};
use crate::locks::{Ending, Leak, Model, Role, Spot, vocabulary};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "unbalanced-lock",
        severity: Severity::Error,
        cwe: Some(667),
        summary: "A path leaves the function without unlocking a mutex that it locked",
        explanation: "\
On some path from this call, the function returns, throws or comes round to the call again while it
still holds the mutex. The next thread that wants it waits for ever.

    mutex.lock();                      // reported
    if (queue.empty()) return;
    mutex.unlock();

Use `std::lock_guard` or `std::unique_lock`; in C, unlock on every path.

It knows `lock`, `try_lock` and their shared forms, the pthread and C11 functions, and your own
wrappers around them, in any file. An exception from a call counts only if the function catches it.

Not reported: a wrapper whose job is to return holding the lock. That is a constructor, a function
with an `acquire_capability` attribute, or one that holds the lock at its last return, if its name
says so (`lock`, `acquire`, `enter`, `begin`) or another function releases that lock for it.",
    },
    check: Check::Locks(check),
};

fn check(model: &Model, _: &Audience) -> Vec<Finding> {
    let mut by_call = BTreeMap::<Spot, Vec<&Leak>>::new();
    model.leaks.iter().for_each(|leak| by_call.entry(leak.locked_at).or_default().push(leak));
    for leaks in by_call.values_mut() {
        if is_wrapper(model, leaks) {
            leaks.retain(|leak| leak.ending == Ending::LockedAgain);
        }
    }
    by_call.retain(|_, leaks| !leaks.is_empty());
    // The callers of a function that forgets to unlock are not to blame.
    let guilty: BTreeSet<usize> = by_call.keys().map(|call| call.body).collect();
    let own = by_call
        .into_values()
        .filter(|leaks| leaks[0].through.is_none_or(|callee| !guilty.contains(&callee)));
    own.map(|leaks| finding(model, &leaks)).collect()
}

fn is_wrapper(model: &Model, leaks: &[&Leak]) -> bool {
    let body = model.body(leaks[0].locked_at);
    let name = body.symbol.short_name();
    let is_named_so = vocabulary::suggests_locking(name);
    let has_partner = model.released_for_others.contains(&leaks[0].lock.declaration());
    let keeps_it_in_the_end = leaks.iter().any(|leak| leak.is_main_path);
    let signs = [is_named_so, has_partner, keeps_it_in_the_end].into_iter().filter(|&sign| sign);
    let caller_can_tell = leaks[0].is_certain || body.has_result;
    matches!(body.role, Role::Constructor | Role::DeclaredToLock)
        || vocabulary::suggests_an_attempt(name)
        || caller_can_tell && signs.count() >= 2
}

fn finding(model: &Model, leaks: &[&Leak]) -> Finding {
    let call = leaks[0].locked_at;
    let lock = leaks[0].lock.node().map_or("the mutex".into(), |node| format!("'{node}'"));
    let message = format!("{lock} is locked here, but not unlocked on every path");
    let mut finding = Finding::new(model.location(call), &model.body(call).symbol.name, message);
    let endings: BTreeSet<_> = leaks.iter().map(|leak| (leak.ends_at, leak.ending)).collect();
    for (spot, ending) in endings {
        finding = finding.with_note(
            model.location(spot),
            match ending {
                Ending::Return => "it is still held when the function returns here",
                Ending::Throw => "it is still held when this exception leaves the function",
                Ending::LockedAgain => "it is still held when the loop comes round to this call",
            },
        );
    }
    finding
}
