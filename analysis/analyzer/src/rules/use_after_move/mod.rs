mod idioms;

use std::collections::BTreeMap;
use std::ptr;

use coretrace_findings::{RuleInfo, Severity};

use super::{Check, Finding, Rule};
use crate::flow::{self, Action, Analysis};
use crate::memory::Context;
use crate::tree::{Call, Expr, ExprKind, Function, Lambda, Place, Site, Stmt, SymbolId, Usage};
use idioms::{can_follow, copies, may_decline, move_targets, steps_after_last_round};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "use-after-move",
        severity: Severity::Error,
        cwe: Some(672),
        summary: "A variable is used after `std::move` gave its value away",
        explanation: "\
An object that was moved from has an unspecified value. This use can follow the move on some path,
maybe in the next round of a loop, with nothing in between that gives the variable a new one.

    queue.push(std::move(name));
    log(name);                         // reported

Use the value before the move, or copy it. These give a new value: assignment, a method such as
`clear`, `reset`, `assign` or `swap`, and being passed by non-const reference or pointer.

Locals, parameters and their members are followed. Not reported: types whose move is a copy, testing
a smart pointer for null, a move that only binds a reference, and moves into calls that may decline
the value, such as `try_emplace` or a function that returns `bool`.",
    },
    tool: crate::TOOL,
    check: Check::Function(check),
};

/// The standard leaves these empty after a move, so asking whether they are is fine.
const EMPTIED: &[&str] = &[
    "future",
    "jthread",
    "packaged_task",
    "shared_future",
    "shared_lock",
    "shared_ptr",
    "thread",
    "unique_lock",
    "unique_ptr",
    "weak_ptr",
];
/// What needs one of those not to be empty.
const NEEDS_A_VALUE: &[&str] =
    &["detach", "join", "operator()", "operator*", "operator->", "operator[]", "unlock", "wait"];

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    let unit = context.unit;
    let mut places: Vec<Place> = Vec::new();
    function.body.each_expression(&mut |expression, _| {
        if let ExprKind::Move(operand) = &expression.kind
            && let Some(place) = operand.place()
            && !places.iter().any(|known| known.is(&place))
        {
            places.push(place);
        }
    });
    places.retain(|place| can_follow(place, function));
    if places.is_empty() || function.has_undecided_branches {
        return Vec::new();
    }
    let (graph, lambdas) = (context.graph(function), named_lambdas(function));
    let mut findings = Vec::new();
    for place in &places {
        let mut uses = BadUses::default();
        let steps = steps_after_last_round(place, function);
        let move_targets = move_targets(place, function);
        let events = graph.map(|&action| match action {
            Action::Outcome(test, _)
                if test.variables().iter().any(|tested| move_targets.contains(&tested.id())) =>
            {
                Some(Event::Settled)
            }
            Action::Evaluate(step, _) if steps.iter().any(|&other| ptr::eq(other, step)) => {
                Some(Event::Settled)
            }
            _ => event(action, place, &lambdas),
        });
        flow::run(&events, &mut uses);
        let name = place.spelling();
        findings.extend(uses.0.into_iter().map(|(used, moved)| {
            let note = if used == moved {
                "it was moved here, in an earlier round of the loop"
            } else {
                "it was moved here"
            };
            Finding::new(
                unit.location(used),
                &function.symbol().name,
                format!("'{name}' is used after it was moved"),
            )
            .with_note(unit.location(moved), note)
        }));
    }
    findings
}

enum Event {
    Move(Site),
    Use(Site),
    /// It has a value again, or the code shows that it knows that it may have none.
    Settled,
}

/// Each use, with a move that reaches it.
#[derive(Default)]
struct BadUses(BTreeMap<Site, Site>);

impl Analysis for BadUses {
    type Event = Event;
    type State = Option<Site>;

