mod wrappers;

use std::collections::{BTreeMap, BTreeSet};

use coretrace_findings::{RuleInfo, Severity};

use super::{Audience, Check, Finding, Rule};
use crate::locks::{Doubt, Ending, Leak, Model, Path, Repeat, RepeatKind, Spot, vocabulary};
use wrappers::{Leaks, has_partner, misleads_callers, wrappers};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "unbalanced-lock",
        severity: Severity::Error,
        cwe: Some(667),
        summary: "A path leaves a mutex locked, or locks or unlocks it twice",
        explanation: "\
On some path from this call, the function returns, throws or comes round to the call again while it
still holds the mutex. The next thread that wants it waits for ever.

    mutex.lock();                      // reported
    if (queue.empty()) return;
    mutex.unlock();

Use `std::lock_guard` or `std::unique_lock`; in C, unlock on every path.

It also reports unlocking another mutex than the one that was locked, unlocking twice, and locking a
mutex that is certainly held and not recursive, whether in the same function or in a callee.

It knows `lock`, `try_lock` and their shared forms, the pthread and C11 functions, and your own
wrappers around them, in any file. A wrapper may lock as its argument says, or say by its result
that it did. An exception from a call counts only if the function catches it. A finding that rests on
a guess is a warning, with a note that says what was assumed.

Not reported: a function whose job is to return holding the lock. That is one whose callers release
it, a constructor, a function with an `acquire_capability` attribute, or one whose name or shortness
makes it the counterpart of a function that only unlocks.",
    },
    tool: crate::TOOL,
    check: Check::Locks(check),
};

fn check(model: &Model, _: &Audience) -> Vec<Finding> {
    let mut by_call = BTreeMap::<(Spot, &Path), Leaks>::new();
    // Locking in place of unlocking leaves the mutex held too, which is the same bug.
    let relocks =
        model.repeats.iter().filter(|it| it.kind == RepeatKind::Lock && it.doubt.is_none());
    let relocks = BTreeSet::from_iter(relocks.map(|it| (it.at, &it.lock)));
    for leak in model.leaks.iter().filter(|it| !relocks.contains(&(it.locked_at, &it.lock))) {
        by_call.entry((leak.locked_at, &leak.lock)).or_default().push(leak);
    }
    let calls: Vec<Leaks> = by_call.into_values().collect();
    let wrappers = wrappers(model, &calls);
    let judge = |leaks| judge(model, leaks, &wrappers);
    let mut calls = Vec::from_iter(calls.iter().map(judge).filter(|leaks| !leaks.is_empty()));
    // The callers of a function that forgets to unlock are not to blame.
    let guilty: BTreeSet<usize> = calls.iter().map(|leaks| leaks[0].0.locked_at.body).collect();
    for leaks in &mut calls {
        leaks.retain(|(leak, _)| leak.through.is_none_or(|callee| !guilty.contains(&callee.body)));
    }
    let leaks = calls.iter().filter(|leaks| !leaks.is_empty()).map(|it| leak_finding(model, it));
    let mut repeats = Vec::from_iter(&model.repeats);
    repeats.retain(|it| it.held_through.is_none_or(|callee| !guilty.contains(&callee)));
    repeats.sort_by_key(|it| (it.at, it.kind, &it.lock, it.doubt));
    repeats.dedup_by_key(|it| (it.at, it.kind, &it.lock));
    let limits = model.cut_short.iter().map(|&body| {
        let start = model.start_of(body);
        Finding::cut_short(model.location(start), &model.body(start).symbol.name)
    });
    leaks.chain(repeats.into_iter().map(|it| repeat_finding(model, it))).chain(limits).collect()
}

/// Those of one lock call's leaks that are bugs, each with what has to be assumed for that.
fn judge<'a>(
    model: &Model,
    leaks: &Leaks<'a>,
    wrappers: &BTreeSet<Spot>,
) -> Vec<(&'a Leak, Option<Doubt>)> {
    let is_wrapper = wrappers.contains(&leaks[0].locked_at);
    let judge = |&leak: &&'a Leak| {
        let may_be_deliberate = match leak.ending {
            Ending::LockedAgain | Ending::Rebound if leak.is_released_elsewhere => is_wrapper,
            Ending::LockedAgain if leak.through.is_none() => is_wrapper,
            _ if is_wrapper => misleads_callers(model, leak, leaks).then_some(true)?,
            _ => may_be_deliberate(model, leak),
        };
        Some((leak, leak.doubt.or(may_be_deliberate.then_some(Doubt::NotDeliberate))))
    };
    leaks.iter().filter_map(judge).collect()
}

