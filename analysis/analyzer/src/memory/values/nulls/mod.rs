//! Null pointers, and the places that use them.

mod events;
mod habits;
mod pointer;
mod results;
mod tracker;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::search::{Events, Fault, key};
use super::syntax::{self, describe};
use crate::flow::Trace;
use crate::memory::Context;
use crate::tree::{Function, Site};
use events::{Event, Origin};
use pointer::Pointer;
use tracker::{Follower, State};

pub use events::Use;
pub use habits::Habits;

/// What callers need to know of a function's pointers.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Nulls {
    /// The parameters that it always dereferences.
    needed: Vec<usize>,
    /// When it returns null, if it can.
    failure: Option<results::Failure>,
}

pub struct Dereference<'a> {
    pub name: String,
    pub site: Site,
    pub how: Use<'a>,
    pub reason: Reason,
    pub reason_site: Site,
    /// The pointer is null on every path to the use.
    pub is_sure: bool,
    pub trace: Trace,
}

pub enum Reason {
    Assigned,
    Tested,
    /// The pointer is tested only after its use.
    TestedLater,
    /// The function or operator of this name can give null.
    Result(String),
}

pub fn summarize(context: &Context, function: &Function) -> Nulls {
    let is_pointer = |ty| pointer::is_pointer(ty);
    let has_pointers = is_pointer(&function.declaration.result)
        || function.parameters.iter().any(|parameter| parameter.ty.is_pointer());
    if !has_pointers || syntax::has_hidden_paths(function) {
        return Nulls::default();
    }
    let events = events::of(context, function);
    let failure = is_pointer(&function.declaration.result)
        .then(|| results::failure(context, function, &events))
        .flatten();
    Nulls { needed: needed(function, &events), failure }
}

/// The parameters whose first event is a use that every call comes to.
fn needed(function: &Function, events: &Events<Event>) -> Vec<usize> {
    let unconditional = syntax::unconditional(function, &|_| false);
    let is_needed = |parameter: u64| {
        let first = events.own().find_map(|event| match *event {
            Event::Use { pointer, at, how } if pointer.key == parameter => {
                (how.is_access() && unconditional.contains(&key(at))).then_some(true)
            }
            Event::Test { pointer, .. } => (pointer.key == parameter).then_some(false),
            Event::Store { key, .. } | Event::Vouch(key) | Event::Change { key, .. } => {
                (key == parameter).then_some(false)
            }
            _ => None,
        });
        first == Some(true)
    };
    let parameters = function.parameters.iter().enumerate();
    parameters.filter(|(_, it)| it.ty.is_pointer() && is_needed(it.id())).map(|it| it.0).collect()
}

pub fn find<'a>(context: &Context<'a>, function: &Function) -> Vec<Dereference<'a>> {
    if syntax::has_hidden_paths(function) {
        return Vec::new();
    }
    let events = events::of(context, function);
    let mut found = BTreeMap::<_, Dereference>::new();
    for pointer in suspects(&events, |how| !matches!(how, Use::Returned)) {
        let follower = Follower::new(context, function, &events, pointer, false);
        let faults = events.faults(&follower).into_iter();
        let mut dereferences =
            Vec::from_iter(faults.filter_map(|fault| judge(context, function, &events, fault)));
        dereferences.extend(follower.late_test());
        dereferences.sort_by_key(|it| (it.site, !it.is_sure, it.trace.length()));
        // One mistake is one finding, however many uses it reaches.
        for dereference in dereferences {
            found.entry((dereference.reason_site, pointer.key)).or_insert(dereference);
        }
    }
    let mut found = Vec::from_iter(found.into_values());
    found.sort_by_key(|it| (it.site, it.trace.length()));
    found.dedup_by(|a, b| a.site == b.site && a.name == b.name);
    found
}

/// The pointers that have both such a use and some sign that they can be null.
fn suspects<'a>(events: &Events<Event<'a>>, counts: impl Fn(Use) -> bool) -> Vec<Pointer<'a>> {
    let (mut used, mut nullable) = (BTreeMap::new(), Vec::new());
    for event in events.own() {
        match *event {
            Event::Use { pointer, how, .. } if counts(how) => _ = used.insert(pointer.key, pointer),
            Event::Store { key, origin: Some(_) } => nullable.push(key),
            Event::Test { pointer, is_null: true, .. } => nullable.push(pointer.key),
            _ => {}
        }
    }
    nullable.into_iter().filter_map(|key| used.remove(&key)).collect()
}

fn judge<'a>(
    context: &Context,
    function: &Function,
    events: &Events<Event<'a>>,
    fault: Fault<State>,
) -> Option<Dereference<'a>> {
    let State::Null { origin, may_have_changed } = fault.state else { return None };
    let &Event::Use { pointer, how, .. } = events.get(fault.id)? else { return None };
    let (reason, reason_site, is_credible) = match *events.get(origin)? {
        Event::Store { origin: Some(Origin::Constant(site)), .. } => {
            (Reason::Assigned, site, fault.is_doomed)
        }
        Event::Store { origin: Some(Origin::Result(value)), .. } => {
            let name = value.call().map_or("dynamic_cast", |call| &call.name);
            (Reason::Result(name.into()), value.site, results::needs_test(context, value))
        }
        Event::Test { pointer, is_weak, .. } => {
            let is_credible = if is_weak { fault.is_sure } else { fault.is_doomed };
            (Reason::Tested, pointer.place.site, is_credible)
        }
        _ => return None,
    };
    let site = pointer.place.site;
    let is_sure = fault.is_sure
        && how.is_access()
        && !may_have_changed
        && !matches!(reason, Reason::Result(_))
        && !function.macros.name_pointer_at(reason_site);
    let (name, trace) = (describe(pointer.place), fault.trace);
    is_credible.then_some(Dereference { name, site, how, reason, reason_site, is_sure, trace })
}
