//! Reduces a function to its [events](Event).

mod call;
mod object;

use std::rc::Rc;
use std::sync::Arc;
use std::{mem, ptr};

use rustc_hash::{FxHashMap, FxHashSet};

use super::contract::Contract;
use super::event::{Acquisition, Body, Event};
use super::names::{Names, can_hold, managed_by, name, type_can_hold};
use super::place::{Place, Root, Step, Tie, Value};
use crate::flow::{Action, Bound};
use crate::memory::Context;
use crate::tree::{Comparison, Expr, ExprKind, Function, Site, Stmt, Type, Usage, Variable};

/// `own` is the contract to assume where the function calls itself.
pub fn translate(context: &Context, function: &Function, own: Option<&Contract>) -> Body {
    let mut expressions = Vec::new();
    function.body.each_expression(&mut |expression, usage| expressions.push((expression, usage)));
    let mut translator = Translator {
        context,
        function,
        own,
        names: Names::new(function, &expressions),
        stored: FxHashSet::default(),
        unread: FxHashSet::default(),
        waiting: FxHashMap::default(),
        events: FxHashMap::default(),
        order: Vec::new(),
        current: Vec::new(),
        published: FxHashSet::default(),
    };
    let mut statements = Vec::new();
    function.body.each_statement(&mut |statement| statements.push(statement));
    for (expression, _) in &expressions {
        if let ExprKind::Block(inner, _) = &expression.kind {
            inner.iter().for_each(|it| it.each_statement(&mut |it| statements.push(it)));
        }
    }
    translator.survey(&expressions, &statements);
    // Operands come first.
    for &(expression, usage) in expressions.iter().rev() {
        translator.expression(expression, usage);
        translator.file(Key::Evaluate(expression));
    }
    statements.iter().for_each(|statement| translator.statement(statement));
    statements.iter().for_each(|statement| translator.handing_loop(statement));
    translator.finish()
}

/// The action that events belong to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Evaluate(*const Expr),
    Declare(*const Variable),
    Destroy(*const Variable),
    Return(*const Expr),
}

struct Translator<'a> {
    context: &'a Context<'a>,
    function: &'a Function,
    own: Option<&'a Contract>,
    names: Names<'a>,
    /// The values that are assigned as they are.
    stored: FxHashSet<*const Expr>,
    /// The objects of which only the address is taken.
    unread: FxHashSet<*const Expr>,
    /// What those values acquire. It starts with the assignment, once the old value is gone.
    waiting: FxHashMap<*const Expr, Vec<Acquisition>>,
    events: FxHashMap<Key, Vec<Rc<Event>>>,
    order: Vec<Rc<Event>>,
    current: Vec<Event>,
    published: FxHashSet<Root>,
}

