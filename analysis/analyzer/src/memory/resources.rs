//! A typestate analysis, which follows each handle from its acquisition to its release.
//!
//! A handle is unknown, absent, owned or released on each path. Anything that the analysis cannot
//! follow havocs it back to unknown, about which nothing is reported.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use super::Context;
use super::uses::{Use, Uses};
use crate::flow::{self, Action, Analysis, Graph, Holding, Losses, Turn};
use crate::models::Effect;
use crate::tree::{Expr, ExprKind, Function, Site, Stmt, Storage, TypeKind, Usage, Variable};

/// A branch that excludes this value is taken to handle a failed acquisition, in which the handle is
/// null, negative or a standard stream.
const TYPICAL_HANDLE: i64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    Leak,
    DoubleRelease,
    UseAfterRelease,
}

pub struct Misuse {
    pub name: String,
    /// The place of the violation. For a leak, that is the acquisition.
    pub site: Site,
    /// Where a leak is lost, or else the earlier releases.
    pub causes: BTreeSet<Site>,
    /// The turns that lead to the places where a leaked resource is lost.
    pub losses: Losses<Site>,
}

pub fn find(context: &Context, function: &Function, violation: Violation) -> Vec<Misuse> {
    let acquisitions = acquisitions(context, function);
    let handles = handles(context, function, &acquisitions);
    if handles.is_empty() || function.has_undecided_branches {
        return Vec::new();
    }
    let graph = flow::build(function);
    let mut misuses = Vec::new();
    for (spelling, handle) in handles {
        let own: Vec<_> =
            acquisitions.iter().filter(|found| found.variable.id() == spelling).collect();
        let mut lifetime = Lifetime::default();
        let uses = Uses::of(context, function, spelling);
        let events = events(&graph, &handle, &uses, &own);
        flow::run(&events, &mut lifetime);
        let found = lifetime.violations.into_iter().filter(|((kind, _), _)| *kind == violation);
        misuses.extend(found.map(|((_, site), causes)| Misuse {
            name: handle.name.clone(),
            site,
            causes,
            losses: match violation {
                Violation::Leak => flow::losses(&events, Lifetime::default()),
                Violation::DoubleRelease | Violation::UseAfterRelease => Losses::default(),
            },
        }));
    }
    // A copy of a handle gives the same findings as the original.
    misuses.sort_by_key(|misuse| misuse.site);
    misuses.dedup_by_key(|misuse| misuse.site);
    misuses
}

struct Acquisition<'tree> {
    variable: &'tree Variable,
    /// The call or the new-expression.
    source: &'tree Expr,
    kind: AcquisitionKind<'tree>,
}

#[derive(Clone, Copy)]
enum AcquisitionKind<'tree> {
    Declaration,
    Assignment(&'tree Expr),
    /// A call stores the resource through an out-parameter.
    Filled,
}

fn acquisitions<'tree>(context: &Context, function: &'tree Function) -> Vec<Acquisition<'tree>> {
    let mut found = Vec::new();
    function.body.each_statement(&mut |statement| match statement {
        Stmt::Declare(variable, Some(value)) if acquires(context, value) => {
            found.push(Acquisition {
                variable,
                source: value.without_casts(),
                kind: AcquisitionKind::Declaration,
            });
        }
        _ => {}
    });
    function.body.each_expression(&mut |expression, _| match &expression.kind {
        ExprKind::Assign(target, value) if acquires(context, value) => {
            let (source, kind) = (value.without_casts(), AcquisitionKind::Assignment(expression));
            found.extend(target.variable().map(|variable| Acquisition { variable, source, kind }));
        }
        ExprKind::Call(call) => {
            let variables = context.filled_by(call).filter_map(Expr::variable);
            found.extend(variables.map(|variable| Acquisition {
                variable,
                source: expression,
                kind: AcquisitionKind::Filled,
            }));
        }
        _ => {}
    });
    found.retain(|Acquisition { variable, .. }| {
        function.declares(variable) && !variable.has_cleanup
    });
    found
}

