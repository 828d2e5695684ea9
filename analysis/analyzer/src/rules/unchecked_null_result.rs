use std::ptr;

use coretrace_findings::{RuleInfo, Severity};

use super::{Check, Finding, Rule};
use crate::flow::{self, Action, Analysis, Graph, Trace};
use crate::memory::Context;
use crate::tree::{Expr, ExprKind, Function, Usage};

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
    tool: crate::TOOL,
    check: Check::Function(check),
};

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    let unit = context.unit;
    let mut casts = Vec::new();
    function.body.each_expression(&mut |expression, _| casts.extend(dereferenced_cast(expression)));
    if casts.is_empty() || function.has_undecided_branches {
        return Vec::new();
    }
    let graph = context.graph(function);
    let message = "this 'dynamic_cast' can give null, and is dereferenced unchecked";
    let finding = |cast: &Expr| {
        let Untested { trace, is_exact } = untested_path(graph, cast)?;
        let finding =
            Finding::new(unit.location(cast.site), &function.symbol().name, message.into());
        Some(if is_exact { finding } else { finding.into_warning() }.with_trace(&trace))
    };
    casts.into_iter().filter_map(finding).collect()
}

fn dereferenced_cast(expression: &Expr) -> Option<&Expr> {
    let (ExprKind::Dereference(cast) | ExprKind::Index(cast, _)) = &expression.kind else {
        return None;
    };
    matches!(cast.kind, ExprKind::DynamicCast(_)).then_some(cast)
}

fn untested_path(graph: &Graph<Action>, cast: &Expr) -> Option<Untested> {
    let ExprKind::DynamicCast(object) = &cast.kind else { return None };
    let alike =
        |a: &Expr, b: &Expr| a.spelling().is_some_and(|spelling| b.spelling() == Some(spelling));
    let is_same =
        |other: &Expr| matches!(other.kind, ExprKind::DynamicCast(_)) && alike(other, cast);
    let events = graph.map(|action| match *action {
        Action::Outcome(other, true) if is_same(other) => Some(Event::Vouched),
        Action::Evaluate(other, _) if ptr::eq(other, cast) => Some(Event::Dereference),
        Action::Evaluate(other, Usage::Overwritten) if alike(other, object) => {
            Some(Event::Replaced)
        }
        // The test may be an assertion's, which decides out of sight whether to go on.
        Action::Evaluate(other, usage) => match &other.kind {
            ExprKind::Compare(_, left, right) => is_same(left) || is_same(right),
            // The operand of `typeid`.
            ExprKind::Dereference(pointer) => usage == Usage::Discarded && alike(pointer, object),
            _ => usage != Usage::Tested && is_same(other),
        }
        .then_some(Event::Vouched),
        _ => None,
    });
    let mut search = Search(None);
    flow::run(&events, &mut search);
    search.0
}

enum Event {
    Vouched,
    Replaced,
    Dereference,
}

struct Untested {
    trace: Trace,
    is_exact: bool,
}

/// Keeps the surest and shortest path.
struct Search(Option<Untested>);

impl Analysis for Search {
    type Event = Event;
    type State = bool;

    fn apply(&mut self, event: &Event, is_vouched: &mut bool, path: &mut flow::Path) {
        match event {
            Event::Vouched => *is_vouched = true,
            Event::Replaced => *is_vouched = false,
            Event::Dereference if *is_vouched => {}
            Event::Dereference => {
                let new = Untested { trace: path.trace(), is_exact: path.is_exact() };
                let paths = self.0.take().into_iter().chain([new]);
                self.0 = paths.min_by_key(|path| (!path.is_exact, path.trace.length()));
            }
        }
    }
}
