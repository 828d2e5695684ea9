//! The lock events of each action.

use super::point;
use super::survey::Survey;
use crate::flow::Action;
use crate::locks::event::{self, Acquire, CallKind, Event, INCOMING, Owner};
use crate::locks::path::{Path, Root};
use crate::locks::vocabulary::{self, Verb};
use crate::tree::{Call, Expr, ExprKind, Site, Type, Usage};

impl Survey<'_, '_> {
    pub fn events(&self, action: Action) -> Vec<Event> {
        let event = match action {
            Action::Evaluate(expression, usage) => match &expression.kind {
                ExprKind::Call(call) => return self.call(expression, call, usage),
                ExprKind::Delete(pointer) => self.destruction(
                    pointer.ty.target(),
                    self.resolver.path(pointer),
                    expression.site,
                ),
                _ => None,
            },
            Action::Outcome(expression, is_nonzero) => self.outcome(expression, is_nonzero),
            Action::Consume(moved, call) => {
                let slot = self.slot(moved).filter(|_| vocabulary::is_lock_class(&moved.ty));
                let new_owner = call.map_or(Owner::Temporary, |call| self.owner_of_result(call));
                slot.map(|slot| Event::MoveGuard(slot, new_owner))
            }
            Action::Destroy(variable) => self.destruction(
                &variable.ty,
                Some(self.resolver.path_of_variable(variable)),
                variable.site,
            ),
            Action::ScopeEnd(slot) => self.has_objects().then_some(Event::ScopeEnd(slot)),
            Action::Return(value) => self.result(value.without_copies()),
            Action::Turn(turn) => Some(Event::Turn(turn.map(|at| point(self.function, at)))),
            Action::Exit { site, is_throw } => {
                Some(Event::Exit { at: point(self.function, site), is_throw })
            }
            Action::Bounded(..) | Action::Declare { .. } => None,
        };
        event.into_iter().collect()
    }

    /// Whoever returns a guard, or an object that it locked, leaves the unlocking to its caller.
    fn result(&self, value: &Expr) -> Option<Event> {
        let result = &self.function.declaration.result;
        if result.is_pointer() || result.is_reference() {
            self.resolver.path(value).filter(|path| path.root != Root::This).map(Event::Havoc)
        } else {
            Some(Event::MoveGuard(self.slot(value)?, Owner::Outliving))
        }
    }

    fn call(&self, expression: &Expr, call: &Call, usage: Usage) -> Vec<Event> {
        if let Some(slot) = self.assigned_guard(call) {
            return vec![
                Event::MoveGuard(slot, Owner::Temporary),
                Event::MoveGuard(INCOMING, Owner::Variable(slot)),
            ];
        }
        let Some((verb, locks)) = vocabulary::operation(call, &expression.ty, usage) else {
            return self.ordinary_call(expression, call, usage).into_iter().collect();
        };
        let paths = locks.iter().filter_map(|lock| self.resolver.path(lock));
        match verb {
            Verb::Lock { is_shared } => vec![self.acquire(expression, &locks, is_shared, true)],
            // Whether a guard got its lock is asked later, if at all.
            Verb::Attempt { is_shared, .. } if call.is(|callee| callee.is_constructor) => {
                vec![self.acquire(expression, &locks, is_shared, false)]
            }
            Verb::Attempt { .. } | Verb::Defer => Vec::new(),
            Verb::Adopt => {
                paths.map(|lock| Event::Adopt(lock, self.owner_of_result(call))).collect()
            }
            Verb::Unlock => match self.guard_slot(locks[0]) {
                Some(slot) => vec![Event::MoveGuard(slot, Owner::Temporary)],
                None => paths.map(Event::Release).collect(),
            },
        }
    }

    fn outcome(&self, expression: &Expr, is_nonzero: bool) -> Option<Event> {
        let call = expression.call()?;
        if call.is_std(&["owns_lock", "operator bool"]) && !is_nonzero {
            let guard = call.object().filter(|guard| vocabulary::is_std_guard(&guard.ty))?;
            return Some(Event::MoveGuard(self.slot(guard)?, Owner::Temporary));
        }
        match vocabulary::operation(call, &expression.ty, Usage::Tested)? {
            (Verb::Attempt { is_shared, success }, locks) if success == is_nonzero => {
                Some(self.acquire(expression, &locks, is_shared, false))
            }
            // An error code; or, from a method, a truth value that could mean either.
            (Verb::Lock { .. }, locks) if is_nonzero || call.receiver.is_some() => {
                self.resolver.path(locks.first()?).map(Event::Havoc)
            }
            _ => None,
        }
    }

    fn acquire(&self, expression: &Expr, locks: &[&Expr], is_shared: bool, waits: bool) -> Event {
        let guard = expression.call().filter(|call| call.is(|callee| callee.is_constructor));
        let with_owner = |&lock: &&Expr| {
            let path = self.resolver.path(lock)?;
            let owner = match (guard, self.guard_slot(lock)) {
                (Some(guard), _) => self.owner_of_result(guard),
                (_, Some(slot)) => Owner::Variable(slot),
                _ if self.can_follow(lock, &path) => Owner::Function,
                _ => Owner::Unknown,
            };
            Some((path, owner))
        };
        Event::Acquire(Acquire {
            locks: locks.iter().filter_map(with_owner).collect(),
            at: point(self.function, expression.site),
            is_shared: is_shared || locks.iter().any(|lock| lock.ty.is_std(&["shared_lock"])),
            waits,
        })
    }

    fn destruction(&self, class: &Type, object: Option<Path>, site: Site) -> Option<Event> {
        Some(Event::Call(event::Call {
            callee: class.record()?.destructor?,
            receiver: object,
            arguments: Vec::new(),
            at: point(self.function, site),
            owner: Owner::Temporary,
            kind: CallKind::Destruction,
            is_tested: false,
            is_named_like_release: false,
        }))
    }

    fn ordinary_call(&self, expression: &Expr, call: &Call, usage: Usage) -> Option<Event> {
        let mut operands = call.arguments.iter().map(|(argument, _)| argument);
        let (callee, object, kind) = if call.is_std(&["thread", "jthread", "async"]) {
            let start = operands.find_map(Expr::function)?;
            (start, start.is_method.then(|| operands.next()).flatten(), CallKind::InNewThread)
        } else {
            (
                &**call.callee.as_ref().filter(|callee| !callee.is_system)?,
                call.object(),
                CallKind::Direct,
            )
        };
        let path = |operand: &Expr| {
            self.resolver.path(operand).filter(|_| could_lead_to_lock(operand.ty.target()))
        };
        // In a lambda that this function made, `this` is this function's.
        let is_own_lambda = object.and_then(Expr::variable).is_some_and(|closure| {
            self.function.declares(closure)
                && closure.ty.record().is_some_and(|class| class.name.is_empty())
        });
        let mut arguments: Vec<_> = operands.map(path).collect();
        arguments.truncate(arguments.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        Some(Event::Call(event::Call {
            callee: callee.symbol.id,
            receiver: if is_own_lambda {
                Some(Path::new(Root::This))
            } else {
                object.and_then(path)
            },
            arguments,
            at: point(self.function, expression.site),
            owner: self.owner_of_result(call),
            kind,
            is_tested: usage == Usage::Tested,
            is_named_like_release: vocabulary::suggests_releasing(&callee.name),
        }))
    }
}

/// Leaving the other arguments out keeps the cache small.
fn could_lead_to_lock(ty: &Type) -> bool {
    !ty.is_scalar()
        && !ty.is_std(&["basic_string", "basic_string_view", "basic_ostream", "function"])
}