/// Code that is not in sight, or is called through a pointer, could be meant to unlock.
fn may_be_deliberate(model: &Model, leak: &Leak) -> bool {
    let name = model.body(leak.locked_at).symbol.short_name();
    let is_hinted = has_partner(model, leak) || vocabulary::suggests_locking(name);
    match leak.is_released_elsewhere {
        true => {
            let has_callers = model.called.contains(&leak.locked_at.body);
            is_hinted && leak.is_main_path && leak.is_told_by_result && !has_callers
        }
        false => is_hinted || leak.is_last_action || leak.is_one_of_many || name == "main",
    }
}

fn name(lock: &Path) -> String {
    lock.node().map_or("the mutex".into(), |node| format!("'{node}'"))
}

fn leak_finding(model: &Model, leaks: &[(&Leak, Option<Doubt>)]) -> Finding {
    let &(plainest, doubt) =
        leaks.iter().min_by_key(|(leak, doubt)| (doubt, leak.ends_at)).expect("one");
    let call = plainest.locked_at;
    let message =
        format!("{} is locked here, but not unlocked on every path", name(&plainest.lock));
    let mut finding = Finding::new(model.location(call), &model.body(call).symbol.name, message);
    if let Some(wrapper) = plainest.through.map(|callee| model.start_of(callee.body)) {
        let note = format!("'{}' returns holding it", model.body(wrapper).symbol.name);
        finding = finding.with_note(model.location(wrapper), note);
    }
    for other in BTreeSet::from_iter(leaks.iter().filter_map(|(leak, _)| leak.unlocks_another)) {
        finding = finding.with_note(model.location(other), "this unlocks a different mutex");
    }
    let paths = leaks
        .iter()
        .flat_map(|(leak, _)| leak.turns.iter().map(|&turn| (leak.ends_at, leak.ending, turn)));
    for (end, ending, turn) in BTreeSet::from_iter(paths) {
        let turn = turn.map(|it| it.map(|at| model.location(at)));
        finding = finding.with_path(turn, model.location(end), describe(ending));
    }
    let finding = finding.with_trace(&plainest.trace);
    let finding = finding.with_step(model.location(plainest.ends_at), describe(plainest.ending));
    assuming(finding, doubt, model, call)
}

fn describe(ending: Ending) -> &'static str {
    match ending {
        Ending::Return => "it is still held when the function returns here",
        Ending::Throw => "it is still held when this exception leaves the function",
        Ending::LockedAgain => "it is still held when the loop comes round to this call",
        Ending::Rebound => "it is still held when this comes to stand for another",
    }
}

fn repeat_finding(model: &Model, repeat: &Repeat) -> Finding {
    let (what, earlier, last) = match repeat.kind {
        RepeatKind::Lock => {
            ("is locked again while it is held", "it was locked here", "it is locked again")
        }
        RepeatKind::Unlock => ("is unlocked twice", "it was unlocked here", "it is unlocked again"),
        RepeatKind::UnlockByGuard => (
            "is unlocked here, and again by its guard",
            "",
            "the guard does not know of this unlock",
        ),
        RepeatKind::UnlockByCaller => (
            "is not locked again for the caller on this path",
            "it was unlocked here, and other paths take it back",
            "the function returns without it",
        ),
    };
    let (at, end) = (repeat.at, model.end_of(&repeat.route));
    let message = format!("{} {what}", name(&repeat.lock));
    let mut finding = Finding::new(model.location(at), &model.body(at).symbol.name, message);
    if !earlier.is_empty() {
        finding = finding.with_note(model.location(repeat.earlier), earlier);
    }
    if end != at {
        let note = format!("the call locks it here, in '{}'", model.body(end).symbol.name);
        finding = finding.with_note(model.location(end), note);
    }
    assuming(finding.with_steps(model.steps(&repeat.route, last)), repeat.doubt, model, at)
}

fn assuming(finding: Finding, doubt: Option<Doubt>, model: &Model, at: Spot) -> Finding {
    let assumption = match doubt {
        None => return finding,
        Some(Doubt::PathIsFeasible) => "the conditions on this path can all hold together",
        Some(Doubt::CalleeLocks) => "the callee takes the path on which it locks",
        Some(Doubt::ObjectsDiffer) => "the two names do not lead to one mutex",
        Some(Doubt::ObjectIsSame) => "both places reach the same mutex",
        Some(Doubt::NotRecursive) => "the mutex is not recursive",
        Some(Doubt::NotDeliberate) => "no other code is meant to make up for it",
    };
    finding.with_note(model.location(at), format!("this assumes that {assumption}")).into_warning()
}
