//! The lock events of each action.

use super::point;
use super::survey::Survey;
use crate::flow::Action;
use crate::locks::event::{
    self, Acquire, CallKind, Event, INCOMING, Mutex, Number, Owner, Release,
};
use crate::locks::path::{Argument, Path, Root};
use crate::locks::resolve;
use crate::locks::vocabulary::{self, Verb};
use crate::tree::{Call, Callee, Expr, ExprKind, Site, Type, TypeKind, Usage};

impl Survey<'_, '_> {
    pub fn events(&self, action: Action) -> Vec<Event> {
        let event = match action {
            Action::Evaluate(expression, usage) => match &expression.kind {
                ExprKind::Call(call) => return self.call(expression, call, usage),
                ExprKind::Delete(pointer) => {
                    let (class, object) = (pointer.ty.target(), self.resolver.path(pointer));
                    let number = self.number(expression);
                    let call = self.destruction(class, object.clone(), expression.site, number);
                    return call.into_iter().chain(object.map(Event::Havoc)).collect();
                }
                _ => self.change(expression, usage),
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
                self.number(variable),
            ),
            Action::ScopeEnd(slot) => self.has_objects().then_some(Event::ScopeEnd(slot)),
            Action::Return(value) => self.result(value.without_copies()),
            Action::Turn(turn) => Some(Event::Turn(turn.map(|at| point(self.function, at)))),
            Action::Exit { site, is_throw } => {
                Some(Event::Exit { at: point(self.function, site), is_throw })
            }
            Action::Declare { variable, .. } => (!variable.is_static())
                .then(|| Event::Rebind(variable.id(), point(self.function, variable.site))),
            Action::Bounded(..) => None,
        };
        event.into_iter().collect()
    }

    fn change(&self, place: &Expr, usage: Usage) -> Option<Event> {
        let is_changed = usage.can_change() && place.ty.referent().is_scalar()
            || usage == Usage::Overwritten && place.ty.is_smart_pointer();
        let input = resolve::input(place).filter(|_| is_changed)?;
        Some(Event::Rebind(input, point(self.function, place.site)))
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
        if let Some(event) = self.library_call(call) {
            return vec![event];
        }
        let Some((verb, locks)) = vocabulary::operation(call, &expression.ty, usage) else {
            return self.ordinary_call(expression, call, usage).into_iter().collect();
        };
        let paths = locks.iter().filter_map(|lock| self.resolver.path(lock));
        match verb {
            Verb::Lock { is_shared } => {
                vec![self.acquire(expression, call, &locks, is_shared, true)]
            }
            // Whether a guard got its lock is asked later, if at all.
            Verb::Attempt { is_shared, .. } if call.is(|callee| callee.is_constructor) => {
                vec![self.acquire(expression, call, &locks, is_shared, false)]
            }
            Verb::Attempt { .. } | Verb::Defer => Vec::new(),
            Verb::Adopt => {
                paths.map(|lock| Event::Adopt(lock, self.owner_of_result(call))).collect()
            }
            Verb::Unlock => {
                let (guard, is_by_guard) =
                    (self.guard_slot(locks[0]), vocabulary::is_std_guard(&locks[0].ty));
                let (number, at) = (self.number(expression), point(self.function, expression.site));
                let field = resolve::field(locks[0]);
                let release = |lock| Release { number, lock, field, at, guard, is_by_guard };
                paths.map(release).map(Event::Release).collect()
            }
        }
    }

    /// The calls that end the life of a lock, or a guard's duty to it.
    fn library_call(&self, call: &Call) -> Option<Event> {
        if let Some(mutex) = vocabulary::destroyed_mutex(call) {
            return self.resolver.path(mutex).map(Event::Destroy);
        }
        match (&*call.name, call.object()) {
            ("free", None) => self.resolver.path(call.argument(0)?).map(Event::Havoc),
            ("release", Some(guard)) if vocabulary::is_std_guard(&guard.ty) => {
                Some(Event::MoveGuard(self.slot(guard)?, Owner::Unknown))
            }
            _ => None,
        }
    }