impl Translator<'_> {
    fn survey(&mut self, expressions: &[(&Expr, Usage)], statements: &[&Stmt]) {
        for (expression, _) in expressions {
            match &expression.kind {
                ExprKind::Assign(_, value) => _ = self.stored.insert(value.without_casts()),
                ExprKind::Address(object) => {
                    let mut object = &**object;
                    while let ExprKind::Member(whole, _) = &object.kind {
                        object = whole;
                    }
                    self.unread.insert(object);
                }
                _ => {}
            }
        }
        for statement in statements {
            if let Stmt::Declare(_, Some(value)) | Stmt::Initialize(Some(_), value) = statement {
                self.stored.insert(value.without_casts());
            }
        }
    }

    fn emit(&mut self, event: Event) {
        let is_write = matches!(event, Event::Store { .. } | Event::Disturb(_));
        // A write through an unknown pointer may still change a known member.
        if event.place().is_none_or(|it| it.is_known() || is_write && !it.steps.is_empty())
            || !event.sources().is_empty()
        {
            self.current.push(event);
        }
    }

    /// Gives the events so far to an action.
    fn file(&mut self, key: Key) {
        if !self.current.is_empty() {
            let events = Vec::from_iter(mem::take(&mut self.current).into_iter().map(Rc::new));
            self.order.extend(events.iter().cloned());
            self.events.entry(key).or_default().extend(events);
        }
    }

    fn finish(mut self) -> Body {
        let mut parameters = Vec::new();
        for (index, parameter) in self.function.parameters.iter().enumerate() {
            let (place, is_reference) =
                (self.names.variable(parameter), parameter.ty.is_reference());
            let argument =
                if is_reference { Root::Reference(index) } else { Root::Argument(index) };
            if place.root != argument {
                parameters.push((place, argument.into()));
            }
        }
        let mut tests = Vec::new();
        let graph = self.context.graph(self.function).map(|action| {
            let key = match *action {
                Action::Evaluate(expression, _) => Key::Evaluate(expression),
                Action::Declare { variable, .. } => Key::Declare(variable),
                Action::Destroy(variable) => Key::Destroy(variable),
                Action::Return(value) => Key::Return(value),
                // The graph also branches on each result that is stored, which shows nothing.
                Action::Bounded(tested, _)
                    if tested.call().is_some() && self.stored.contains(&ptr::from_ref(tested)) =>
                {
                    return Vec::new();
                }
                Action::Bounded(tested, bound) => {
                    let events = Vec::from_iter(self.test(tested, bound).into_iter().map(Rc::new));
                    tests.extend(events.iter().cloned());
                    return events;
                }
                Action::Turn(turn) => return vec![Rc::new(Event::Turn(turn))],
                Action::Exit { site, is_throw } => {
                    return vec![Rc::new(Event::Exit { site, is_throw })];
                }
                _ => return Vec::new(),
            };
            self.events.get(&key).cloned().unwrap_or_default()
        });
        self.order.extend(tests);
        Body { graph, events: self.order, parameters, published: self.published }
    }

    fn test(&self, tested: &Expr, bound: Bound) -> Vec<Event> {
        let tested = tested.without_casts();
        if let ExprKind::Compare(Comparison::Equal, left, right) = &tested.kind {
            let [left, right] = [left, right].map(|side| self.names.value(side).place().cloned());
            let compare = |(place, other): (Option<Place>, _)| {
                Some(Event::Compare { place: place?, other, is_equal: !bound.admits(0) })
            };
            let sides = [(left.clone(), right.clone()), (right, left)];
            return sides.into_iter().filter_map(compare).collect();
        }
        // A smart pointer converts to whether it has an object.
        let place = match tested.call().and_then(managed_by) {
            Some((owner, "operator bool")) => self.names.place(owner).with(Step::Managed),
            _ => self.names.place(tested),
        };
        Vec::from_iter(place.is_known().then_some(Event::Test(place, bound)))
    }

    fn expression(&mut self, expression: &Expr, usage: Usage) {
        match &expression.kind {
            ExprKind::Dereference(pointer) if usage != Usage::Discarded => {
                self.dereference(expression, pointer)
            }
            ExprKind::Index(base, index) => {
                self.dereference(expression, base);
                if index.constant().is_none() {
                    self.use_as_number(index);
                    if can_hold(expression) {
                        let array = self.names.value(base).follow(&[Step::Pointee]);
                        let is_lost =
                            usage.can_change() && !self.names.place(expression).is_known();
                        self.emit(if is_lost { Event::Disturb(array) } else { Event::Blur(array) });
                    }
                }
            }
            ExprKind::Assign(target, value) => {
                let place = self.names.place(target);
                if !target.ty.is_scalar() {
                    self.emit(Event::Disturb(place.clone()));
                }
                self.store(
                    place,
                    can_hold(target),
                    value,
                    &|steps| name(target, steps),
                    target.site,
                );
            }
            ExprKind::Update(target, ..) => {
                let place = self.names.place(target);
                if target.ty.is_pointer() || place.steps.is_empty() {
                    self.emit(Event::Shift(place));
                }
            }
            ExprKind::Call(call) => self.call(expression, call, usage),
            ExprKind::New(..) => self.creation(expression, usage),
            ExprKind::Delete(pointer, ..) => self.deletion(expression, pointer),
            ExprKind::Arithmetic(_, operands) if !expression.ty.is_pointer() => {
                let is_distance =
                    operands.len() == 2 && operands.iter().all(|it| it.ty.is_pointer());
                operands.iter().filter(|_| !is_distance).for_each(|it| self.use_as_number(it));
            }
            ExprKind::Conditional(_, then, otherwise) => {
                [then, otherwise].into_iter().for_each(|arm| self.publish(&self.names.value(arm)))
            }
            ExprKind::List(_) if expression.ty.is_scalar() => {}
            ExprKind::Lambda(_) | ExprKind::List(_) | ExprKind::Other(_) | ExprKind::Throw(_) => {
                for (part, usage) in expression.operands(usage) {
                    self.hand_on(part, usage);
                }
                if let ExprKind::Lambda(lambda) = &expression.kind {
                    let mut has_this = false;
                    lambda.function.body.each_expression_with_lambdas(&mut |inner, _| {
                        has_this |= matches!(inner.kind, ExprKind::This)
                    });
                    if has_this {
                        self.emit(Event::Keep(Root::This.into()));
                    }
                }
            }
            _ => {}
        }
    }

    fn dereference(&mut self, expression: &Expr, pointer: &Expr) {
        if !self.unread.contains(&ptr::from_ref(expression)) {
            self.access(&self.names.value(pointer), false, expression.site);
        }
    }

    fn access(&mut self, value: &Value, is_guess: bool, site: Site) {
        for source in value.sources.iter().filter(|source| source.tie != Tie::Perhaps) {
            self.emit(Event::Access { place: source.place.clone(), is_guess, site });
        }
    }

    /// Arithmetic may hide a pointer, and a descriptor may become the key of a table.
    fn use_as_number(&mut self, operand: &Expr) {
        let value = self.names.value(operand);
        if operand.without_casts().ty.is_pointer() {
            return self.keep(&value);
        }
        for source in value.sources.into_iter().filter(|source| source.place.steps.is_empty()) {
            self.emit(Event::Lend { place: source.place, answer: None, site: operand.site });
        }
    }

    /// Gives an operand to code that is not followed.
    fn hand_on(&mut self, operand: &Expr, usage: Usage) {
        self.keep(&self.names.value(operand));
        if usage.can_change() || operand.ty.record().is_some() {
            self.keep(&Value::address_of(self.names.place(operand)));
        }
    }

    fn keep(&mut self, value: &Value) {
        for source in &value.sources {
            self.emit(Event::Keep(source.place.clone()));
        }
        self.publish(value);
    }

    /// The object that the value points to gets a name that is not followed.
    fn publish(&mut self, value: &Value) {
        if let Some(object) = value.object.clone() {
            self.published.extend(object.is_private().then_some(object.root));
            self.emit(Event::Disturb(object));
        }
    }

    fn store(
        &mut self,
        target: Place,
        can_hold: bool,
        value: &Expr,
        name: &dyn Fn(&[Step]) -> Arc<str>,
        site: Site,
    ) {
        // After `a = b = NULL`, the two name no common object.
        let value =
            Some(value.without_assignments()).filter(|it| it.constant().is_some()).unwrap_or(value);
        let (mut stored, origin) = (self.names.value(value), value.without_casts());
        let mut acquisitions = self.waiting.remove(&ptr::from_ref(origin)).unwrap_or_default();
        if !can_hold || !target.is_known() {
            self.keep(&mem::take(&mut stored));
            acquisitions.clear();
        }
        self.publish(&stored);
        // An object that points to itself is not kept alive by that.
        stored.sources.retain(|it| target.base().is_none_or(|base| base != it.place));
        let is_regrowth = self.regrows(origin, &target);
        if is_regrowth {
            self.emit(Event::Keep(target.clone()));
        }
        let answer = Some(self.names.place(origin)).filter(|from| {
            from.steps.is_empty() && (from.is_temporary() || target.root == Root::Returned)
        });
        if can_hold || target.steps.is_empty() {
            let (sources, is_constant) = (stored.sources, origin.constant().is_some());
            self.emit(Event::Store { target: target.clone(), sources, is_constant, site });
        }
        if let Some(from) = answer.filter(|_| origin.ty.is_scalar()) {
            self.emit(Event::Answer { from, to: target.clone() });
        }
        for acquisition in acquisitions {
            let steps = &acquisition.place.steps;
            self.emit(Event::Acquire(Acquisition {
                name: name(steps),
                is_regrowth: is_regrowth && steps.is_empty(),
                place: target.join(steps),
                ..acquisition
            }));
        }
    }

    /// Whether the call releases what the target holds, unless it returns null.
    fn regrows(&self, call: &Expr, target: &Place) -> bool {
        let events = self.events.get(&Key::Evaluate(call)).into_iter().flatten();
        events.filter_map(|event| event.release()).any(|release| {
            let outcomes = release.outcomes.as_ref();
            release.source.place == *target
                && call.ty.is_pointer()
                && outcomes
                    .is_some_and(|it| it.held.constant() == Some(0) && !it.released.is_empty())
        })
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Declare(variable, value) => {
                self.declaration(variable, value.as_ref());
                self.file(Key::Declare(&**variable));
                self.destruction(variable);
                self.file(Key::Destroy(&**variable));
            }
            Stmt::Initialize(Some(field), value) if !field.ty.is_reference() => {
                let steps = [Step::Pointee, Step::Field(field.symbol.clone())];
                self.initializer(&Place::from(Root::This).join(&steps), &field.ty, value);
            }
            Stmt::Initialize(_, value) | Stmt::ForEach { range: value, .. } => {
                self.hand_on(value, Usage::Escaped);
                self.file(Key::Evaluate(value));
            }
            Stmt::Return(_, Some((value, _))) => {
                let result = &self.function.declaration.result;
                if result.is_reference() {
                    self.hand_on(value, Usage::Escaped);
                } else {
                    if result.is_pointer() {
                        // A caller may only compare it with null.
                        self.access(&self.names.value(value), true, value.without_casts().site);
                    }
                    let holds = type_can_hold(result, false);
                    // A handle that converts to a truth value is only tested.
                    if holds || !can_hold(value) {
                        self.store(Root::Returned.into(), holds, value, &|_| "".into(), value.site);
                    }
                }
                self.file(Key::Return(value));
            }
            _ => {}
        }
    }

    fn declaration(&mut self, variable: &Variable, value: Option<&Expr>) {
        let (target, site) = (self.names.variable(variable), variable.site);
        match (target.root, value) {
            // It is another name for an argument.
            (Root::Argument(_) | Root::This, _) => {}
            (_, Some(value)) if variable.ty.is_reference() => self.hand_on(value, Usage::Escaped),
            (Root::Local(_) | Root::Unknown, Some(value)) => {
                let name = |steps: &[Step]| match steps.last() {
                    Some(Step::Field(field)) => field.short_name().into(),
                    _ => variable.symbol.name.clone(),
                };
                self.store(target.clone(), type_can_hold(&variable.ty, false), value, &name, site);
                self.adoption(&target, &variable.ty, value, site);
            }
            (Root::Local(_), None) => self.end(target, site),
            (_, value) => value.into_iter().for_each(|value| self.hand_on(value, Usage::Read)),
        }
    }

    fn end(&mut self, target: Place, site: Site) {
        self.emit(Event::Store { target, sources: Vec::new(), is_constant: false, site });
    }

    /// A member's initializer has no action of its own, so its events follow those of its value.
    fn initializer(&mut self, target: &Place, ty: &Type, value: &Expr) {
        if let ExprKind::Conditional(_, then, otherwise) = &value.kind {
            self.initializer(target, ty, then);
            return self.initializer(target, ty, otherwise);
        }
        let name = |steps: &[Step]| name(value, &[&target.steps, steps].concat());
        self.store(target.clone(), type_can_hold(ty, true), value, &name, value.site);
        self.file(Key::Evaluate(value));
    }

    /// A loop that hands a handle on is taken to run.
    fn handing_loop(&mut self, statement: &Stmt) {
        let (Stmt::Loop { body, .. } | Stmt::ForEach { body, .. }) = statement else { return };
        let Some(&(head, usage)) = statement.expressions().first() else { return };
        let (mut kept, mut renewed) = (Vec::new(), FxHashSet::default());
        body.each_statement(&mut |inner| {
            if let Stmt::Declare(variable, _) = inner {
                renewed.insert(self.names.variable(variable));
            }
        });
        body.each_expression(&mut |part, _| {
            for event in self.events.get(&Key::Evaluate(part)).into_iter().flatten() {
                match &**event {
                    Event::Keep(place) => kept.push(place.clone()),
                    Event::Store { target, sources, .. } => {
                        let shared = sources.iter().filter(|_| !target.is_private());
                        kept.extend(shared.map(|source| source.place.clone()));
                        renewed.insert(target.clone());
                    }
                    Event::Disturb(place) => _ = renewed.insert(place.clone()),
                    _ => {}
                }
            }
        });
        kept.retain(|it| matches!(it.root, Root::Local(_)) && it.steps.is_empty());
        kept.retain(|place| renewed.insert(place.clone()));
        // Which parts of a condition have an action depends on its form.
        head.each_part(usage, &mut |part, _| {
            kept.iter().for_each(|place| self.emit(Event::Blur(place.clone())));
            self.file(Key::Evaluate(part));
        });
    }
}
