//! Locals that are read before they are set.

mod events;
mod object;
mod summary;
mod tracker;

use std::collections::{BTreeMap, BTreeSet};

use super::search::{Events, key};
use super::syntax;
use crate::flow::{Action, Trace};
use crate::memory::Context;
use crate::tree::{Call, Expr, ExprKind, Function, Site, Stmt, Storage, TypeKind, Usage, Variable};
use events::Event;
use object::Object;
use tracker::{Follower, State};

pub use summary::{Writes, summarize};

pub struct UnsetRead<'a> {
    pub name: String,
    pub site: Site,
    pub declared_at: Site,
    /// The callee that reads it, if the function does not itself.
    pub reader: Option<&'a Call>,
    /// The call that was to set it, and that can fail.
    pub failed: Option<&'a Expr>,
    /// No path to the read sets it.
    pub is_sure: bool,
    pub trace: Trace,
}

pub fn find<'a>(context: &Context<'a>, function: &Function) -> Vec<UnsetRead<'a>> {
    let suspects = suspects(context, function);
    if suspects.is_empty() || syntax::has_hidden_paths(function) {
        return Vec::new();
    }
    let events = events::of(context, function, &|variable| suspects.contains(&variable.id()));
    let mut read = BTreeMap::new();
    for event in events.own() {
        if let Event::Read { object, .. } = event {
            read.entry((object.variable.id(), &object.members)).or_insert(object);
        }
    }
    let mut found = Vec::new();
    for object in read.into_values() {
        found.extend(first_read(function, &events, object));
    }
    // One missing initializer is one finding.
    found.sort_by_key(|it| (it.declared_at, it.site));
    found.dedup_by_key(|it| it.declared_at);
    found
}

fn first_read<'a>(
    function: &Function,
    events: &Events<Event<'a>>,
    object: &Object<'a>,
) -> Option<UnsetRead<'a>> {
    let faults = events.faults(&Follower { events, object });
    if faults.is_empty() {
        return None;
    }
    let is_filled_by_loop =
        matches!(object.variable.ty.kind, TypeKind::Array(_)) || is_set_by_loop(function, object);
    let reads = faults.into_iter().filter_map(|fault| {
        let &Event::Read { site, reader, .. } = events.get(fault.id)? else { return None };
        let failed = match fault.state {
            State::Failed { fill, .. } => events.get(fill).and_then(Event::filler),
            _ => None,
        };
        let is_credible = fault.is_doomed
            || !is_filled_by_loop && (fault.is_unguarded || is_flag(function, object));
        let (name, declared_at) = (object.name(), object.variable.site);
        let is_sure = fault.is_sure && failed.is_none();
        let trace = fault.trace;
        is_credible.then_some(UnsetRead { name, site, declared_at, reader, failed, is_sure, trace })
    });
    reads.min_by_key(|it| (it.site, it.trace.length()))
}

/// The locals that have no initializer, or one that a jump can pass.
fn suspects(context: &Context, function: &Function) -> BTreeSet<u64> {
    let (mut bound, mut jumps, mut passed) = (Vec::new(), BTreeMap::new(), Vec::new());
    function.body.each_statement(&mut |statement| match statement {
        Stmt::ForEach { element, .. } => bound.extend(declared_first(element)),
        Stmt::Try { handlers, .. } => bound.extend(handlers.iter().filter_map(declared_first)),
        Stmt::Goto(site, Some(label)) => _ = jumps.entry(&**label).or_insert(*site),
        _ => {}
    });
    if !jumps.is_empty() {
        add_passed(&function.body, &jumps, &mut Vec::new(), &mut passed);
    }
    let mut suspects = BTreeSet::new();
    for action in context.graph(function).events() {
        if let Action::Declare { variable, value, .. } = *action
            && can_be_unset(variable)
            && !bound.contains(&variable.id())
            && (!events::initializes(variable, value)
                || passed.contains(&variable.id())
                    // `int x = x;` is how some programs say that they know better.
                    && !value.is_some_and(|it| it.variables().iter().any(|it| it.id() == variable.id())))
        {
            suspects.insert(variable.id());
        }
    }
    if !suspects.is_empty() {
        syntax::captured(function).iter().for_each(|captured| _ = suspects.remove(captured));
    }
    suspects
}

