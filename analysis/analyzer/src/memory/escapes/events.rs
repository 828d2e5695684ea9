//! What a function's actions do with addresses.

use std::iter;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::carriers::{self, Carrier, Holder, VIEWS, can_carry};
use crate::flow::{Action, Bound, Graph, Range};
use crate::memory::Context;
use crate::memory::origins::{self, Origin};
use crate::memory::resources::{self, Reach};
use crate::tree::{Call, Expr, ExprKind, Function, Site, Stmt, SymbolId, Usage, Variable};

/// The methods with which a standard container takes an element of its own type.
const INSERTING: &[&str] = &["insert", "push", "push_back", "push_front"];
/// Parts of the names of the system's functions that can wait for another thread.
const WAITING: &[&str] =
    &["get", "join", "lock", "poll", "read", "recv", "select", "sleep", "wait"];

/// What outlasts the function, and can be left with an address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Keeper {
    Static,
    Receiver,
    Argument(usize),
    /// It is reached through a local pointer.
    Object,
    Thread,
}

pub enum Event<'a> {
    Hold(Holder, Vec<Carrier<'a>>),
    Store(Store<'a>),
    /// This variable or member is assigned, in some object.
    Overwrite(SymbolId),
    /// Code that is not followed may take back any stored address.
    Unsure,
    /// The function tests an object, as it does to see that others have let go of it.
    Watch(Vec<Carrier<'a>>),
    Call(Visit<'a>),
    /// A test shows this of a call's result.
    Result(&'a Expr, Bound),
    Use(Holder, &'a Expr),
    /// A local ends, or is made anew by a loop.
    End(&'a Variable),
    Return(Vec<Carrier<'a>>, Site),
    Exit {
        is_throw: bool,
    },
}

pub struct Store<'a> {
    pub keeper: Keeper,
    /// The variable or member that gets the address.
    pub symbol: Option<SymbolId>,
    /// The spellings of the pointers and variables through which that is reached.
    pub owners: Vec<u64>,
    /// Only this function assigns it.
    pub is_private: bool,
    pub value: Vec<Carrier<'a>>,
    pub at: &'a Expr,
    /// The results with which a call makes the store.
    pub results: Range,
}

/// A call that may use a stored address, and take it back.
pub struct Visit<'a> {
    pub given: Vec<Carrier<'a>>,
    /// The spellings of the objects that it is given.
    pub objects: Vec<u64>,
    pub reach: Reach,
    pub can_wait: bool,
}

impl<'a> Event<'a> {
    /// The value that it puts somewhere.
    pub fn moved(&self) -> impl Iterator<Item = Carrier<'a>> {
        let value = match self {
            Event::Hold(_, value) | Event::Store(Store { value, .. }) | Event::Return(value, _) => {
                &value[..]
            }
            _ => &[],
        };
        value.iter().copied()
    }
}

pub fn of<'a>(context: &Context<'a>, function: &Function) -> Graph<Event<'a>> {
    let mut reader = Reader { context, function, repointed: <_>::default(), local: <_>::default() };
    let mut initializers = Vec::new();
    function.body.each_statement(&mut |statement| match statement {
        Stmt::Declare(variable, Some(value)) => reader.note_target(variable, value),
        Stmt::Initialize(Some(field), value) => initializers.push((field, value)),
        _ => {}
    });
    function.body.each_expression(&mut |expression, _| {
        if let ExprKind::Assign(target, value) = &expression.kind
            && let Some(variable) = target.variable().filter(|_| value.constant().is_none())
        {
            reader.repointed.insert(variable.id());
            reader.note_target(variable, value);
        }
    });
    context.graph(function).map(|&action| {
        let mut events = reader.events(action);
        if let Action::Declare { variable, .. } | Action::Destroy(variable) = action {
            events.extend((!variable.is_static()).then_some(Event::End(variable)));
        }
        // A member's initializer has no action of its own.
        if let Action::Evaluate(value, _) = action
            && let Some((field, _)) = initializers.iter().find(|it| std::ptr::eq(it.1, value))
        {
            let carriers = match field.ty.is_reference() {
                true => carriers::of_address(context, value),
                false => carriers::of_value(context, value),
            };
            let (symbol, owners) = (Some(field.symbol.id), Vec::new());
            let target = Target::Kept { keeper: Keeper::Receiver, symbol, owners };
            events.extend(reader.put(target, carriers, value, Range::default()));
        }
        events
    })
}

/// Where a value is put.
enum Target {
    Local(Holder),
    Kept { keeper: Keeper, symbol: Option<SymbolId>, owners: Vec<u64> },
    Unknown,
}

struct Reader<'a, 'b> {
    context: &'b Context<'a>,
    function: &'b Function,
    /// The variables that are assigned something other than null.
    repointed: FxHashSet<SymbolId>,
    /// The pointers that may lead to a local, or to anything that is not known to last.
    local: FxHashSet<SymbolId>,
}

impl<'a> Reader<'a, '_> {
    fn note_target(&mut self, pointer: &Variable, value: &Expr) {
        let lasts = |origin: &Origin| match *origin {
            Origin::Object(object) => object.variable().is_some_and(Variable::is_static),
            Origin::Value(value) => {
                let mut variables = value.variables().into_iter();
                variables
                    .all(|it| it.ty.is_scalar() && !self.local.contains(&it.id()) || it.is_static())
            }
        };
        if pointer.ty.is_pointer() && !origins::of_value(value).iter().all(lasts) {
            self.local.insert(pointer.id());
        }
    }

    fn events(&self, action: Action<'a>) -> Vec<Event<'a>> {
        let result = &self.function.declaration.result;
        match action {
            Action::Declare { variable, value, .. }
                if can_carry(&variable.ty)
                    && !variable.is_static()
                    && !variable.ty.is_reference() =>
            {
                let value = value.map_or(Vec::new(), |it| carriers::of_value(self.context, it));
                vec![self.hold(Holder::whole(variable), value)]
            }
            Action::Evaluate(expression, usage) => self.evaluation(expression, usage),
            Action::Bounded(tested, bound) if tested.without_casts().call().is_some() => {
                vec![Event::Result(tested.without_casts(), bound)]
            }
            Action::Destroy(variable)
                if variable.ty.record().is_some_and(|it| it.destructor.is_some()) =>
            {
                vec![Event::Unsure]
            }
            Action::Return(value) if result.is_reference() => {
                vec![Event::Return(carriers::of_address(self.context, value), value.site)]
            }
            Action::Return(value) if can_carry(result) => {
                vec![Event::Return(carriers::of_value(self.context, value), value.site)]
            }
            Action::Exit { is_throw, .. } => vec![Event::Exit { is_throw }],
            _ => Vec::new(),
        }
    }

    fn evaluation(&self, expression: &'a Expr, usage: Usage) -> Vec<Event<'a>> {
        match &expression.kind {
            ExprKind::Assign(target, value) => self.assignment(expression, target, value),
            ExprKind::Call(call) => self.call(expression, call),
            ExprKind::Delete(_) => vec![Event::Unsure],
            // As in `if (p == small) p = strdup(p)`.
            ExprKind::Compare(_, left, right) => {
                let holders = [left, right].map(|side| Holder::of(side.without_casts()));
                let watched = [left, right].map(|side| carriers::of_value(self.context, side));
                let emptied = holders.into_iter().flatten().map(|it| Event::Hold(it, Vec::new()));
                iter::once(Event::Watch(watched.concat())).chain(emptied).collect()
            }
            ExprKind::Dereference(pointer) | ExprKind::Index(pointer, _) => {
                self.uses(pointer).collect()
            }
            ExprKind::Member(..) | ExprKind::Variable(_) if usage == Usage::Tested => {
                vec![Event::Watch(carriers::of_address(self.context, expression))]
            }
            _ if usage == Usage::Modified && expression.ty.is_pointer() => {
                Vec::from_iter(expression.variable().is_none().then_some(Event::Unsure))
            }
            // Other code may put anything into it.
            _ if usage == Usage::Escaped && can_carry(&expression.ty) => {
                Vec::from_iter(Holder::of(expression).map(|it| Event::Hold(it, Vec::new())))
            }
            _ => Vec::new(),
        }
    }

    fn uses(&self, pointer: &'a Expr) -> impl Iterator<Item = Event<'a>> {
        origins::of_value(pointer).into_iter().filter_map(|origin| match origin {
            Origin::Value(it) if it.ty.is_pointer() || it.ty.is_std(VIEWS) => {
                Some(Event::Use(Holder::of(it)?, it))
            }
            _ => None,
        })
    }

    fn hold(&self, holder: Holder, mut value: Vec<Carrier<'a>>) -> Event<'a> {
        if self.context.has_second_name(self.function, holder.variable) {
            value.clear();
        }
        Event::Hold(holder, value)
    }

    fn assignment(&self, at: &'a Expr, target: &'a Expr, value: &'a Expr) -> Vec<Event<'a>> {
        if !can_carry(&target.ty) {
            return Vec::new();
        }
        let place = self.target(origins::of_address(target), Some(target));
        let overwritten = match (&place, symbol_of(target)) {
            (Target::Local(_), _) => None,
            (_, Some(symbol)) if target.ty.is_pointer() || target.ty.is_std(VIEWS) => {
                Some(Event::Overwrite(symbol))
            }
            // It may overwrite the pointer under another name.
            (Target::Kept { keeper: Keeper::Argument(_), .. }, None) if target.ty.is_pointer() => {
                target.spelling().map(Event::Overwrite)
            }
            _ => Some(Event::Unsure),
        };
        let value = carriers::of_value(self.context, value);
        overwritten.into_iter().chain(self.put(place, value, at, Range::default())).collect()
    }

    fn put(
        &self,
        target: Target,
        value: Vec<Carrier<'a>>,
        at: &'a Expr,
        results: Range,
    ) -> Option<Event<'a>> {
        match target {
            Target::Local(holder) => Some(self.hold(holder, value)),
            Target::Kept { keeper, symbol, owners } if !value.is_empty() => {
                let is_private =
                    symbol.is_some_and(|it| self.context.writers().is_sole(self.function, it));
                Some(Event::Store(Store { keeper, symbol, owners, is_private, value, at, results }))
            }
            _ => None,
        }
    }

    /// `origins` are those of the address of an object, which `place` names if it is written out.
    fn target(&self, origins: Vec<Origin<'a>>, place: Option<&Expr>) -> Target {
        let [origin] = origins[..] else { return Target::Unknown };
        let (Origin::Object(start) | Origin::Value(start)) = origin;
        let mut root = start;
        while let ExprKind::Member(inner, _)
        | ExprKind::Dereference(inner)
        | ExprKind::Index(inner, _)
        | ExprKind::Address(inner)
        | ExprKind::Cast(inner) = &root.kind
        {
            root = inner;
        }
        let parameter = |variable: &Variable| {
            self.function.parameters.iter().position(|it| it.id() == variable.id())
        };
        let keeper = match (&root.kind, origin) {
            (ExprKind::This, _) => Keeper::Receiver,
            (ExprKind::Variable(it), _) if it.is_static() => Keeper::Static,
            (ExprKind::Variable(it), _) if !self.function.declares(it) => return Target::Unknown,
            (ExprKind::Variable(it), Origin::Object(_)) if !it.ty.is_reference() => {
                let holder = place.and_then(Holder::of).unwrap_or(Holder::whole(it));
                let is_named = place.is_none_or(|place| place.place().is_some());
                return if is_named { Target::Local(holder) } else { Target::Unknown };
            }
            (ExprKind::Variable(it), _)
                if self.local.contains(&it.id())
                    || it.ty.is_pointer()
                        && self.context.has_second_name(self.function, it.id()) =>
            {
                return Target::Unknown;
            }
            (ExprKind::Variable(it), _) => match parameter(it) {
                _ if !it.ty.is_pointer() && !it.ty.is_reference() => return Target::Unknown,
                Some(index) if !self.repointed.contains(&it.id()) => Keeper::Argument(index),
                _ if it.ty.is_reference() => return Target::Unknown,
                _ => Keeper::Object,
            },
            _ => return Target::Unknown,
        };
        let symbol = place.and_then(|place| symbol_of(place).or(place.spelling()));
        Target::Kept {
            keeper,
            symbol,
            owners: [root, start].iter().filter_map(|it| it.spelling()).collect(),
        }
    }

    fn call(&self, at: &'a Expr, call: &'a Call) -> Vec<Event<'a>> {
        if let Some(store) = self.task(at, call) {
            return vec![store];
        }
        let only_argument = call.argument(0).filter(|_| call.arguments.len() == 1);
        if let Some((object, value)) = call.object().zip(only_argument) {
            let is_plain =
                call.is(|it| it.is_std) || object.ty.record().is_some_and(|it| it.is_plain);
            if &*call.name == "operator=" && is_plain {
                return self.assignment(at, object, value);
            }
            if call.is_std(INSERTING) && (value.ty.is_pointer() || value.ty.is_std(VIEWS)) {
                let target = self.target(origins::of_address(object), Some(object));
                let value = carriers::of_value(self.context, value);
                let is_kept = matches!(target, Target::Kept { .. });
                return Vec::from_iter(
                    self.put(target, value, at, Range::default()).filter(|_| is_kept),
                );
            }
        }
        let operands = || call.receiver.iter().chain(&call.arguments).map(|(operand, _)| operand);
        let mut events = Vec::from_iter(operands().flat_map(|operand| self.uses(operand)));
        // `memset(object, 0, sizeof *object)` may overwrite what is stored.
        let is_given_record =
            call.argument(0).is_some_and(|it| it.without_casts().ty.target().record().is_some());
        if is_given_record || !self.context.is_modelled_to_only_use(call, 0) {
            events.push(Event::Call(self.visit(call)));
        }
        let summary = self.context.summary(call).filter(|_| !call.is(|it| it.is_constructor));
        for kept in summary.iter().flat_map(|summary| &summary.keeps.0) {
            let origins = match kept.keeper {
                Keeper::Receiver => call.object().map(origins::of_address),
                Keeper::Argument(index) => {
                    call.argument(index).map(|it| match it.ty.is_pointer() {
                        true => origins::of_value(it),
                        false => origins::of_address(it),
                    })
                }
                _ => None,
            };
            let target = match origins.map(|origins| self.target(origins, None)) {
                _ if self.context.is_modelled_to_only_use(call, kept.argument) => continue,
                Some(Target::Kept { keeper, owners, .. }) => {
                    Target::Kept { keeper, symbol: kept.symbol, owners }
                }
                Some(_) => continue,
                None => {
                    Target::Kept { keeper: kept.keeper, symbol: kept.symbol, owners: Vec::new() }
                }
            };
            let value = carriers::of_argument(self.context, call, kept.argument);
            events.extend(self.put(target, value, at, kept.results.clone()));
        }
        if &*call.name == "pthread_create" {
            let target = Target::Kept { keeper: Keeper::Thread, symbol: None, owners: Vec::new() };
            let value = carriers::of_argument(self.context, call, 3);
            events.extend(self.put(target, value, at, Range::of(Bound::FALSE)));
        }
        events
    }

    /// A task that is detached, or put into a container.
    fn task(&self, at: &'a Expr, call: &'a Call) -> Option<Event<'a>> {
        let (object, is_started) =
            (call.object()?, |it: &Expr| it.without_casts().call().is_some_and(carriers::is_task));
        let (task, owners) = match &*call.name {
            "detach" if is_started(object) => (object, Vec::new()),
            "emplace_back" | "push_back" => {
                (call.argument(0).filter(|it| is_started(it))?, Vec::from_iter(object.spelling()))
            }
            _ => return None,
        };
        let target = Target::Kept { keeper: Keeper::Thread, symbol: None, owners };
        self.put(target, carriers::of_value(self.context, task), at, Range::default())
    }

    fn visit(&self, call: &'a Call) -> Visit<'a> {
        let (mut given, mut objects) = (Vec::new(), Vec::new());
        for (operand, _) in call.receiver.iter().chain(&call.arguments) {
            let origins = match operand.ty.is_scalar() {
                true => origins::of_value(operand),
                false => origins::of_address(operand),
            };
            let spelling = |(Origin::Object(it) | Origin::Value(it)): Origin| it.spelling();
            objects.extend(
                iter::once(operand.spelling()).chain(origins.into_iter().map(spelling)).flatten(),
            );
            given.extend(carriers::of_value(self.context, operand));
            if !operand.ty.is_scalar() {
                given.extend(carriers::of_address(self.context, operand));
            }
        }
        let name = call.name.trim_start_matches("pthread_");
        let is_quick = call.is(|it| it.is_system) && !WAITING.iter().any(|it| name.contains(it));
        Visit { given, objects, reach: resources::reach(self.context, call), can_wait: !is_quick }
    }
}

/// The variable or member that a place is, or is an element of.
fn symbol_of(place: &Expr) -> Option<SymbolId> {
    match &place.kind {
        ExprKind::Variable(variable) => Some(variable.id()),
        ExprKind::Member(_, field) => Some(field.symbol.id),
        ExprKind::Index(array, _) | ExprKind::Address(array) => symbol_of(array),
        ExprKind::Call(call) => symbol_of(call.object()?),
        _ => None,
    }
}
