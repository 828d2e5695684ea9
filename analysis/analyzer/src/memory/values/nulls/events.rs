//! What a function's actions mean for its pointers.

use rustc_hash::FxHashMap;

use super::super::library::{self, Cause, Need};
use super::super::search::{Events, key};
use super::super::syntax::{ExprSet, addressed, container, without_offset};
use super::pointer::{Pointer, is_owner, is_pointer, unwrapped};
use super::results;
use crate::flow::{Action, Bound};
use crate::memory::Context;
use crate::tree::{Assertion, Call, Expr, ExprKind, Function, Operator, Site, TypeKind, Usage};

pub enum Event<'a> {
    /// It gets a value, which is null if it has an origin and was not just [`Event::Spared`].
    Store {
        key: u64,
        origin: Option<Origin<'a>>,
    },
    /// On this path, the value that is about to be stored is not the null one.
    Spared(u64),
    /// A weak test is no sign that the pointer is ever null.
    Test {
        pointer: Pointer<'a>,
        is_null: bool,
        is_weak: bool,
    },
    Use {
        pointer: Pointer<'a>,
        at: &'a Expr,
        how: Use<'a>,
    },
    /// Something out of sight may check it.
    Vouch(u64),
    /// A place may change, and with it those that it selects or overlaps.
    Change {
        key: u64,
        place: &'a Expr,
    },
    Call(&'a Call),
    /// The index of one of the function's [assertions](Assertion).
    Assertion(usize),
    /// A branch that tests no pointer.
    Branch,
    Return(&'a Expr),
}

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Constant(Site),
    /// A call or a cast that can give null.
    Result(&'a Expr),
}

#[derive(Clone, Copy)]
pub enum Use<'a> {
    Dereferenced,
    /// The callee always dereferences it.
    Passed(&'a Call),
    /// It is passed with a count, and the callee leaves it alone if that is zero.
    PassedWithCount(&'a Call),
    /// The callee gets the address of an array inside the object.
    PartPassed,
    /// Another pointer is computed from it, which no test can then tell from a good one.
    Offset,
    Returned,
}

impl Use<'_> {
    /// Whether memory is sure to be touched.
    pub fn is_access(self) -> bool {
        matches!(self, Use::Dereferenced | Use::Passed(_))
    }
}

pub fn of<'a>(context: &Context<'a>, function: &Function) -> Events<Event<'a>> {
    let mut reader = Reader {
        context,
        function,
        unread: ExprSet::default(),
        containers: ExprSet::default(),
        stores: FxHashMap::default(),
        spared: FxHashMap::default(),
        shared: ExprSet::default(),
        asked: Vec::new(),
        questions: Vec::new(),
    };
    reader.survey();
    Events::new(context, function, |action, emit| reader.translate(action, emit))
}

struct Reader<'a, 'b> {
    context: &'b Context<'a>,
    function: &'b Function,
    /// The objects of which only the address is taken.
    unread: ExprSet,
    /// The objects of which only a part is meant.
    containers: ExprSet,
    /// For each assignment's target, its value.
    stores: FxHashMap<*const Expr, &'a Expr>,
    /// For each value that is stored unless null is, the pointers that it goes to.
    spared: FxHashMap<*const Expr, Vec<u64>>,
    /// The values that a chain of assignments stores.
    shared: ExprSet,
    /// The spellings of the calls whose results are tested on the spot.
    asked: Vec<u64>,
    /// The operands of all tested calls. `has(key)` vouches for `get(key)`.
    questions: Vec<(*const Expr, Vec<u64>)>,
}