/// Adds the variables that are in scope at a label, and are declared after the first jump to it.
fn add_passed<'a>(
    statement: &'a Stmt,
    jumps: &BTreeMap<&str, Site>,
    in_scope: &mut Vec<&'a Variable>,
    passed: &mut Vec<u64>,
) {
    let outer = in_scope.len();
    match statement {
        Stmt::Declare(variable, _) => in_scope.push(variable),
        Stmt::Label(label) => {
            let is_passed =
                |it: &&&Variable| jumps.get(&**label).is_some_and(|&jump| jump < it.site);
            passed.extend(in_scope.iter().filter(is_passed).map(|variable| variable.id()))
        }
        _ => statement.inner().into_iter().for_each(|it| add_passed(it, jumps, in_scope, passed)),
    }
    if let Stmt::Scope(_) = statement {
        in_scope.truncate(outer);
    }
}

fn declared_first(statement: &Stmt) -> Option<u64> {
    match statement {
        Stmt::Scope(list) | Stmt::Sequence(list) => declared_first(list.first()?),
        Stmt::Declare(variable, _) => Some(variable.id()),
        _ => None,
    }
}

fn can_be_unset(variable: &Variable) -> bool {
    let mut ty = &variable.ty;
    while let TypeKind::Array(element) = &ty.kind {
        ty = element;
    }
    // An empty class has one byte, and nothing to set.
    let is_plain = ty.record().is_some_and(|record| record.is_plain) && ty.size > Some(1);
    variable.storage == Storage::Automatic
        && !variable.has_cleanup
        && !ty.is_volatile
        && (ty.is_scalar() || is_plain)
}

/// Whether every round of some loop sets it. Then only a loop without rounds leaves it unset, and
/// programs mostly know that there is one.
fn is_set_by_loop(function: &Function, object: &Object) -> bool {
    let mut found = false;
    function.body.each_statement(&mut |statement| {
        if let Stmt::Loop { body, .. } | Stmt::ForEach { body, .. } = statement {
            found |= mostly_sets(body, object);
        }
    });
    found
}

fn mostly_sets(statement: &Stmt, object: &Object) -> bool {
    let sets = |part: &Expr, usage: Usage| {
        usage.can_change() && part.variable().is_some_and(|it| it.id() == object.variable.id())
    };
    let mut found = false;
    match statement {
        Stmt::Scope(list) | Stmt::Sequence(list) => {
            return list.iter().any(|inner| mostly_sets(inner, object));
        }
        Stmt::If { condition, then, otherwise } => {
            condition.each_part(Usage::Tested, &mut |part, usage| found |= sets(part, usage));
            let sides = [then, otherwise].map(|it| (mostly_sets(it, object), it.ends_by_leaving()));
            found |= matches!(sides, [(true, _), (true, _) | (_, true)] | [(_, true), (true, _)]);
        }
        _ => statement.each_expression(&mut |part, usage| found |= sets(part, usage)),
    }
    found
}

/// Whether all that it is ever given is one constant. That means nothing without another to start
/// from.
fn is_flag(function: &Function, object: &Object) -> bool {
    let is_own = |part: &Expr| part.variable().is_some_and(|it| it.id() == object.variable.id());
    let (mut values, mut targets) = (BTreeSet::new(), Vec::new());
    function.body.each_expression(&mut |expression, usage| match &expression.kind {
        ExprKind::Assign(target, value) if is_own(target) => {
            targets.push(key(target));
            values.insert(value.constant());
        }
        _ if is_own(expression) && usage.can_change() && !targets.contains(&key(expression)) => {
            values.insert(None);
        }
        _ => {}
    });
    values.len() == 1 && !values.contains(&None)
}
