//! Reduces a unit's functions to their lock events.

use std::collections::BTreeSet;
use std::ptr;

use rustc_hash::FxHashMap;

use super::event::{self, Acquire, Body, Event, Keeper, Point, Role, Slot};
use super::path::{Path, Root};
use super::resolve::{Aliases, Resolver};
use super::vocabulary::{self, Verb};
use crate::flow::{self, Action, Exit};
use crate::tree::{
    Call, Expr, ExprKind, Function, Site, Stmt, SymbolId, Type, TypeKind, Unit, Usage,
};

pub fn extract(unit: &Unit, main_file: &std::path::Path) -> Vec<Body> {
    let aliases = Aliases::of(unit, main_file);
    let real = unit.functions.iter().filter(|function| !function.has_undecided_branches);
    real.filter_map(|function| body(unit, function, Resolver::new(&aliases, function))).collect()
}

fn body<'tree>(
    unit: &Unit,
    function: &'tree Function,
    resolver: Resolver<'_, 'tree>,
) -> Option<Body> {
    let actions = flow::build(function);
    let slots = actions.events().filter_map(|action| match action {
        Action::Declare { variable, slot } if variable.ty.record().is_some() => {
            Some((variable.id(), *slot))
        }
        _ => None,
    });
    let mut extraction = Extraction {
        function,
        resolver,
        slots: slots.collect(),
        keepers: FxHashMap::default(),
        released: BTreeSet::new(),
        handed_on: BTreeSet::new(),
    };
    extraction.find_keepers();
    extraction.find_releases();
    let mut graph = actions.map(|&action| extraction.events(action));
    let used: BTreeSet<_> =
        graph.events_mut().flat_map(Event::paths_mut).filter_map(|path| path.variable()).collect();
    let mut births = extraction.births();
    births.retain(|(variable, _)| used.contains(variable));
    let matters = |event: &Event| {
        matches!(event, Event::Acquire(_) | Event::Release(_) | Event::Adopt(..) | Event::Call(_))
    };
    let declaration = &function.declaration;
    (graph.events().any(matters) || !function.overrides.is_empty()).then(|| Body {
        symbol: function.symbol().clone(),
        file: unit.location(function.site).file,
        role: match declaration {
            _ if declaration.is_constructor => Role::Constructor,
            _ if declaration.is_declared_to_lock => Role::DeclaredToLock,
            _ if function.is_lambda => Role::Lambda,
            _ => Role::Plain,
        },
        has_result: !matches!(declaration.result.kind, TypeKind::Void),
        overrides: function.overrides.clone(),
        births,
        graph,
    })
}

struct Extraction<'a, 'tree> {
    function: &'tree Function,
    resolver: Resolver<'a, 'tree>,
    /// Of the variables that could be guards.
    slots: FxHashMap<SymbolId, Slot>,
    /// For the calls whose result outlasts their statement.
    keepers: FxHashMap<*const Call, Keeper>,
    /// The locks that the function unlocks somewhere.
    released: BTreeSet<Path>,
    /// Those that a cleanup handler, a lambda or a library may unlock.
    handed_on: BTreeSet<Path>,
}

