mod empty_tests;
mod events;
mod idioms;
mod object;

use std::collections::BTreeMap;

use coretrace_findings::{RuleInfo, Severity};

use super::{Check, Finding, Rule};
use crate::flow::{self, Analysis, Certainty, Trace};
use crate::memory::Context;
use crate::tree::{ExprKind, Function, Site, Unit};
use empty_tests::EmptyTest;
use events::{Event, Events};
use object::Object;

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

Locals, parameters and their members are followed, and so are the members of `this` and what pointers
lead to. `std::forward` is a move where the project's own code passes the template an rvalue. A test
of a smart pointer that is always empty by then is reported if it guards a use of the pointer, or if
the pointer was moved into a member. A finding is a warning if it assumes that a call takes what is
forwarded to it or leaves alone an object behind a pointer, that two unlike conditions can both hold,
or that a class of your own cannot be refilled by the method that is called.

Not reported: types whose move is a copy, a check that a smart pointer is empty, a move that only
binds a reference, and moves into calls that may decline the value, such as `try_emplace` or a
function that returns `bool`.",
    },
    tool: crate::TOOL,
    check: Check::Function(check),
};

const MOVE_STEP: &str = "the value is moved here";

fn check(context: &Context, function: &Function) -> Vec<Finding> {
    let mut objects: Vec<Object> = Vec::new();
    function.body.each_expression(&mut |expression, _| {
        if let ExprKind::Move(operand) = &expression.kind
            && let Some(object) = Object::of(operand)
            && !objects.iter().any(|known| known.is(&object))
        {
            objects.push(object);
        }
    });
    objects.retain(|object| idioms::can_follow(object, function));
    let (unit, mut findings) = (context.unit, Vec::new());
    for object in objects.iter().filter(|_| !function.has_undecided_branches) {
        let (graph, events) = (context.graph(function), Events::new(unit, function, object));
        let mut uses = BadUses { unit, found: BTreeMap::new(), certainty: Certainty::default() };
        flow::run(&graph.map(|&action| events.of(action)), &mut uses);
        for (&at, (moved, _)) in &mut uses.found {
            if !uses.certainty.is_sure(function, moved.site, at) {
                moved.doubt = moved.doubt.max(Doubt::Slight);
            }
        }
        let subject = Subject { unit, function, name: object.spelling() };
        let tests = empty_tests::find(function, graph, object, &events);
        findings.extend(tests.iter().map(|test| subject.tested(test)));
        findings
            .extend(uses.found.iter().map(|(&at, (moved, trace))| subject.used(at, moved, trace)));
    }
    findings
}

/// What the findings about one object share.
struct Subject<'a> {
    unit: &'a Unit,
    function: &'a Function,
    name: String,
}

impl Subject<'_> {
    fn used(&self, at: Site, moved: &Moved, trace: &Trace) -> Finding {
        let verb =
            if self.unit.text.forwards.contains(&moved.site) { "forwarded" } else { "moved" };
        let round = if at == moved.site { ", in an earlier round of the loop" } else { "" };
        let finding = self
            .finding(at, format!("'{}' is used after it was {verb}", self.name), trace)
            .with_note(self.unit.location(moved.site), format!("it was {verb} here{round}"));
        if moved.doubt == Doubt::None { finding } else { finding.into_warning() }
    }

    fn tested(&self, test: &EmptyTest) -> Finding {
        let message = format!("'{}' is tested after it was moved, and is always null", self.name);
        let heir = test.heir.map(|field| field.symbol.short_name());
        let into = heir.map(|name| format!(", into the member '{name}'")).unwrap_or_default();
        let finding = self
            .finding(test.site, message, &test.trace)
            .with_note(self.unit.location(test.moved), format!("it was moved here{into}"));
        // A variable that hides the member is tested in its stead.
        if heir == Some(&self.name) { finding } else { finding.into_warning() }
    }

    fn finding(&self, at: Site, message: String, trace: &Trace) -> Finding {
        Finding::new(self.unit.location(at), &self.function.symbol().name, message)
            .with_trace(trace)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Moved {
    doubt: Doubt,
    site: Site,
}

/// How much is assumed in saying that the object still has no value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Doubt {
    None,
    /// That the path can be taken, or that the recipient takes the value and gives none back.
    Slight,
    /// That some other call does not reach the object.
    Real,
}

struct BadUses<'a> {
    unit: &'a Unit,
    /// Each use, with the surest move that reaches it.
    found: BTreeMap<Site, (Moved, Trace)>,
    certainty: Certainty,
}

impl Analysis for BadUses<'_> {
    type Event = Event;
    type State = Option<Moved>;

    fn apply(&mut self, event: &Event, state: &mut Option<Moved>, path: &mut flow::Path) {
        // Only the first use on a path is reported: the others have the same cause.
        match (event, state.take()) {
            (&Event::Move { site, is_taken }, _) => {
                path.mark(site, MOVE_STEP);
                let is_sure = is_taken || !self.unit.text.forwards.contains(&site);
                *state =
                    Some(Moved { site, doubt: if is_sure { Doubt::None } else { Doubt::Slight } });
            }
            (&Event::Unseen { is_recipient }, Some(moved)) => {
                let doubt = if is_recipient { Doubt::Slight } else { Doubt::Real };
                *state = Some(Moved { doubt: doubt.max(moved.doubt), ..moved });
            }
            // A loop that hands on a member each round most likely has a call that fills it.
            (&Event::Use(at) | &Event::Reuse(at), Some(Moved { site, doubt: Doubt::Real }))
                if at == site => {}
            (&Event::Use(at) | &Event::Reuse(at), Some(mut moved)) => {
                if !path.is_exact() || matches!(event, Event::Reuse(_)) {
                    moved.doubt = moved.doubt.max(Doubt::Slight);
                }
                let trace = path.trace();
                let is_better = |(known, its): &(Moved, Trace)| {
                    (moved, trace.length()) < (*known, its.length())
                };
                if self.found.get(&at).is_none_or(is_better) {
                    self.found.insert(at, (moved, trace));
                }
            }
            (&Event::Use(at) | &Event::Reuse(at), None) => _ = self.certainty.innocent.insert(at),
            (_, moved) => self.certainty.harmless.extend(moved.map(|moved| moved.site)),
        }
    }
}
