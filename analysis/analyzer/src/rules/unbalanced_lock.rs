use std::collections::{BTreeMap, BTreeSet};

use coretrace_findings::{RuleInfo, Severity};

use super::{Audience, Check, Finding, Rule};
use crate::locks::{Ending, Leak, Model, Path, Role, Spot, vocabulary};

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
with an `acquire_capability` attribute, or one that holds the lock at its last return and shows that
it means to: a caller releases the lock, or its name or its shortness makes it the counterpart of a
function that only unlocks.",
    },
    tool: crate::TOOL,
    check: Check::Locks(check),
};

/// The leaks of one lock call.
type Leaks<'a> = Vec<&'a Leak>;

fn check(model: &Model, _: &Audience) -> Vec<Finding> {
    let mut by_call = BTreeMap::<(Spot, &Path), Leaks>::new();
    for leak in &model.leaks {
        by_call.entry((leak.locked_at, &leak.lock)).or_default().push(leak);
    }
    let mut calls: Vec<Leaks> = by_call.into_values().collect();
    let wrappers = wrappers(model, &calls);
    for leaks in calls.iter_mut().filter(|leaks| wrappers.contains(&leaks[0].locked_at)) {
        leaks.retain(|leak| leak.ending == Ending::LockedAgain);
    }
    calls.retain(|leaks| !leaks.is_empty());
    // The callers of a function that forgets to unlock are not to blame.
    let guilty: BTreeSet<usize> = calls.iter().map(|leaks| leaks[0].locked_at.body).collect();
    calls.retain(|leaks| leaks[0].through.is_none_or(|callee| !guilty.contains(&callee)));
    calls.iter().map(|leaks| finding(model, leaks)).collect()
}

/// The lock calls that are meant to outlast their function.
fn wrappers(model: &Model, calls: &[Leaks]) -> BTreeSet<Spot> {
    let (mut wrappers, mut others): (Vec<&Leaks>, Vec<&Leaks>) =
        calls.iter().partition(|leaks| shows_intent(model, leaks));
    others.retain(|leaks| could_be_wrapper(model, leaks));
    // A function that only unlocks needs a counterpart.
    let served: BTreeSet<_> = wrappers.iter().map(|leaks| leaks[0].lock.declaration()).collect();
    wrappers.extend(others.extract_if(.., |leaks| {
        let lock = leaks[0].lock.declaration();
        leaks[0].is_certain && model.released_for_callers.contains(&lock) && !served.contains(&lock)
    }));
    // A function through which a wrapper takes its lock is a wrapper too.
    let mut next = 0;
    while let Some(inner) = wrappers.get(next).map(|leaks| leaks[0].through) {
        wrappers.extend(others.extract_if(.., |leaks| Some(leaks[0].locked_at.body) == inner));
        next += 1;
    }
    wrappers.into_iter().map(|leaks| leaks[0].locked_at).collect()
}

/// It holds the lock in the end, and its callers can tell when it does not.
fn could_be_wrapper(model: &Model, leaks: &Leaks) -> bool {
    leaks.iter().any(|leak| leak.is_main_path)
        && (leaks[0].is_certain || model.body(leaks[0].locked_at).has_result)
}

fn shows_intent(model: &Model, leaks: &Leaks) -> bool {
    let Leak { lock, locked_at, is_last_action, .. } = leaks[0];
    let body = model.body(*locked_at);
    let name = body.symbol.short_name();
    let has_partner = model.released_for_callers.contains(&lock.declaration());
    let hints = [vocabulary::suggests_locking(name), has_partner, *is_last_action];
    let is_meant = model.relied_on.contains(&locked_at.body)
        || vocabulary::means_locking(name)
        || hints.into_iter().filter(|&hint| hint).count() >= 2;
    matches!(body.role, Role::Constructor | Role::DeclaredToLock)
        || vocabulary::suggests_an_attempt(name)
        || is_meant && could_be_wrapper(model, leaks)
}

fn finding(model: &Model, leaks: &[&Leak]) -> Finding {
    let call = leaks[0].locked_at;
    let lock = leaks[0].lock.node().map_or("the mutex".into(), |node| format!("'{node}'"));
    let message = format!("{lock} is locked here, but not unlocked on every path");
    let mut finding = Finding::new(model.location(call), &model.body(call).symbol.name, message);
    if let Some(wrapper) = leaks[0].through.map(|body| model.start_of(body)) {
        let note = format!("'{}' returns holding it", model.body(wrapper).symbol.name);
        finding = finding.with_note(model.location(wrapper), note);
    }
    let paths = leaks
        .iter()
        .flat_map(|leak| leak.turns.iter().map(|&turn| (leak.ends_at, leak.ending, turn)));
    for (end, ending, turn) in BTreeSet::from_iter(paths) {
        let note = match ending {
            Ending::Return => "it is still held when the function returns here",
            Ending::Throw => "it is still held when this exception leaves the function",
            Ending::LockedAgain => "it is still held when the loop comes round to this call",
        };
        let turn = turn.map(|it| it.map(|at| model.location(at)));
        finding = finding.with_path(turn, model.location(end), note);
    }
    finding
}
