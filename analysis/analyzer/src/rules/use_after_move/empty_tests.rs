//! Tests of a smart pointer that a move has emptied on every path.
//!
//! Such a test may only confirm that the pointer is empty. It is a mistake if the code then goes on
//! to use the pointer, or if a member now has the value, and was surely meant.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use super::events::{self, Events};
use super::object::Object;
use crate::flow::{self, Action, Analysis, Graph, Trace};
use crate::tree::{Call, Expr, ExprKind, Field, Function, Site, Stmt, Usage};

pub struct EmptyTest<'tree> {
    pub site: Site,
    pub moved: Site,
    /// The member of `this` that the pointer was moved into.
    pub heir: Option<&'tree Field>,
    pub trace: Trace,
}

pub fn find<'tree>(
    function: &'tree Function,
    graph: &Graph<Action>,
    object: &Object,
    events: &Events,
) -> Vec<EmptyTest<'tree>> {
    if !object.ty.is_std(&["shared_ptr", "unique_ptr"]) {
        return Vec::new();
    }
    let test = |expression: &Expr| expression.call().and_then(|call| test_of(call, object));
    let mut stored = Vec::new();
    function.body.each_statement(&mut |statement| {
        if let Stmt::Initialize(Some(field), value) = statement
            && field.ty.is_scalar()
        {
            stored.push(without_negations(value));
        }
    });
    let events = graph.map(|&action| match action {
        Action::Outcome(call, outcome) if test(call).is_some() => {
            test(call).map(|(site, means_value)| Event::Test(site, outcome == means_value))
        }
        Action::Evaluate(call, _)
            if stored.iter().any(|&it| ptr::eq(it, call)) && test(call).is_some() =>
        {
            test(call).map(|(site, _)| Event::Test(site, true))
        }
        Action::Evaluate(call, Usage::Tested) if test(call).is_some() => None,
        Action::Evaluate(call, _) if test(call).is_some() && !is_get(call) => None,
        Action::Exit { is_throw: false, .. } => Some(Event::Exit),
        Action::Declare { variable, .. } if object.starts_at(variable) => Some(Event::Declared),
        _ => events.of(action).map(Event::Other),
    });
    let mut search = Search { heirs: heirs(function), ..Search::default() };
    flow::run(&events, &mut search);
    search.found.into_values().filter(|test| !search.excused.contains(&test.site)).collect()
}

fn is_get(expression: &Expr) -> bool {
    expression.call().is_some_and(|call| &*call.name == "get")
}

/// Where `call` asks whether the pointer has a value, and which result says that it has.
fn test_of(call: &Call, pointer: &Object) -> Option<(Site, bool)> {
    let operands = Vec::from_iter(call.receiver.iter().chain(&call.arguments).map(|(it, _)| it));
    let operand = operands.iter().find(|it| pointer.is_named_by(it.without_casts()))?;
    let has_null = operands.iter().any(|it| it.constant() == Some(0));
    match &*call.name {
        "operator bool" | "get" => Some((operand.site, true)),
        "operator!=" if has_null => Some((operand.site, true)),
        "operator==" if has_null => Some((operand.site, false)),
        _ => None,
    }
}

fn without_negations(value: &Expr) -> &Expr {
    match &value.kind {
        ExprKind::Not(operand) | ExprKind::Cast(operand) => without_negations(operand),
        _ => value,
    }
}

/// The members of `this` that are given a variable's value, by the site of the move.
fn heirs(function: &Function) -> BTreeMap<Site, &Field> {
    let mut given: Vec<(&Field, &Expr)> = Vec::new();
    function.body.each_statement(&mut |statement| {
        if let Stmt::Initialize(Some(field), value) = statement {
            given.extend(value.call().and_then(|call| call.argument(0)).map(|it| (&**field, it)));
        }
    });
    function.body.each_expression(&mut |expression, _| {
        if let Some(call) = expression.call().filter(|call| call.is_std(&["operator="]))
            && let Some(target) = call.object().and_then(Object::of).filter(|it| it.root.is_none())
        {
            given.extend(target.member().zip(call.argument(0)));
        }
    });
    let moves = given.into_iter().filter_map(|(field, value)| match &value.kind {
        ExprKind::Move(moved) => moved.variable().map(|_| (moved.site, field)),
        _ => None,
    });
    moves.collect()
}

enum Event {
    /// The path goes on as if the pointer had a value, or as if it had none.
    Test(Site, bool),
    Declared,
    Exit,
    Other(events::Event),
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    #[default]
    Unknown,
    Empty {
        moved: Site,
    },
    /// A test has found it empty.
    Confirmed {
        test: Site,
    },
    /// No run gets here. What the code does next shows whether its author expected one to.
    Assumed {
        moved: Site,
        test: Site,
    },
}

#[derive(Default)]
struct Search<'tree> {
    heirs: BTreeMap<Site, &'tree Field>,
    found: BTreeMap<Site, EmptyTest<'tree>>,
    /// How each test is reached. The steps after it are those of a path that no run takes.
    traces: BTreeMap<Site, Trace>,
    /// The tests that some path reaches with a pointer that may have a value, and those after which
    /// the empty pointer gets a new one.
    excused: BTreeSet<Site>,
}

impl Analysis for Search<'_> {
    type Event = Event;
    type State = State;

    fn apply(&mut self, event: &Event, state: &mut State, path: &mut flow::Path) {
        use events::Event::{Move, Settled, Unseen, Use};
        match (event, *state) {
            (&Event::Other(Move { site, is_taken: true }), _) => {
                path.mark(site, super::MOVE_STEP);
                *state = State::Empty { moved: site };
            }
            (&Event::Test(site, _), State::Unknown) => _ = self.excused.insert(site),
            (&Event::Test(test, true), State::Empty { moved }) => {
                *state = State::Assumed { moved, test };
                self.traces.entry(test).or_insert_with(|| path.trace());
            }
            (&Event::Test(test, false), State::Empty { moved })
                if !self.heirs.contains_key(&moved) =>
            {
                *state = State::Confirmed { test }
            }
            (Event::Other(Settled), State::Confirmed { test }) => {
                self.excused.insert(test);
                *state = State::Unknown;
            }
            (Event::Other(Use(_)), State::Assumed { moved, test }) => self.report(moved, test),
            (Event::Exit, State::Assumed { moved, test }) if self.heirs.contains_key(&moved) => {
                self.report(moved, test)
            }
            (Event::Test(..) | Event::Exit | Event::Other(Unseen { is_recipient: true }), _) => {}
            (Event::Other(Unseen { .. }), State::Assumed { .. } | State::Confirmed { .. }) => {}
            (Event::Declared | Event::Other(_), _) => *state = State::Unknown,
        }
    }
}

impl Search<'_> {
    fn report(&mut self, moved: Site, site: Site) {
        let (heir, trace) = (self.heirs.get(&moved).copied(), self.traces[&site].clone());
        self.found.entry(site).or_insert(EmptyTest { site, moved, heir, trace });
    }
}