impl<'tree> Extraction<'_, 'tree> {
    fn find_keepers(&mut self) {
        let mut kept = Vec::new();
        self.function.body.each_statement(&mut |statement| match statement {
            Stmt::Declare(variable, Some(value)) => {
                kept.push((
                    value,
                    self.slots.get(&variable.id()).map(|&slot| Keeper::Variable(slot)),
                ));
            }
            Stmt::Initialize(_, value) | Stmt::Return(_, Some((value, _))) => {
                kept.push((value, Some(Keeper::Outliving)))
            }
            _ => {}
        });
        self.function.body.each_expression(&mut |expression, _| {
            if let Some(call) = expression.call().filter(|call| &*call.name == "operator=") {
                let keeper =
                    call.object().and_then(|target| self.slot(target)).map(Keeper::Variable);
                kept.extend(call.argument(0).map(|value| (value, keeper)));
            }
        });
        for (value, keeper) in kept {
            let call = value.without_casts().without_copies().without_casts().call();
            self.keepers.extend(call.map(ptr::from_ref).zip(keeper));
        }
    }

    fn births(&self) -> Vec<(SymbolId, Point)> {
        let mut births = Vec::new();
        self.function.body.each_statement(&mut |statement| match statement {
            Stmt::Declare(variable, value) if !variable.is_static() => {
                let is_object = variable.ty.record().is_some() && !variable.ty.is_smart_pointer();
                if is_object || value.as_ref().is_some_and(vocabulary::creates_object) {
                    births.push((variable.id(), self.point(variable.site)));
                }
            }
            _ => {}
        });
        births
    }

    fn find_releases(&mut self) {
        let function = self.function;
        function.body.each_expression(&mut |expression, usage| match &expression.kind {
            ExprKind::Lambda(lambda) => {
                lambda.function.body.each_expression_with_lambdas(&mut |inner, usage| {
                    self.handed_on.extend(self.unlocked_by(inner, usage));
                    let helper =
                        inner.call().filter(|call| vocabulary::suggests_releasing(&call.name));
                    self.handed_on.extend(
                        helper
                            .into_iter()
                            .flat_map(|call| self.operand_paths(call))
                            .collect::<Vec<_>>(),
                    );
                })
            }
            ExprKind::Call(call)
                if vocabulary::operation(call, &expression.ty, usage).is_some() =>
            {
                self.released.extend(self.unlocked_by(expression, usage));
            }
            ExprKind::Call(call)
                if call.is(|callee| !callee.is_system && !callee.is_constructor)
                    || vocabulary::keeps_its_lock(call) => {}
            ExprKind::Call(call) => {
                self.hand_on(call.arguments.iter().map(|(argument, _)| argument))
            }
            ExprKind::Other(parts) => self.hand_on(parts.iter().map(|(part, _)| part)),
            _ => {}
        });
        // A pointer that is only stored serves a cleanup attribute, or `pthread_cleanup_push`.
        function.body.each_statement(&mut |statement| match statement {
            Stmt::Declare(variable, Some(value))
                if variable.has_cleanup || variable.ty.target().record().is_none() =>
            {
                self.hand_on([value].into_iter().filter(|value| value.ty.is_pointer()));
            }
            _ => {}
        });
    }

    fn hand_on<'e>(&mut self, values: impl Iterator<Item = &'e Expr>) {
        let could_be_lock = |value: &&Expr| {
            let ty = value.without_casts().ty.target();
            ty.is_unknown()
                || ty.record().is_some_and(|class| class.name.is_empty())
                || vocabulary::is_lock_class(ty)
        };
        let paths: Vec<_> =
            values.filter(could_be_lock).filter_map(|value| self.resolver.path(value)).collect();
        self.handed_on.extend(paths);
    }

    fn unlocked_by(&self, expression: &Expr, usage: Usage) -> Option<Path> {
        let (verb, locks) = vocabulary::operation(expression.call()?, &expression.ty, usage)?;
        (verb == Verb::Unlock).then(|| self.resolver.path(locks[0]))?
    }

    fn operand_paths(&self, call: &Call) -> Vec<Path> {
        call.receiver
            .iter()
            .chain(&call.arguments)
            .filter_map(|(operand, _)| self.resolver.path(operand))
            .collect()
    }

    fn slot(&self, expression: &Expr) -> Option<Slot> {
        self.slots.get(&expression.without_casts().variable()?.id()).copied()
    }

    /// An `#include` inside a function is not told apart.
    fn point(&self, site: Site) -> Point {
        let Site { line, column, .. } =
            if site.file == self.function.site.file { site } else { self.function.site };
        Point { line, column }
    }

    fn events(&self, action: Action) -> Vec<Event> {
        match action {
            Action::Evaluate(expression, usage) => {
                expression.call().map_or(Vec::new(), |call| self.call(expression, call, usage))
            }
            Action::Outcome(expression, is_nonzero) => {
                self.outcome(expression, is_nonzero).into_iter().collect()
            }
            Action::Consume(moved, _) => {
                let slot = self.slot(moved).filter(|_| vocabulary::is_lock_class(&moved.ty));
                slot.map(Event::DropGuard).into_iter().collect()
            }
            Action::ScopeEnd(slot) if !self.slots.is_empty() => {
                vec![Event::ScopeEnd(slot)]
            }
            Action::Exit(exit) => self.exit(exit),
            _ => Vec::new(),
        }
    }

    fn exit(&self, Exit { site, is_throw, value }: Exit) -> Vec<Event> {
        let value = value.map(Expr::without_copies);
        let guard = value.and_then(|value| self.slot(value)).map(Event::ReturnGuard);
        // Whoever returns an object that it locked leaves the unlocking to its caller.
        let result = &self.function.declaration.result;
        let object = value.filter(|_| result.is_pointer() || result.is_reference());
        let object = object
            .and_then(|object| self.resolver.path(object))
            .filter(|path| path.root != Root::This);
        let exit = Event::Exit { at: self.point(site), is_throw };
        guard.into_iter().chain(object.map(Event::Doubt)).chain([exit]).collect()
    }

    fn call(&self, expression: &Expr, call: &Call, usage: Usage) -> Vec<Event> {
        let Some((verb, locks)) = vocabulary::operation(call, &expression.ty, usage) else {
            return self
                .ordinary_call(expression, call, usage)
                .map(Event::Call)
                .into_iter()
                .collect();
        };
        let paths = || locks.iter().filter_map(|lock| self.resolver.path(lock));
        match verb {
            Verb::Lock { is_shared } => vec![self.acquire(expression, &locks, is_shared, true)],
            // Whether a guard got its lock is asked later, if at all.
            Verb::Attempt { is_shared, .. } if call.is(|callee| callee.is_constructor) => {
                vec![self.acquire(expression, &locks, is_shared, false)]
            }
            Verb::Attempt { .. } | Verb::Defer => Vec::new(),
            Verb::Adopt => {
                paths().map(|lock| Event::Adopt(lock, self.keeper_of_result(call))).collect()
            }
            Verb::Unlock => match self.guard_slot(locks[0]) {
                Some(slot) => vec![Event::DropGuard(slot)],
                None => paths().map(Event::Release).collect(),
            },
        }
    }

    fn outcome(&self, expression: &Expr, is_nonzero: bool) -> Option<Event> {
        match vocabulary::operation(expression.call()?, &expression.ty, Usage::Tested)? {
            (Verb::Attempt { is_shared, success }, locks) if success == is_nonzero => {
                Some(self.acquire(expression, &locks, is_shared, false))
            }
            // An error code; or, from a method, a truth value that could mean either.
            (Verb::Lock { .. }, locks) if is_nonzero || expression.call()?.receiver.is_some() => {
                self.resolver.path(locks.first()?).map(Event::Doubt)
            }
            _ => None,
        }
    }

    /// The slot of a local that holds a lock without being one.
    fn guard_slot(&self, lock: &Expr) -> Option<Slot> {
        let id = lock.without_casts().variable()?.id();
        let is_itself = self.resolver.path(lock).is_some_and(|path| path.declaration() == Some(id));
        let is_result = self.resolver.aliases.is_result_of_call(id);
        self.slot(lock).filter(|_| vocabulary::is_std_guard(&lock.ty) || !is_itself || is_result)
    }

    fn keeper_of_result(&self, call: &Call) -> Keeper {
        self.keepers.get(&ptr::from_ref(call)).copied().unwrap_or(Keeper::Temporary)
    }

    fn acquire(&self, expression: &Expr, locks: &[&Expr], is_shared: bool, waits: bool) -> Event {
        let call = expression.call().expect("an operation is a call");
        let with_keeper = |&lock: &&Expr| {
            let path = self.resolver.path(lock)?;
            let keeper = match self.guard_slot(lock) {
                _ if call.is(|callee| callee.is_constructor) => self.keeper_of_result(call),
                Some(slot) => Keeper::Variable(slot),
                None if self.can_follow(lock, &path) => Keeper::Function,
                None => Keeper::Unknown,
            };
            Some((path, keeper))
        };
        let is_shared = is_shared || locks.iter().any(|lock| lock.ty.is_std(&["shared_lock"]));
        let locks = locks.iter().filter_map(with_keeper).collect();
        Event::Acquire(Acquire { locks, at: self.point(expression.site), is_shared, waits })
    }

    /// Whether a missing `unlock` would really be missing.
    fn can_follow(&self, lock: &Expr, path: &Path) -> bool {
        // The destructor of a reverse guard takes back what its constructor let go.
        let restores = self.function.declaration.name.starts_with('~') && path.is_borrowed();
        let could_be_guard = vocabulary::is_std_guard(&lock.ty)
            || lock.ty.is_unknown() && !self.released.contains(path);
        // One loop may lock every element, and another unlock them.
        let is_paired = !path.varies() || self.released.contains(path);
        !could_be_guard
            && !restores
            && is_paired
            && !self.resolver.aliases.is_unsteady(path)
            && !self.handed_on.iter().any(|handed| path.starts_with(handed))
    }

    fn ordinary_call(&self, expression: &Expr, call: &Call, usage: Usage) -> Option<event::Call> {
        let mut operands = call.arguments.iter().map(|(argument, _)| argument);
        let is_in_new_thread = call.is_std(&["thread", "jthread", "async"]);
        let (callee, object) = if is_in_new_thread {
            let start = operands.find_map(Expr::function)?;
            (start, start.is_method.then(|| operands.next()).flatten())
        } else {
            (&**call.callee.as_ref().filter(|callee| !callee.is_system)?, call.object())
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
        Some(event::Call {
            callee: callee.symbol.id,
            receiver: if is_own_lambda {
                Some(Path::new(Root::This))
            } else {
                object.and_then(path)
            },
            arguments,
            at: self.point(expression.site),
            keeper: self.keeper_of_result(call),
            is_in_new_thread,
            is_tested: usage == Usage::Tested,
            is_named_like_release: vocabulary::suggests_releasing(&callee.name),
        })
    }
}

/// Leaving the other arguments out keeps the cache small.
fn could_lead_to_lock(ty: &Type) -> bool {
    !ty.is_scalar()
        && !ty.is_std(&["basic_string", "basic_string_view", "basic_ostream", "function"])
}
