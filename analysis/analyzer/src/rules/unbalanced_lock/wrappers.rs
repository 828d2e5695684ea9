//! Tells the functions whose job is to return holding a lock from those that forget to unlock.

use std::collections::BTreeSet;

use crate::locks::{Ending, Leak, Model, Role, Spot, Through, vocabulary};

/// The leaks of one lock call.
pub type Leaks<'a> = Vec<&'a Leak>;

/// The lock calls that are meant to outlast their function.
pub fn wrappers(model: &Model, calls: &[Leaks]) -> BTreeSet<Spot> {
    let (mut wrappers, mut others): (Vec<&Leaks>, Vec<&Leaks>) =
        calls.iter().partition(|leaks| shows_intent(model, leaks));
    others.retain(|leaks| could_be_wrapper(model, leaks));
    // A function that only unlocks needs a counterpart.
    let served: BTreeSet<_> = wrappers.iter().map(|leaks| leaks[0].lock.declaration()).collect();
    wrappers.extend(others.extract_if(.., |leaks| {
        leaks[0].is_certain
            && leaks[0].unlocks_another.is_none()
            && has_partner(model, leaks[0])
            && !served.contains(&leaks[0].lock.declaration())
    }));
    // A function through which a wrapper takes its lock is a wrapper too.
    let mut next = 0;
    while let Some(inner) = wrappers.get(next).map(|leaks| leaks[0].through.map(|it| it.body)) {
        wrappers.extend(others.extract_if(.., |leaks| Some(leaks[0].locked_at.body) == inner));
        next += 1;
    }
    wrappers.into_iter().map(|leaks| leaks[0].locked_at).collect()
}

/// Some function releases the lock for its caller.
pub fn has_partner(model: &Model, leak: &Leak) -> bool {
    model.released_for_callers.contains(&leak.lock.declaration())
}

/// It holds the lock in the end, and its callers can tell when it does not.
fn could_be_wrapper(model: &Model, leaks: &Leaks) -> bool {
    let (first, has_result) = (leaks[0], model.body(leaks[0].locked_at).has_result);
    let never_unlocks = !first.is_released_elsewhere;
    leaks.iter().any(|leak| leak.is_main_path)
        && (first.is_certain || has_result || never_unlocks && first.is_only_exit)
        || never_unlocks && has_result && leaks.iter().all(|leak| leak.is_told_by_result)
}

fn shows_intent(model: &Model, leaks: &Leaks) -> bool {
    let leak = leaks[0];
    let body = model.body(leak.locked_at);
    let (name, has_partner) = (body.symbol.short_name(), has_partner(model, leak));
    let hints = [vocabulary::suggests_locking(name), has_partner, leak.is_last_action];
    let is_meant =
        vocabulary::means_locking(name) || hints.into_iter().filter(|&hint| hint).count() >= 2;
    // Code that finds the lock in another way may be what releases it.
    let is_anonymous = leak.is_one_of_many && has_partner && leak.unlocks_another.is_none();
    matches!(body.role, Role::Constructor | Role::DeclaredToLock)
        || vocabulary::suggests_an_attempt(name)
        || [None, Some(false), Some(true)].into_iter().any(|it| is_relied_on(model, leak, it))
        || !leak.is_released_elsewhere && (leak.is_one_of_two_jobs || is_anonymous)
        || is_meant && could_be_wrapper(model, leaks)
}

fn as_callee(leak: &Leak, result: Option<bool>) -> Through {
    Through { body: leak.locked_at.body, declaration: leak.lock.declaration(), result }
}

fn is_relied_on(model: &Model, leak: &Leak, result: Option<bool>) -> bool {
    model.relied_on.contains(&as_callee(leak, result))
}

/// Whether a wrapper returns holding its lock while its result says that it does not. `leaks` are
/// all those of the same lock call.
pub fn misleads_callers(model: &Model, leak: &Leak, leaks: &Leaks) -> bool {
    let Some(value) = leak.result.constant().filter(|_| leak.ending == Ending::Return) else {
        return false;
    };
    let has_other_result = leaks.iter().any(|other| other.result != leak.result);
    let is_nonzero = value != 0;
    let is_unexpected = is_relied_on(model, leak, Some(!is_nonzero))
        && !is_relied_on(model, leak, Some(is_nonzero))
        && !is_relied_on(model, leak, None)
        && model.leaks.iter().any(|it| it.through == Some(as_callee(leak, Some(is_nonzero))));
    has_other_result && (leak.is_belied_by_result || is_unexpected)
}