fn acquires(context: &Context, value: &Expr) -> bool {
    let returns = |effect: &Effect| matches!(effect, Effect::Returns);
    match &value.without_casts().kind {
        ExprKind::Call(call) => context.effects(call).any(returns),
        // A `new` that is given a pointer may be a placement, or may register the object with a
        // parent that owns it.
        ExprKind::New(parts) => {
            let mut has_pointer = false;
            for (part, usage) in parts {
                part.each_part(*usage, &mut |inner, usage| {
                    has_pointer |= inner.ty.is_pointer()
                        && !inner.ty.target().is_const
                        && !matches!(inner.kind, ExprKind::Constant(_) | ExprKind::Other(_))
                        || usage == Usage::Escaped && inner.place().is_some();
                });
            }
            !has_pointer && context.catalog.new_acquires()
        }
        _ => false,
    }
}

struct Handle {
    name: String,
    /// The spellings of itself, and of the variables and pointers that lead to it.
    parts: Vec<u64>,
    /// A callee cannot change it.
    is_local: bool,
}

/// What the function acquires into a local, or releases, by [spelling](Expr::spelling).
fn handles<'tree>(
    context: &Context,
    function: &'tree Function,
    acquisitions: &[Acquisition<'tree>],
) -> BTreeMap<u64, Handle> {
    let of_variable = |variable: &'tree Variable| {
        let is_local = function.declares(variable)
            && variable.storage != Storage::Binding
            && !variable.ty.is_reference();
        (
            variable.id(),
            Handle { name: variable.symbol.name.to_string(), parts: vec![variable.id()], is_local },
        )
    };
    let mut handles: BTreeMap<_, _> =
        acquisitions.iter().map(|found| of_variable(found.variable)).collect();
    function.body.each_expression(&mut |expression, _| {
        let released: Vec<&Expr> = match &expression.kind {
            ExprKind::Delete(pointer) => vec![pointer],
            ExprKind::Call(call) => context
                .effects(call)
                .filter_map(|effect| match effect {
                    Effect::Releases { argument } => call.argument(*argument),
                    _ => None,
                })
                .collect(),
            _ => Vec::new(),
        };
        handles.extend(released.into_iter().map(Expr::without_casts).filter_map(|handle| {
            match &handle.kind {
                ExprKind::Variable(variable) => Some(of_variable(variable)),
                ExprKind::Member(_, field) if !has_call(handle) => {
                    let name = field.symbol.short_name().into();
                    let mut parts = vec![handle.spelling()?];
                    handle.each_part(Usage::Read, &mut |part, _| {
                        parts.extend(
                            part.spelling()
                                .filter(|_| part.ty.is_scalar() || part.place().is_some()),
                        )
                    });
                    Some((parts[0], Handle { name, parts, is_local: false }))
                }
                _ => None,
            }
        }));
    });
    handles.retain(|&spelling, _| !context.has_second_name(function, spelling));
    handles
}

fn has_call(expression: &Expr) -> bool {
    let mut found = false;
    expression.each_part(Usage::Read, &mut |part, _| found |= part.call().is_some());
    found
}

