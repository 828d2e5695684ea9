//! Decides which waits for a lock that is already held can never end.

use std::collections::{BTreeMap, BTreeSet};

use super::event::{Body, Event, Initialization, Mutex, MutexKind, Number, Point};
use super::model::{Doubt, Hop, Repeat};
use super::path::{Path, Root};
use super::simulate::Relock;
use super::summaries::Summaries;
use super::targets::Targets;
use crate::flow::{self, Analysis};
use crate::tree::SymbolId;

pub(super) fn confirm<'a>(
    relocks: Vec<Relock>,
    bodies: &'a [Body],
    targets: &Targets<'a>,
    summaries: &Summaries,
) -> Vec<Repeat> {
    if relocks.is_empty() {
        return Vec::new();
    }
    let is_plain = plain_mutexes(bodies, targets);
    let may_be_recursive = is_plain.values().any(|is_plain| !is_plain);
    let confirm = |Relock { mut repeat, mutexes }: Relock| {
        let body = &bodies[repeat.at.body];
        let [held, wanted] = mutexes.map(|mutex| innermost(mutex, body, targets, summaries));
        let (held, wanted) = held.zip(wanted)?;
        // A mutex class may be made of several mutexes.
        if held.field.zip(wanted.field).is_some_and(|(one, other)| one != other) {
            return None;
        }
        if ![held, wanted].iter().any(|mutex| mutex.kind == MutexKind::Plain) {
            let names = [repeat.lock.declaration(), wanted.field].into_iter().flatten();
            match names.filter_map(|name| is_plain.get(&Some(name))).next() {
                _ if wanted.kind != MutexKind::AsInitialized => return None,
                Some(true) => {}
                None if !may_be_recursive => repeat.doubt = Some(Doubt::NotRecursive),
                Some(false) | None => return None,
            }
        }
        let detours = repeat.route.hops().skip(1).map(|hop| detour(&bodies[hop.at.body], hop));
        let detours = Vec::from_iter(detours.flatten());
        // Each condition on the way may be the one that keeps a holder of the lock from going on.
        if detours.iter().filter(|&&it| it == Detour::Usual).count() > 1 {
            return None;
        }
        repeat.doubt = repeat.doubt.or(detours.first().map(|_| Doubt::CalleeLocks));
        Some(repeat)
    };
    relocks.into_iter().filter_map(confirm).collect()
}

/// The mutex behind the `lock` methods of the project's own classes.
fn innermost<'a>(
    mut mutex: Mutex,
    caller: &'a Body,
    targets: &Targets<'a>,
    summaries: &Summaries,
) -> Option<Mutex> {
    let mut seen = BTreeSet::new();
    while let MutexKind::AsMethod(method) = mutex.kind {
        let body = *targets.resolve(caller, method).first().filter(|_| seen.insert(method))?;
        let effect = summaries.general(body).effects.get(&Path::new(Root::This))?;
        mutex = effect.mutex.filter(|_| effect.ways(None).only_hold())?;
    }
    Some(mutex)
}

/// For each variable and field, whether all that initializes it makes a mutex that is not recursive.
fn plain_mutexes<'a>(
    bodies: &'a [Body],
    targets: &Targets<'a>,
) -> BTreeMap<Option<SymbolId>, bool> {
    let mut all =
        Vec::from_iter(bodies.iter().map(|it| BTreeSet::from_iter(it.initializations.clone())));
    // A function that initializes its parameter does so for each of its callers.
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for (caller, body) in bodies.iter().enumerate() {
            for call in body.calls() {
                let callees = targets.resolve(body, call.callee);
                let open = callees.iter().flat_map(|&callee| &all[callee]);
                let open =
                    open.filter(|it| it.lock.is_parametric() && it.lock.declaration().is_none());
                let translate =
                    |it: &Initialization| Initialization { lock: call.translate(&it.lock), ..*it };
                for initialization in Vec::from_iter(open.map(translate)) {
                    has_grown |= all[caller].insert(initialization);
                }
            }
        }
    }
    let mut is_plain = BTreeMap::new();
    for initialization in all.iter().flatten() {
        for name in [initialization.lock.declaration(), initialization.field] {
            *is_plain.entry(name).or_insert(true) &= initialization.is_plain;
        }
    }
    is_plain
}

/// How a function can return without the step that a route takes in it.
#[derive(Clone, Copy, PartialEq)]
enum Detour {
    /// Only by returning early.
    Early,
    Usual,
}

fn detour(body: &Body, hop: &Hop) -> Option<Detour> {
    let mut search = Avoidance { number: hop.number, avoiding: None, passing: None };
    flow::run_given(&body.graph, &mut search, &hop.given);
    let avoiding = search.avoiding?;
    Some(if Some(avoiding) < search.passing { Detour::Early } else { Detour::Usual })
}

/// Finds the last return that is reached without an operation, and the last that is reached by it.
struct Avoidance {
    number: Number,
    avoiding: Option<Point>,
    passing: Option<Point>,
}

impl Analysis for Avoidance {
    type Event = Event;
    type State = bool;

    fn apply(&mut self, event: &Event, has_passed: &mut bool, _: &mut flow::Path) {
        *has_passed |= event.operation() == Some(self.number);
        if let Event::Exit { at, is_throw: false } = *event {
            let last = if *has_passed { &mut self.passing } else { &mut self.avoiding };
            *last = (*last).max(Some(at));
        }
    }
}