impl<'a> Reader<'a, '_> {
    fn survey(&mut self) {
        // An element is not an address, though the tree shows its array's.
        self.function.body.each_expression(&mut |expression, _| {
            self.containers.extend(container(expression).map(key));
            if let ExprKind::Address(object) = &expression.kind
                && !self.containers.contains(&key(object))
            {
                let parts = std::iter::successors(Some(object.without_casts()), |it| container(it));
                self.unread.extend(parts.map(key));
            }
        });
        for action in self.context.graph(self.function).events() {
            if let Action::Evaluate(value, Usage::Tested) = *action {
                self.questions.extend(operands(value).map(|operands| (key(value), operands)));
            }
            match *action {
                Action::Declare { variable, value: Some(value), .. }
                    if is_pointer(&variable.ty) =>
                {
                    self.note_store(variable.id(), value)
                }
                Action::Evaluate(Expr { kind: ExprKind::Assign(target, value), .. }, _) => {
                    if let Some(pointer) = Pointer::of(target) {
                        self.stores.insert(key(target), value);
                        self.note_store(pointer.key, value);
                    }
                }
                Action::Evaluate(value, Usage::Tested)
                    if value.ty.is_pointer()
                        && matches!(value.kind, ExprKind::Call(_) | ExprKind::DynamicCast(_)) =>
                {
                    self.asked.extend(value.spelling())
                }
                _ => {}
            }
        }
    }

    fn note_store(&mut self, pointer: u64, value: &'a Expr) {
        // Of two pointers that get one result, a test of either does for both.
        if let ExprKind::Assign(..) = value.without_casts().kind {
            self.shared.insert(key(stored(value)));
        }
        let value = stored(value);
        let other = match &value.kind {
            ExprKind::Call(_) | ExprKind::DynamicCast(_) => Some(value),
            _ => null_or(value),
        };
        other.into_iter().for_each(|it| self.spared.entry(key(it)).or_default().push(pointer));
    }

    fn origin(&self, value: &'a Expr) -> Option<Origin<'a>> {
        let value = stored(value);
        let is_empty_owner = is_owner(&value.ty)
            && value
                .call()
                .is_some_and(|it| it.is(|it| it.is_constructor) && it.arguments.is_empty());
        // A macro such as `CMSG_FIRSTHDR` has a null for cases that its caller has ruled out.
        let is_from_macro =
            value.operands(Usage::Read).iter().skip(1).any(|it| it.0.site == value.site);
        if value.constant() == Some(0)
            || is_empty_owner
            || null_or(value).is_some() && !is_from_macro
        {
            return Some(Origin::Constant(value.site));
        }
        let cause =
            results::cause(self.context, value).filter(|_| !self.shared.contains(&key(value)))?;
        let own = operands(value).filter(|_| cause == Cause::Lookup);
        let mut others = self.questions.iter().filter(|(other, _)| *other != key(value));
        let is_unknown = own.is_none_or(|own| others.all(|(_, asked)| *asked != own))
            && value.spelling().is_none_or(|spelling| !self.asked.contains(&spelling));
        is_unknown.then_some(Origin::Result(value))
    }

    fn translate(&self, action: Action<'a>, emit: &mut dyn FnMut(Event<'a>)) {
        match action {
            Action::Declare { variable, value, .. } => {
                let is_followed = is_pointer(&variable.ty) && !variable.ty.is_reference();
                // A static variable is initialized only once.
                let value = value.filter(|_| is_followed && !variable.is_static());
                emit(Event::Store {
                    key: variable.id(),
                    origin: value.and_then(|it| self.origin(it)),
                })
            }
            Action::Outcome(value, true) => self.spare(value, emit),
            Action::Bounded(tested, bound) => {
                if let ExprKind::Assign(_, value) = &tested.without_casts().kind {
                    Pointer::of(value).into_iter().for_each(|it| emit(Event::Vouch(it.key)));
                }
                emit(self.test(tested, bound))
            }
            Action::Evaluate(expression, usage) => self.evaluate(expression, usage, emit),
            Action::Return(value) => {
                if let Some(pointer) = Pointer::of(stored(value)) {
                    emit(Event::Use { pointer, at: value, how: Use::Returned });
                }
                emit(Event::Return(value));
            }
            _ => {}
        }
    }

    fn test(&self, tested: &'a Expr, bound: Bound) -> Event<'a> {
        let (operand, is_null) = match tested.call().filter(|call| is_null_test(call)) {
            Some(call) => (
                call.arguments.iter().map(|it| &it.0).find(|it| it.constant().is_none()),
                (&*call.name == "operator==") == (bound == Bound::TRUE),
            ),
            None => (Some(tested), bound == Bound::FALSE),
        };
        match operand.and_then(Pointer::of) {
            Some(pointer) if matches!(bound, Bound::FALSE | Bound::TRUE) => {
                // Storing the result of `get` splits the path as a test does.
                let is_weak = self.function.macros.name_pointer_at(pointer.place.site)
                    || tested.call().is_some_and(|call| &*call.name == "get");
                Event::Test { pointer, is_null, is_weak }
            }
            Some(pointer) => Event::Vouch(pointer.key),
            None => Event::Branch,
        }
    }

    fn spare(&self, value: &Expr, emit: &mut dyn FnMut(Event<'a>)) {
        self.spared.get(&key(value)).into_iter().flatten().for_each(|&it| emit(Event::Spared(it)));
    }

    fn evaluate(&self, expression: &'a Expr, usage: Usage, emit: &mut dyn FnMut(Event<'a>)) {
        let mut vouch = |value: &'a Expr| {
            Pointer::of(value).into_iter().for_each(|pointer| emit(Event::Vouch(pointer.key)))
        };
        match &expression.kind {
            ExprKind::Constant(0) => {
                let is_here = |assertion: &Assertion| assertion.site == expression.site;
                let index = self.function.macros.assertions.iter().position(is_here);
                index.into_iter().for_each(|index| emit(Event::Assertion(index)));
            }
            // A comparison that is evaluated as a whole is no plain test for null.
            ExprKind::Compare(_, left, right) => [left, right].into_iter().for_each(|it| vouch(it)),
            ExprKind::Not(operand) => vouch(operand),
            ExprKind::Other(parts) => parts.iter().for_each(|(part, _)| vouch(part)),
            ExprKind::Dereference(pointer) | ExprKind::Index(pointer, _)
                if usage != Usage::Discarded && !self.unread.contains(&key(expression)) =>
            {
                self.used(without_offset(pointer), expression, Use::Dereferenced, emit)
            }
            ExprKind::Update(pointer, ..) if pointer.ty.is_pointer() => {
                self.used(pointer, expression, Use::Offset, emit);
                return changed(pointer, emit);
            }
            ExprKind::Arithmetic(Operator::Add | Operator::Subtract, operands)
                if operands[0].ty.is_pointer() =>
            {
                self.used(&operands[0], expression, Use::Offset, emit)
            }
            ExprKind::Call(call) => return self.call(expression, call, usage, emit),
            _ => {}
        }
        if !matches!(expression.kind, ExprKind::DynamicCast(_)) {
            self.spare(expression, emit);
        }
        if let Some(&value) = self.stores.get(&key(expression)) {
            changed_by_store(expression, self.origin(value), emit);
        } else if usage.can_change()
            && !self.containers.contains(&key(expression))
            && !(usage == Usage::Modified && expression.ty.is_pointer())
        {
            changed(expression, emit);
        }
    }

    fn used(&self, value: &'a Expr, at: &'a Expr, how: Use<'a>, emit: &mut dyn FnMut(Event<'a>)) {
        let result = unwrapped(value);
        // `unchecked-null-result` reports a cast that is used at once.
        let origin = result.call().and_then(|_| self.origin(result));
        // Whoever writes `strrchr(path, '/') + 1` knows that there is one.
        if result.call().and_then(library::null_cause) == Some(Cause::Lookup) {
            return;
        }
        if let Some(Origin::Result(_)) = origin {
            let pointer = Pointer::temporary(result);
            emit(Event::Store { key: pointer.key, origin });
            emit(Event::Use { pointer, at, how });
        } else if let Some(pointer) = Pointer::of(value) {
            emit(Event::Use { pointer, at, how });
        }
    }

    fn call(&self, at: &'a Expr, call: &'a Call, usage: Usage, emit: &mut dyn FnMut(Event<'a>)) {
        match call.object().map(Expr::without_casts) {
            Some(owner) if is_owner(&owner.ty) && call.is(|callee| callee.is_std) => {
                return self.call_of_owner(at, call, owner, emit);
            }
            Some(pointer) if call.callee.is_none() && call.name.is_empty() => {
                self.used(pointer, at, Use::Dereferenced, emit)
            }
            _ => {}
        }
        let summary = self.context.summary(call);
        for (index, (argument, _)) in call.arguments.iter().enumerate() {
            let how = match library::need(call, index) {
                Some(Need::Bytes { count }) => {
                    match call.argument(count).and_then(Expr::constant) {
                        Some(0) => None,
                        Some(_) => Some(Use::Passed(call)),
                        None => Some(Use::PassedWithCount(call)),
                    }
                }
                Some(_) => Some(Use::Passed(call)),
                None => (summary.as_ref().is_some_and(|it| it.nulls.needed.contains(&index)))
                    .then_some(Use::Passed(call)),
            };
            let argument = argument.without_copies();
            if let Some(part) = addressed(argument) {
                let is_array = matches!(part.ty.kind, TypeKind::Array(_));
                let whole = std::iter::successors(Some(part), |it| container(it)).last();
                if let Some(ExprKind::Dereference(pointer) | ExprKind::Index(pointer, _)) =
                    whole.map(|whole| &whole.kind)
                    && let Some(how) = how.or(is_array.then_some(Use::PartPassed))
                {
                    self.used(pointer, at, how, emit);
                }
            } else if let Some(how) = how {
                self.used(without_offset(argument), at, how, emit);
            } else if let Some(pointer) = Pointer::of(argument) {
                let is_question = usage != Usage::Discarded
                    && !call.is(|callee| callee.is_system && !callee.is_std);
                let is_checked =
                    summary.as_ref().is_some_and(|it| !it.halting.returns_for(index, 0));
                let is_in_macro = self.function.macros.name_pointer_at(pointer.place.site);
                let is_test = is_null_test(call) && usage == Usage::Tested;
                if is_question && !is_test || is_checked || is_in_macro && summary.is_none() {
                    emit(Event::Vouch(pointer.key));
                }
            }
        }
        emit(Event::Call(call));
    }

    fn call_of_owner(
        &self,
        at: &'a Expr,
        call: &'a Call,
        owner: &'a Expr,
        emit: &mut dyn FnMut(Event<'a>),
    ) {
        let origin = match (&*call.name, call.argument(0)) {
            ("operator*" | "operator[]", _) => {
                return self.used(owner, at, Use::Dereferenced, emit);
            }
            ("reset" | "release", None) => Some(Origin::Constant(owner.site)),
            // The default argument of `reset` is not shown.
            ("reset", Some(Expr { kind: ExprKind::Other(parts), .. })) if parts.is_empty() => {
                Some(Origin::Constant(owner.site))
            }
            ("reset" | "operator=", Some(value)) => self.origin(value),
            _ => return,
        };
        changed_by_store(owner, origin, emit);
    }
}

fn changed<'a>(place: &'a Expr, emit: &mut dyn FnMut(Event<'a>)) {
    place.spelling().into_iter().for_each(|key| emit(Event::Change { key, place }));
}

fn changed_by_store<'a>(
    place: &'a Expr,
    origin: Option<Origin<'a>>,
    emit: &mut dyn FnMut(Event<'a>),
) {
    changed(place, emit);
    Pointer::of(place).into_iter().for_each(|it| emit(Event::Store { key: it.key, origin }));
}

/// Looks through chained assignments, and through the making of a smart pointer.
pub fn stored(value: &Expr) -> &Expr {
    let value = value.without_copies().without_casts();
    match &value.kind {
        ExprKind::Assign(_, inner) => stored(inner),
        ExprKind::Call(call) if is_owner(&value.ty) && call.is(|callee| callee.is_constructor) => {
            call.argument(0).map_or(value, stored)
        }
        _ => value,
    }
}

/// The other arm of a `?:` that has null in one, if the graph shows when that arm is evaluated.
fn null_or(value: &Expr) -> Option<&Expr> {
    let ExprKind::Conditional(_, then, otherwise) = &value.kind else { return None };
    let other = match (then.constant(), otherwise.constant()) {
        (Some(0), None) => otherwise.without_casts(),
        (None, Some(0)) => then.without_casts(),
        _ => return None,
    };
    use ExprKind::{Address, Arithmetic, Index, Member, New, Variable};
    matches!(
        other.kind,
        Address(_) | Arithmetic(..) | Index(..) | Member(..) | New(_) | Variable(_)
    )
    .then_some(other)
}

/// The spellings of a call's object and arguments, if it has any arguments.
fn operands(value: &Expr) -> Option<Vec<u64>> {
    let call = value.call().filter(|call| !call.arguments.is_empty())?;
    call.receiver.iter().chain(&call.arguments).map(|(operand, _)| operand.spelling()).collect()
}

fn is_null_test(call: &Call) -> bool {
    call.is_std(&["operator==", "operator!="])
        && call.arguments.iter().any(|(value, _)| value.constant() == Some(0))
}