    fn apply(&mut self, event: &Event, moved: &mut Option<Site>, _: &mut flow::Path) {
        // Only the first use on a path is reported: the others have the same cause.
        match (event, moved.take()) {
            (Event::Move(site), _) => *moved = Some(*site),
            (Event::Use(used), Some(earlier)) => {
                self.0
                    .entry(*used)
                    .and_modify(|known| *known = earlier.min(*known))
                    .or_insert(earlier);
            }
            _ => {}
        }
    }
}

fn event(action: Action, place: &Place, lambdas: &[(SymbolId, &Lambda)]) -> Option<Event> {
    match action {
        Action::Declare { variable, .. } => {
            (variable.id() == place.variable.id()).then_some(Event::Settled)
        }
        Action::Consume(moved, call) => (moved.place()?.is(place)
            && !call.is_some_and(may_decline))
        .then_some(Event::Move(moved.site)),
        Action::Evaluate(expression, usage) => match &expression.kind {
            ExprKind::Lambda(lambda)
                if !lambdas.iter().any(|(_, named)| ptr::eq(*named, lambda)) =>
            {
                read_by_reference(lambda, place)
            }
            ExprKind::Variable(closure)
                if closure.id() != place.variable.id() && usage != Usage::Discarded =>
            {
                read_by_reference(lambdas.iter().find(|(id, _)| *id == closure.id())?.1, place)
            }
            ExprKind::Call(call) if place.ty().is_std(EMPTIED) => {
                call_on_emptied(call, usage, place)
            }
            _ => access(expression, usage, place),
        },
        _ => None,
    }
}

fn access(expression: &Expr, usage: Usage, place: &Place) -> Option<Event> {
    let accessed = expression.place()?;
    match usage {
        _ if !place.contains(&accessed) => {
            // The object around a moved member may well be usable without it.
            (accessed.contains(place) && usage.can_change()).then_some(Event::Settled)
        }
        Usage::Discarded => None,
        // A move copies the numbers in an object.
        Usage::Read | Usage::Tested if accessed.ty().is_scalar() && !accessed.ty().is_pointer() => {
            None
        }
        Usage::Overwritten | Usage::Escaped => Some(Event::Settled),
        Usage::Consumed => Some(Event::Use(expression.site)),
        _ => (!place.ty().is_std(EMPTIED)).then_some(Event::Use(expression.site)),
    }
}

fn call_on_emptied(call: &Call, result_usage: Usage, place: &Place) -> Option<Event> {
    let mut operands = call.receiver.iter().chain(&call.arguments);
    let (operand, usage) = operands.find(|(operand, _)| {
        operand.without_casts().place().is_some_and(|other| other.is(place))
    })?;
    let takes_value = matches!(&*call.name, "get" | "release") && result_usage != Usage::Tested;
    if call.receiver.is_some() && (NEEDS_A_VALUE.contains(&&*call.name) || takes_value) {
        Some(Event::Use(operand.site))
    } else {
        (call.receiver.is_some() || *usage == Usage::Tested).then_some(Event::Settled)
    }
}

/// The lambdas that initialize variables. They run where those are used.
fn named_lambdas(function: &Function) -> Vec<(SymbolId, &Lambda)> {
    let mut lambdas = Vec::new();
    function.body.each_statement(&mut |statement| {
        if let Stmt::Declare(variable, Some(value)) = statement {
            value.each_part(Usage::Read, &mut |part, _| match &part.kind {
                ExprKind::Lambda(lambda)
                    if value.ty.is_std(&["function"])
                        || part.ty.identity == variable.ty.identity =>
                {
                    lambdas.push((variable.id(), lambda));
                }
                _ => {}
            });
        }
    });
    lambdas
}

fn read_by_reference(lambda: &Lambda, place: &Place) -> Option<Event> {
    let mut first = None;
    lambda.function.body.each_expression(&mut |expression, usage| {
        if first.is_none() && expression.place().is_some_and(|read| place.contains(&read)) {
            first = access(expression, usage, place);
        }
    });
    first.filter(|_| !copies(lambda, place))
}
