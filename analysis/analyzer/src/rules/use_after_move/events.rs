//! What each action of a function means for one object that it moves.

use std::ptr;

use rustc_hash::FxHashSet;

use super::idioms::{
    copies, keeps_members, may_decline, move_targets, steps_after_last_round, synchronizes,
    takes_forwarded,
};
use super::object::{Object, Step, last_step};
use crate::flow::Action;
use crate::tree::{Call, Expr, ExprKind, Function, Lambda, Site, Stmt, SymbolId, Unit, Usage};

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
/// The methods of the standard library that always take an rvalue's value.
const TAKERS: &[&str] = &["emplace_back", "operator=", "push", "push_back", "push_front"];

pub enum Event {
    Move {
        site: Site,
        /// What receives it is known to take the value, and not only to be able to.
        is_taken: bool,
    },
    Use(Site),
    /// A method that changes it is called, and its class may have meant that for a moved object.
    Reuse(Site),
    /// It has a value again, or the code shows that it knows that it may have none.
    Settled,
    /// Code runs that could reach it by another way, and give it a value.
    Unseen {
        /// It is the call that the value is moved into.
        is_recipient: bool,
    },
}

pub struct Events<'a, 'tree> {
    unit: &'tree Unit,
    object: &'a Object<'tree>,
    /// The lambdas that initialize variables. They run where those are used.
    lambdas: Vec<(SymbolId, &'tree Lambda)>,
    last_steps: Vec<&'tree Expr>,
    move_targets: Vec<SymbolId>,
    /// The expressions that only lead to another, which says what happens.
    passed: FxHashSet<*const Expr>,
}

impl<'a, 'tree> Events<'a, 'tree> {
    pub fn new(unit: &'tree Unit, function: &'tree Function, object: &'a Object<'tree>) -> Self {
        let mut passed = FxHashSet::default();
        let mut pass = |mut expression: &Expr| {
            passed.insert(ptr::from_ref(expression));
            while let ExprKind::Cast(operand) = &expression.kind {
                expression = operand;
                passed.insert(ptr::from_ref(expression));
            }
        };
        let is_outside = |from: &&Expr| {
            !Object::of(from.without_casts()).is_some_and(|other| object.contains(&other))
        };
        function.body.each_expression(&mut |expression, _| {
            let from = match (last_step(expression), expression.call()) {
                (Some((from, Step::Member(_))), _) => Some(from),
                (Some((from, Step::Pointee)), _) => Some(from).filter(is_outside),
                (None, Some(call)) if call.is_std(&["has_value", "operator bool"]) => {
                    call.object().filter(is_outside)
                }
                (None, Some(call)) if keeps_members(unit, call, object) => call.object(),
                _ => None,
            };
            from.into_iter().for_each(&mut pass);
        });
        Events {
            unit,
            object,
            lambdas: named_lambdas(function),
            last_steps: steps_after_last_round(object, function),
            move_targets: move_targets(object, function),
            passed,
        }
    }

    pub fn of(&self, action: Action) -> Option<Event> {
        let object = self.object;
        match action {
            Action::Outcome(test, _) => (test.variables().iter())
                .any(|tested| self.move_targets.contains(&tested.id()))
                .then_some(Event::Settled),
            Action::Exit { .. } => Some(Event::Settled),
            Action::Declare { variable, .. } if object.starts_at(variable) => Some(Event::Settled),
            Action::Declare { variable, .. } | Action::Destroy(variable) => (!object.is_direct()
                && variable.ty.record().is_some_and(|class| synchronizes(&class.name)))
            .then_some(Event::Settled),
            Action::Consume(moved, call) if object.is_named_by(moved) => {
                self.moved(moved.site, call)
            }
            Action::Evaluate(step, _) if self.last_steps.iter().any(|&it| ptr::eq(it, step)) => {
                Some(Event::Settled)
            }
            Action::Evaluate(expression, usage) if object.is_direct() => {
                self.evaluation(expression, usage)
            }
            Action::Evaluate(expression, usage) => {
                self.evaluation(expression, usage).or_else(|| self.effect(expression))
            }
            _ => None,
        }
    }

    fn moved(&self, site: Site, call: Option<&Call>) -> Option<Event> {
        let is_declined = call.is_some_and(|call| {
            may_decline(call)
                || self.unit.text.forwards.contains(&site) && !takes_forwarded(self.unit, call)
        });
        let is_taken = call.is_none_or(|call| {
            call.is(|it| it.is_copy_or_move_constructor || it.is_std && it.is_constructor)
                || call.is_std(TAKERS)
        });
        (!is_declined).then_some(Event::Move { site, is_taken })
    }

