use std::ptr;

use coretrace_findings::{RuleInfo, Severity};

use super::{Check, Finding, Rule};
use crate::flow::{self, Action, Analysis, Graph};
use crate::tree::{Expr, ExprKind, Function, Unit, Usage};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "unchecked-null-result",
        severity: Severity::Error,
        cwe: Some(476),
        summary: "The result of a `dynamic_cast` to a pointer is dereferenced at once",
        explanation: "\
A `dynamic_cast` to a pointer gives null when the object has another type.

    dynamic_cast<Circle *>(shape)->radius();        // reported

Test the result. If the cast cannot fail, cast to a reference, which throws, or use `static_cast`.

    if (auto *circle = dynamic_cast<Circle *>(shape)) circle->radius();

Not reported: a cast to a base class, and one that every path has already tested or asserted.",
    },
    check: Check::Function(check),
};

fn check(unit: &Unit, function: &Function) -> Vec<Finding> {
    let mut casts = Vec::new();
    function.body.each_expression(&mut |expression, _| casts.extend(dereferenced_cast(expression)));
    if casts.is_empty() || function.has_undecided_branches {
        return Vec::new();
    }
    let graph = flow::build(function);
    casts.retain(|&(cast, _)| is_reached_untested(&graph, cast));
    let findings = casts.into_iter().map(|(cast, target)| {
        let message = format!(
            "this 'dynamic_cast' to '{target}' can give null, and is dereferenced unchecked"
        );
        Finding::new(unit.location(cast.site), &function.symbol().name, message)
    });
    findings.collect()
}

/// With the type that it asks for.
fn dereferenced_cast(expression: &Expr) -> Option<(&Expr, &str)> {
    let (ExprKind::Dereference(cast) | ExprKind::Index(cast, _)) = &expression.kind else {
        return None;
    };
    let ExprKind::DynamicCast(_, target) = &cast.kind else { return None };
    Some((cast, target))
}

fn is_reached_untested(graph: &Graph<Action>, cast: &Expr) -> bool {
    let ExprKind::DynamicCast(object, _) = &cast.kind else { return false };
    let is_same = |other: &Expr| match &other.kind {
        ExprKind::DynamicCast(tested, _) => {
            other.ty.identity == cast.ty.identity && tested.is_spelt_like(object)
        }
        _ => false,
    };
    let events = graph.map(|action| match *action {
        Action::Evaluate(other, _) if ptr::eq(other, cast) => Some(Event::Dereference),
        // The test may be an assertion's, which decides out of sight whether to go on.
        Action::Evaluate(other, usage) if usage != Usage::Tested && is_same(other) => {
            Some(Event::Vouched)
        }
        Action::Evaluate(Expr { kind: ExprKind::Compare(_, left, right), .. }, _)
            if is_same(left) || is_same(right) =>
        {
            Some(Event::Vouched)
        }
        Action::Outcome(other, true) if is_same(other) => Some(Event::Vouched),
        Action::Evaluate(other, Usage::Overwritten) if other.is_spelt_like(object) => {
            Some(Event::Replaced)
        }
        _ => None,
    });
    let mut search = Search { is_reached: false };
    flow::run(&events, &mut search);
    search.is_reached
}

enum Event {
    Vouched,
    Replaced,
    Dereference,
}

struct Search {
    is_reached: bool,
}

impl Analysis for Search {
    type Event = Event;
    type State = bool;

    fn apply(&mut self, event: &Event, is_vouched: &mut bool) {
        match event {
            Event::Vouched => *is_vouched = true,
            Event::Replaced => *is_vouched = false,
            Event::Dereference => self.is_reached |= !*is_vouched,
        }
    }
}
