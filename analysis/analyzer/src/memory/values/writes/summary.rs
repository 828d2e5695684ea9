//! What a function reads and writes through its parameters.

use serde::{Deserialize, Serialize};

use super::super::search::{Events, key};
use super::super::syntax::{self, ExprSet};
use super::events::{self, Event};
use super::object::{Members, Object};
use crate::flow::{self, Range};
use crate::memory::Context;
use crate::tree::{Call, Expr, ExprKind, Function, Storage, Variable};

/// A summary lists no more parts or results than these. That also ends the growth of a recursive one.
const MAX_LISTED: usize = 16;
const MAX_DEPTH: usize = 3;

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Writes(Vec<Entry>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    index: usize,
    parameter: Parameter,
    /// What each argument can be when the function fails.
    failing_arguments: Vec<Range>,
}

/// What becomes of the object that a pointer or a reference leads to. The default is anything.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Parameter {
    /// The parts that every call reads before it writes them.
    pub reads: Vec<Members>,
    /// The only parts that a call can write, if they are known.
    pub written: Option<Vec<Members>>,
    /// Results that mean that nothing was written.
    pub failures: Vec<i64>,
}

impl Writes {
    pub(super) fn parameter(&self, call: &Call, index: usize, argument: &Expr) -> Parameter {
        // Through a cast, the callee's members are not the caller's.
        let entry = self.0.iter().find(|entry| entry.index == index);
        let Some(entry) = entry.filter(|_| !matches!(argument.kind, ExprKind::Cast(_))) else {
            return Parameter::default();
        };
        let mut parameter = entry.parameter.clone();
        let mut arguments = call.arguments.iter().zip(&entry.failing_arguments);
        if !arguments.all(|((value, _), range)| value.constant().is_none_or(|it| range.admits(it)))
        {
            parameter.failures.clear();
        }
        parameter
    }
}

pub fn summarize(context: &Context, function: &Function) -> Writes {
    let leads_out = |variable: &Variable| {
        variable.storage == Storage::Parameter
            && (variable.ty.is_pointer() || variable.ty.is_reference())
    };
    if !function.parameters.iter().any(|it| leads_out(it)) || syntax::has_hidden_paths(function) {
        return Writes::default();
    }
    let events = events::of(context, function, &leads_out);
    let unconditional = syntax::unconditional(function, &tests_only_for_null);
    let captured = syntax::captured(function);
    let parameters = function.parameters.iter().enumerate();
    let entries = parameters
        .filter(|(_, variable)| leads_out(variable) && !captured.contains(&variable.id()))
        .map(|(index, variable)| entry(function, &events, &unconditional, index, variable));
    Writes(entries.filter(|entry| entry.parameter != Parameter::default()).collect())
}

fn entry(
    function: &Function,
    events: &Events<Event>,
    unconditional: &ExprSet,
    index: usize,
    variable: &Variable,
) -> Entry {
    let (mut reads, mut written) = (Vec::new(), Vec::<&Object>::new());
    let (mut is_assigned, mut is_input) = (false, false);
    for event in events.own() {
        match event {
            Event::Read { object, at, .. } if object.variable.id() == variable.id() => {
                let is_first = !written.iter().any(|it| it.overlaps(object));
                is_input |= is_first;
                if is_first && unconditional.contains(&key(at)) && !reads.contains(&object.members)
                {
                    reads.push(object.members.clone());
                }
            }
            Event::Write(object) | Event::Escape(object) | Event::Fill { object, .. }
                if object.variable.id() == variable.id() =>
            {
                is_assigned |= !matches!(event, Event::Escape(_));
                if !written.iter().any(|it| it.is(object)) {
                    written.push(object);
                }
            }
            _ => {}
        }
    }
    reads.retain(|members| members.len() <= MAX_DEPTH);
    reads.truncate(MAX_LISTED);
    let is_listed = written.len() <= MAX_LISTED && written.iter().all(|it| !it.members.is_empty());
    let parts = written.iter().map(|it| it.members.iter().take(MAX_DEPTH).cloned().collect());
    let (failures, failing_arguments) =
        match is_assigned && !is_input && function.declaration.result.is_scalar() {
            true => failures(function, events, variable),
            false => Default::default(),
        };
    let parameter = Parameter { reads, written: is_listed.then(|| parts.collect()), failures };
    Entry { index, parameter, failing_arguments }
}

/// The results that the function gives only when it has left the object alone, and the arguments
/// with which it does.
fn failures(
    function: &Function,
    events: &Events<Event>,
    variable: &Variable,
) -> (Vec<i64>, Vec<Range>) {
    let nothing = Range::of_values([]);
    let (mut successes, mut exits) = (nothing.clone(), Vec::new());
    events.run(|event, is_touched: &mut bool, path| match event {
        Event::Write(object) | Event::Escape(object) | Event::Fill { object, .. } => {
            *is_touched |= object.variable.id() == variable.id()
        }
        Event::Return if *is_touched => successes = successes.union(&path.result()),
        Event::Return => {
            let arguments = (0..function.parameters.len()).map(|index| path.parameter(index));
            exits.push((path.result(), Vec::from_iter(arguments)));
        }
        _ => {}
    });
    let (mut failures, mut failing) = (Vec::new(), vec![nothing; function.parameters.len()]);
    for (result, arguments) in exits {
        let is_misuse = (function.parameters.iter().zip(&arguments))
            .any(|(parameter, range)| parameter.ty.is_pointer() && range.constant() == Some(0));
        // One error code stands for all that are passed on from another call.
        let failure = result.constant().or((result.admits(-1) && !result.admits(0)).then_some(-1));
        if let Some(failure) = failure.filter(|&it| !is_misuse && (it < 0 || !successes.admits(it)))
        {
            failures.push(failure);
            failing.iter_mut().zip(&arguments).for_each(|(all, one)| *all = all.union(one));
        }
    }
    failures.sort_unstable();
    failures.dedup();
    failures.truncate(MAX_LISTED);
    if failures.is_empty() { Default::default() } else { (failures, failing) }
}

/// Whether the condition holds only if a pointer is null, which the address of a local is not.
fn tests_only_for_null(condition: &Expr) -> bool {
    let is_pointer = |value: &Expr| value.ty.is_pointer() && value.variable().is_some();
    match &condition.without_casts().kind {
        ExprKind::Or(left, right) => tests_only_for_null(left) && tests_only_for_null(right),
        ExprKind::Not(operand) if is_pointer(operand) => true,
        _ => {
            matches!(flow::bound_of(condition), Some((value, flow::Bound::FALSE)) if is_pointer(value))
        }
    }
}