    fn outcome(&self, expression: &Expr, is_nonzero: bool) -> Option<Event> {
        let call = expression.call()?;
        if call.is_std(&["owns_lock", "operator bool"]) {
            let guard = call.object().filter(|guard| vocabulary::is_std_guard(&guard.ty))?;
            return match is_nonzero {
                true => self.resolver.path(guard).map(Event::Havoc),
                false => Some(Event::MoveGuard(self.slot(guard)?, Owner::Temporary)),
            };
        }
        let Some((verb, locks)) = vocabulary::operation(call, &expression.ty, Usage::Tested) else {
            let is_followed = call.is(|callee| !callee.is_system);
            return is_followed.then(|| Event::Outcome(self.number(expression), is_nonzero));
        };
        let lock = || self.resolver.path(locks.first()?);
        match verb {
            Verb::Attempt { is_shared, success } if success == is_nonzero => {
                Some(self.acquire(expression, call, &locks, is_shared, false))
            }
            // The path may have been ruled out in a way that the engine cannot see.
            Verb::Attempt { .. } => lock().map(Event::Miss),
            // A method's truth value could mean either.
            Verb::Lock { .. } if call.receiver.is_some() => lock().map(Event::Havoc),
            Verb::Lock { .. } if is_nonzero => lock().map(Event::Fail),
            _ => None,
        }
    }

    fn acquire(
        &self,
        expression: &Expr,
        call: &Call,
        locks: &[&Expr],
        is_shared: bool,
        waits: bool,
    ) -> Event {
        let describe = |&lock: &&Expr| {
            let path = self.resolver.path(lock)?;
            let owner = match self.guard_slot(lock) {
                _ if call.is(|callee| callee.is_constructor) => self.owner_of_result(call),
                Some(slot) => Owner::Variable(slot),
                None if self.can_follow(lock, &path) => Owner::Function,
                None => Owner::Unknown,
            };
            let kind = vocabulary::mutex_kind(call, lock);
            Some((path, owner, Mutex { kind, field: resolve::field(lock) }))
        };
        Event::Acquire(Acquire {
            number: self.number(expression),
            locks: locks.iter().filter_map(describe).collect(),
            at: point(self.function, expression.site),
            is_shared: is_shared || locks.iter().any(|lock| lock.ty.is_std(&["shared_lock"])),
            waits,
        })
    }

    fn destruction(
        &self,
        class: &Type,
        object: Option<Path>,
        site: Site,
        number: Number,
    ) -> Option<Event> {
        Some(Event::Call(event::Call {
            number,
            callee: class.record()?.destructor?,
            receiver: object,
            arguments: Vec::new(),
            at: point(self.function, site),
            owner: Owner::Temporary,
            kind: CallKind::Destruction,
            is_tested: false,
            is_stored_number: false,
            is_named_like_release: false,
        }))
    }

    fn ordinary_call(&self, expression: &Expr, call: &Call, usage: Usage) -> Option<Event> {
        let (callee, object, operands, kind) = match vocabulary::thread_start(call) {
            Some((start, mut operands)) => {
                let has_object = start.is_some_and(|it| it.is_method) && !operands.is_empty();
                (start, has_object.then(|| operands.remove(0)), operands, CallKind::InNewThread)
            }
            None => {
                let callee: &Callee = call.callee.as_ref().filter(|callee| !callee.is_system)?;
                let operands = call.arguments.iter().map(|(argument, _)| argument);
                (Some(callee), call.object(), operands.collect(), CallKind::Direct)
            }
        };
        // In a lambda that this function made, `this` is this function's.
        let is_own_lambda = object.and_then(Expr::variable).is_some_and(|closure| {
            self.function.declares(closure)
                && closure.ty.record().is_some_and(|class| class.name.is_empty())
        });
        let mut arguments: Vec<_> = operands.into_iter().map(|it| self.argument(it)).collect();
        while arguments.pop_if(|last| *last == Argument::Unknown).is_some() {}
        let is_number = matches!(expression.ty.kind, TypeKind::Number | TypeKind::Enum { .. });
        Some(Event::Call(event::Call {
            number: self.number(expression),
            callee: callee.map_or(0, |callee| callee.symbol.id),
            receiver: match is_own_lambda {
                true => Some(Path::new(Root::This)),
                false => object.and_then(|object| self.object(object)),
            },
            arguments,
            at: point(self.function, expression.site),
            owner: self.owner_of_result(call),
            kind,
            is_tested: self.is_tested(expression),
            is_stored_number: is_number && usage != Usage::Tested,
            is_named_like_release: callee
                .is_some_and(|it| vocabulary::suggests_releasing(&it.name)),
        }))
    }

    fn object(&self, operand: &Expr) -> Option<Path> {
        could_lead_to_lock(operand.ty.target()).then(|| self.resolver.path(operand))?
    }

    fn argument(&self, operand: &Expr) -> Argument {
        if operand.constant().is_some() || operand.ty.is_scalar() && !operand.ty.is_pointer() {
            return Argument::Number(self.resolver.number(operand));
        }
        self.object(operand).map_or(Argument::Unknown, Argument::Object)
    }
}

/// Leaving the other arguments out keeps the cache small.
fn could_lead_to_lock(ty: &Type) -> bool {
    !ty.is_scalar()
        && !ty.is_std(&["basic_string", "basic_string_view", "basic_ostream", "function"])
}