fn events(
    graph: &Graph<Action>,
    handle: &Handle,
    uses: &Uses,
    acquisitions: &[&Acquisition],
) -> Graph<Event> {
    let acquired = |matches: &dyn Fn(&Acquisition) -> bool| {
        acquisitions
            .iter()
            .find(|found| matches(found))
            .map(|found| Event::Acquire(found.source.site))
    };
    graph.map(|action| match *action {
        Action::Declare { variable, .. } if handle.parts.contains(&variable.id()) => {
            let acquire = acquired(&|found| matches!(found.kind, AcquisitionKind::Declaration));
            [Event::Replace(variable.site)].into_iter().chain(acquire).collect()
        }
        Action::Evaluate(expression, usage) => {
            let is_written = usage.can_change()
                && expression.call().is_none()
                && expression.spelling().is_some_and(|written| handle.parts.contains(&written));
            let change = match usage {
                Usage::Overwritten if is_written => Some(Event::Replace(expression.site)),
                _ if is_written => Some(Event::Havoc),
                _ => acquired(&|found| match found.kind {
                    AcquisitionKind::Assignment(assignment) => ptr::eq(assignment, expression),
                    AcquisitionKind::Filled => ptr::eq(found.source, expression),
                    AcquisitionKind::Declaration => false,
                }),
            };
            let own = uses.at(expression);
            let may_change_it = !handle.is_local
                && own.is_empty()
                && uses.may_write_member(expression, &handle.name);
            // As `dup2` does, a callee may give a closed descriptor's number a new meaning.
            let may_change_it = may_change_it
                || own == [Use::HandOn]
                    && expression.call().is_some_and(|call| {
                        call.arguments
                            .iter()
                            .any(|(given, _)| !given.ty.is_pointer() && uses.is_handle(given))
                    });
            let own = own.iter().map(|&kind| Event::Use(kind, expression.site));
            change.into_iter().chain(own).chain(may_change_it.then_some(Event::Havoc)).collect()
        }
        Action::Bounded(tested, bound)
            if uses.is_handle(tested) && !bound.admits(TYPICAL_HANDLE) =>
        {
            vec![Event::Absent]
        }
        Action::Outcome(call, is_nonzero) => {
            let is_failure = is_nonzero != matches!(call.ty.kind, TypeKind::Bool);
            let fills = acquisitions.iter().any(|found| {
                matches!(found.kind, AcquisitionKind::Filled) && ptr::eq(found.source, call)
            });
            let is_involved = fills || uses.at(call).contains(&Use::Release);
            (is_failure && is_involved).then_some(Event::Havoc).into_iter().collect()
        }
        Action::Turn(turn) => vec![Event::Turn(turn)],
        Action::Exit { site, .. } => vec![Event::Replace(site)],
        _ => Vec::new(),
    })
}

enum Event {
    Acquire(Site),
    Use(Use, Site),
    /// A test shows that it holds no resource.
    Absent,
    /// The value is gone.
    Replace(Site),
    /// Code that is not followed may have changed the handle.
    Havoc,
    Turn(Turn<Site>),
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Typestate {
    #[default]
    Unknown,
    Absent,
    Owned(Site),
    Released(Site),
}

#[derive(Default)]
struct Lifetime {
    violations: BTreeMap<(Violation, Site), BTreeSet<Site>>,
}

impl Analysis for Lifetime {
    type Event = Event;
    type State = Typestate;

    fn apply(&mut self, event: &Event, state: &mut Typestate, _: &mut flow::Path) {
        let mut report = |violation, site, cause| {
            self.violations.entry((violation, site)).or_default().insert(cause);
            Typestate::Unknown
        };
        *state = match (event, *state) {
            (Event::Acquire(site), _) => Typestate::Owned(*site),
            (Event::Replace(site), Typestate::Owned(acquired)) => {
                report(Violation::Leak, acquired, *site)
            }
            (Event::Use(Use::Release, site), Typestate::Released(first)) => {
                report(Violation::DoubleRelease, *site, first)
            }
            (Event::Use(Use::Access, site), Typestate::Released(release)) => {
                report(Violation::UseAfterRelease, *site, release)
            }
            (Event::Replace(_) | Event::Havoc, _)
            | (Event::Use(Use::HandOn, _), Typestate::Owned(_)) => Typestate::Unknown,
            (Event::Absent, _) | (Event::Use(..), Typestate::Absent) => Typestate::Absent,
            (Event::Use(Use::Release, site), _) => Typestate::Released(*site),
            (Event::Use(..) | Event::Turn(_), same) => same,
        };
    }
}

impl Holding for Lifetime {
    type Place = Site;

    fn turn(event: &Event) -> Option<Turn<Site>> {
        if let Event::Turn(turn) = event { Some(*turn) } else { None }
    }

    fn held(state: &Typestate) -> Vec<Site> {
        if let Typestate::Owned(site) = state { vec![*site] } else { Vec::new() }
    }

    fn take_losses(&mut self) -> Vec<(Site, Site)> {
        let violations = std::mem::take(&mut self.violations).into_iter();
        let leaks = violations.filter(|((violation, _), _)| *violation == Violation::Leak);
        leaks.flat_map(|((_, site), ends)| ends.into_iter().map(move |end| (site, end))).collect()
    }
}
