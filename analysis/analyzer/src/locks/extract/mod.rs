//! Reduces a unit's functions to their lock events.

mod events;
mod survey;

use std::collections::BTreeSet;
use std::path::Path;

use super::event::{Body, Event, Point, Role};
use super::path::Argument;
use super::resolve::{Aliases, Resolver};
use super::vocabulary;
use crate::flow;
use crate::tree::{ExprKind, Function, Site, Stmt, SymbolId, TypeKind, Unit};
use survey::Survey;

pub fn extract(unit: &Unit, main_file: &Path) -> Vec<Body> {
    let aliases = Aliases::of(unit, main_file);
    let real = unit.functions.iter().filter(|function| !function.has_undecided_branches);
    let mut bodies: Vec<_> = real.map(|function| body(unit, function, &aliases)).collect();
    // A function that does nothing with locks still keeps calls from going to a namesake.
    bodies.retain(|body| {
        body.file == main_file
            || !body.overrides.is_empty()
            || !body.initializations.is_empty()
            || body.graph.events().any(Event::can_affect_locks)
    });
    bodies
}

fn body<'tree>(unit: &Unit, function: &'tree Function, aliases: &Aliases<'tree>) -> Body {
    let actions = flow::build(function);
    let survey = Survey::of(function, &actions, Resolver::new(aliases, function));
    let mut graph = actions.map(|&action| survey.events(action));
    let (mut used, mut inputs) = (BTreeSet::new(), BTreeSet::new());
    for event in graph.events_mut() {
        if let Event::Call(call) = event {
            for argument in &call.arguments {
                if let Argument::Number(number) = argument {
                    inputs.extend(number.inputs());
                }
            }
        }
        for path in event.paths_mut() {
            used.extend(path.variable());
            inputs.extend(path.inputs());
        }
    }
    let is_idle = |event: &Event| matches!(event, Event::Rebind(it, _) if !inputs.contains(it));
    let graph = graph.map(|event| (!is_idle(event)).then(|| event.clone()));
    let declaration = &function.declaration;
    Body {
        symbol: function.symbol().clone(),
        file: unit.location(function.site).file,
        at: point(function, function.site),
        last_action: last_action(function),
        role: match declaration {
            _ if declaration.is_constructor => Role::Constructor,
            _ if declaration.is_declared_to_lock => Role::DeclaredToLock,
            _ if function.is_lambda => Role::Lambda,
            _ => Role::Plain,
        },
        has_result: !matches!(declaration.result.kind, TypeKind::Void),
        never_returns: declaration.is_noreturn.get(),
        overrides: function.overrides.clone(),
        births: births(function).into_iter().filter(|birth| used.contains(&birth.0)).collect(),
        tested_parameters: survey.tested_parameters.into_iter().collect(),
        handed_on: survey.handed_on.into_iter().collect(),
        initializations: survey.initializations.into_iter().collect(),
        graph,
    }
}

/// An `#include` inside a function is not told apart.
fn point(function: &Function, site: Site) -> Point {
    let Site { line, column, .. } =
        if site.file == function.site.file { site } else { function.site };
    Point { line, column }
}

fn births(function: &Function) -> Vec<(SymbolId, Point)> {
    let mut births = Vec::new();
    function.body.each_statement(&mut |statement| match statement {
        Stmt::Declare(variable, value) if !variable.is_static() => {
            let is_object = variable.ty.record().is_some() && !variable.ty.is_smart_pointer();
            if is_object || value.as_ref().is_some_and(vocabulary::creates_object) {
                births.push((variable.id(), point(function, variable.site)));
            }
        }
        _ => {}
    });
    function.body.each_expression(&mut |expression, _| match &expression.kind {
        ExprKind::Assign(target, value) if vocabulary::creates_object(value) => {
            let pointer = target.variable().filter(|pointer| function.declares(pointer));
            births.extend(pointer.map(|pointer| (pointer.id(), point(function, expression.site))));
        }
        _ => {}
    });
    births
}

fn last_action(function: &Function) -> Option<Point> {
    let mut last = None;
    function.body.each_statement(&mut |statement| {
        for (expression, usage) in statement.expressions() {
            let mut acts = matches!(statement, Stmt::Return(..)) && expression.constant().is_none();
            expression.each_part(usage, &mut |part, _| {
                acts |= matches!(
                    part.kind,
                    ExprKind::Assign(..) | ExprKind::Call(_) | ExprKind::Update(..)
                );
            });
            last = last.max(acts.then(|| point(function, expression.site)));
        }
    });
    last
}