    fn evaluation(&self, expression: &Expr, usage: Usage) -> Option<Event> {
        let is_passed = self.passed.contains(&ptr::from_ref(expression));
        match &expression.kind {
            ExprKind::Lambda(lambda) => {
                let is_named = self.lambdas.iter().any(|(_, named)| ptr::eq(*named, lambda));
                self.read_by_reference(lambda).filter(|_| !is_named)
            }
            ExprKind::Variable(closure) if !self.object.starts_at(closure) => {
                let (_, lambda) = self.lambdas.iter().find(|(id, _)| *id == closure.id())?;
                self.read_by_reference(lambda).filter(|_| usage != Usage::Discarded)
            }
            ExprKind::Call(call)
                if self.object.ty.is_std(EMPTIED) && self.operand(call).is_some() =>
            {
                self.call_on_emptied(call, usage)
            }
            _ if is_passed => None,
            _ => self.access(expression, usage),
        }
    }

    fn access(&self, expression: &Expr, usage: Usage) -> Option<Event> {
        let (object, accessed) = (self.object, Object::of(expression)?);
        let is_renewed = matches!(usage, Usage::Overwritten | Usage::Escaped);
        if object.contains(&accessed) {
            return match usage {
                Usage::Discarded => None,
                // A move copies the numbers in an object, and the pointers unless it owns them.
                Usage::Read | Usage::Tested
                    if accessed.ty.is_scalar()
                        && (!accessed.ty.is_pointer() || object.ty.is_std(&["pair"])) =>
                {
                    None
                }
                _ if is_renewed => Some(Event::Settled),
                Usage::Modified
                    if object.is(&accessed)
                        && object
                            .ty
                            .record()
                            .is_some_and(|it| !it.is_std && it.destructor.is_some()) =>
                {
                    Some(Event::Reuse(expression.site))
                }
                Usage::Consumed => Some(Event::Use(expression.site)),
                _ => (!object.ty.is_std(EMPTIED)).then_some(Event::Use(expression.site)),
            };
        }
        let is_settled = if accessed.contains(object) {
            // The object around a moved member may well be usable without it.
            usage.can_change()
        } else if accessed.leads_to(object) {
            !matches!(usage, Usage::Discarded | Usage::Tested)
        } else {
            // Another pointer may lead to the same object.
            let is_alike = match object.member() {
                Some(_) => accessed.member().is_some_and(|field| object.passes(field)),
                None => accessed.ty.identity == object.ty.identity,
            };
            is_renewed && is_alike && !object.is_direct()
        };
        is_settled.then_some(Event::Settled)
    }

    /// What a call or an assignment does to an object behind a pointer, once it has its operands.
    fn effect(&self, expression: &Expr) -> Option<Event> {
        let call = expression.call();
        if call.is_none() && !matches!(expression.kind, ExprKind::Assign(..)) {
            return None;
        }
        let operands = expression.operands(Usage::Read);
        let settles = |&(operand, usage): &(&Expr, Usage)| {
            matches!(self.evaluation(operand.without_casts(), usage), Some(Event::Settled))
                && operand.call().is_none()
        };
        if operands.iter().any(settles) || call.is_some_and(|call| synchronizes(&call.name)) {
            return Some(Event::Settled);
        }
        let is_recipient = operands.iter().any(|(operand, _)| {
            matches!(&operand.without_copies().kind, ExprKind::Move(it) if self.object.is_named_by(it))
        });
        let is_inert = |call: &Call| {
            call.is(|it| it.is_std || it.is_copy_or_move_constructor) && &*call.name != "operator()"
        };
        (!call.is_none_or(is_inert)).then_some(Event::Unseen { is_recipient })
    }

    /// The operand of `call` that is the object.
    fn operand<'call>(&self, call: &'call Call) -> Option<&'call (Expr, Usage)> {
        let mut operands = call.receiver.iter().chain(&call.arguments);
        operands.find(|(operand, _)| self.object.is_named_by(operand.without_casts()))
    }

    fn call_on_emptied(&self, call: &Call, result_usage: Usage) -> Option<Event> {
        let (operand, usage) = self.operand(call)?;
        let takes_value = matches!(&*call.name, "get" | "release") && result_usage != Usage::Tested;
        if call.receiver.is_some() && (NEEDS_A_VALUE.contains(&&*call.name) || takes_value) {
            Some(Event::Use(operand.site))
        } else {
            (call.receiver.is_some() || *usage == Usage::Tested).then_some(Event::Settled)
        }
    }

    /// What lies behind a pointer may have a value again by the time that the lambda runs.
    fn read_by_reference(&self, lambda: &Lambda) -> Option<Event> {
        if !self.object.is_direct() || copies(lambda, self.object) {
            return None;
        }
        let mut first = None;
        lambda.function.body.each_expression(&mut |expression, usage| {
            if first.is_none() && Object::of(expression).is_some_and(|it| self.object.contains(&it))
            {
                first = self.access(expression, usage);
            }
        });
        first
    }
}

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
