//! Finds pointers to a local that outlive it.

use std::collections::{BTreeMap, BTreeSet};

use super::Context;
use super::origins::{self, Origin};
use crate::flow::{self, Action, Analysis, Graph};
use crate::tree::{Call, Expr, ExprKind, Function, Site, Storage, SymbolId, Usage, Variable};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Returned,
    /// The pointer is stored through a parameter or `this`.
    LeftWithCaller,
    LeftInStatic,
}

pub struct Escape<'tree> {
    pub local: &'tree Variable,
    pub site: Site,
    pub route: Route,
}

pub fn find<'tree>(context: &Context, function: &'tree Function) -> Vec<Escape<'tree>> {
    let returns_reference = function.declaration.result.is_reference();
    let mut locals = BTreeMap::new();
    function.body.each_expression(&mut |expression, _| {
        let mut origins =
            if expression.ty.is_pointer() { origins::of_value(expression) } else { Vec::new() };
        origins.extend(returns_reference.then_some(Origin::Object(expression)));
        let objects = origins.into_iter().filter_map(|origin| {
            if let Origin::Object(object) = origin { object.variable() } else { None }
        });
        let own = objects.filter(|local| {
            function.declares(local)
                && local.storage != Storage::Binding
                && !local.ty.is_reference()
                && !local.ty.is_unknown()
        });
        locals.extend(own.map(|local| (local.id(), local)));
    });
    // The locals of `main` last as long as the program's own code runs.
    if locals.is_empty()
        || function.has_undecided_branches
        || function.is_coroutine
        || &*function.declaration.name == "main"
    {
        return Vec::new();
    }
    let graph = flow::build(function);
    let escapes = locals.into_values().flat_map(|local| {
        let tracker = Tracker { context, function, source: Source::AddressOf(local.id()) };
        tracker.escapes(&graph).into_iter().map(move |(site, route)| Escape { local, site, route })
    });
    escapes.collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    AddressOf(SymbolId),
    /// To find out what a callee does with a parameter.
    ValueOf(SymbolId),
}

struct Tracker<'a> {
    context: &'a Context<'a>,
    function: &'a Function,
    source: Source,
}

impl Tracker<'_> {
    fn escapes(&self, graph: &Graph<Action>) -> BTreeSet<(Site, Route)> {
        let mut escapes = Escapes::default();
        flow::run(&graph.map(|&action| self.events(action)), &mut escapes);
        escapes.0
    }

    fn value(&self, origins: Vec<Origin>) -> Value {
        let mut value = Value::default();
        for origin in origins {
            let (Origin::Object(expression) | Origin::Value(expression)) = origin;
            let Some(id) = expression.variable().map(Variable::id) else { continue };
            match origin {
                Origin::Object(_) => value.is_source |= self.source == Source::AddressOf(id),
                Origin::Value(_) if self.source == Source::ValueOf(id) => value.is_source = true,
                Origin::Value(_) => value.pointers.push(id),
            }
        }
        value
    }

    fn pointer(&self, value: &Expr) -> Value {
        if value.ty.is_pointer() { self.value(origins::of_value(value)) } else { Value::default() }
    }

    fn events(&self, action: Action) -> Vec<Event> {
        match action {
            Action::Declare { variable, value: Some(value), .. }
                if variable.ty.is_pointer() && !variable.is_static() =>
            {
                vec![self.copy(variable, value)]
            }
            Action::Evaluate(expression, usage) => match &expression.kind {
                ExprKind::Assign(target, value) => self.assignment(expression, target, value),
                ExprKind::Call(call) => self.call(expression, call),
                // As in `if (p == small) p = strdup(p)`.
                ExprKind::Compare(_, left, right) => {
                    let pointers = [left, right]
                        .into_iter()
                        .filter_map(|side| side.without_casts().variable());
                    pointers.map(|pointer| Event::Copy(pointer.id(), Value::default())).collect()
                }
                _ if usage == Usage::Modified
                    && expression.ty.is_pointer()
                    && expression.variable().is_none() =>
                {
                    vec![Event::Unsure]
                }
                _ => Vec::new(),
            },
            Action::Return(value) if self.function.declaration.result.is_reference() => {
                vec![Event::Return(self.value(origins::of_address(value)), value.site)]
            }
            Action::Return(value) if self.function.declaration.result.is_pointer() => {
                vec![Event::Return(self.pointer(value), value.site)]
            }
            Action::Exit { .. } => vec![Event::Exit],
            _ => Vec::new(),
        }
    }

    fn copy(&self, pointer: &Variable, value: &Expr) -> Event {
        let is_followed = !self.context.has_second_name(self.function, pointer.id());
        Event::Copy(pointer.id(), if is_followed { self.pointer(value) } else { Value::default() })
    }

    fn assignment(&self, assignment: &Expr, target: &Expr, value: &Expr) -> Vec<Event> {
        if let Some(local) = target
            .variable()
            .filter(|local| self.function.declares(local) && !local.ty.is_reference())
        {
            return if local.ty.is_pointer() { vec![self.copy(local, value)] } else { Vec::new() };
        }
        if !target.ty.is_scalar() {
            return vec![Event::Unsure];
        }
        let route = origins::of_address(target).into_iter().find_map(|origin| match origin {
            Origin::Object(object) | Origin::Value(object)
                if object.variable().is_some_and(Variable::is_static) =>
            {
                Some(Route::LeftInStatic)
            }
            Origin::Value(Expr { kind: ExprKind::This, .. }) => Some(Route::LeftWithCaller),
            Origin::Value(holder) => holder
                .variable()
                .filter(|holder| holder.storage == Storage::Parameter && !self.is_repointed(holder))
                .map(|_| Route::LeftWithCaller),
            Origin::Object(holder) => holder
                .variable()
                .filter(|holder| holder.storage == Storage::Parameter && holder.ty.is_reference())
                .map(|_| Route::LeftWithCaller),
        });
        match route.zip(target.spelling()) {
            Some((route, place)) => vec![Event::Store {
                place,
                value: self.pointer(value),
                site: assignment.site,
                route,
            }],
            // It may overwrite the pointer under another name.
            None => vec![Event::Unsure],
        }
    }

    /// Making it null does not count.
    fn is_repointed(&self, parameter: &Variable) -> bool {
        let mut found = self.context.has_second_name(self.function, parameter.id());
        self.function.body.each_expression(&mut |expression, _| {
            if let ExprKind::Assign(target, value) = &expression.kind {
                found |= target.spelling() == Some(parameter.id()) && value.constant().is_none();
            }
        });
        found
    }

    fn call(&self, expression: &Expr, call: &Call) -> Vec<Event> {
        // As with `memset(object, 0, sizeof *object)`.
        let may_overwrite = call
            .argument(0)
            .is_some_and(|first| first.without_casts().ty.target().record().is_some());
        let is_plain = self.context.is_modelled_to_only_use(call, 0) && !may_overwrite;
        let mut events = if is_plain { Vec::new() } else { vec![Event::Unsure] };
        for (index, (argument, _)) in call.arguments.iter().enumerate() {
            let value = self.pointer(argument);
            if value.is_source
                && !self.context.is_modelled_to_only_use(call, index)
                && self.keeps_in_static(call, index)
            {
                let place = call.callee.as_ref().map_or(0, |callee| callee.symbol.id);
                events.push(Event::Store {
                    place,
                    value,
                    site: expression.site,
                    route: Route::LeftInStatic,
                });
            }
        }
        events
    }

    /// This looks only one call deep.
    fn keeps_in_static(&self, call: &Call, index: usize) -> bool {
        let callee =
            self.context.body(call).filter(|_| matches!(self.source, Source::AddressOf(_)));
        let Some((function, parameter)) =
            callee.and_then(|callee| Some((callee, callee.parameters.get(index)?)))
        else {
            return false;
        };
        let mut stores = false;
        function.body.each_expression(&mut |target, usage| {
            stores |= usage == Usage::Overwritten
                && target.ty.is_pointer()
                && target.variables().iter().any(|variable| variable.is_static());
        });
        let tracker =
            Tracker { context: self.context, function, source: Source::ValueOf(parameter.id()) };
        stores
            && tracker
                .escapes(&flow::build(function))
                .iter()
                .any(|&(_, route)| route == Route::LeftInStatic)
    }
}

/// What a pointer may have been computed from.
#[derive(Default)]
struct Value {
    is_source: bool,
    pointers: Vec<SymbolId>,
}

enum Event {
    Copy(SymbolId, Value),
    Store {
        place: u64,
        value: Value,
        site: Site,
        route: Route,
    },
    Return(Value, Site),
    /// Code that is not followed may use a stored pointer, and take it back.
    Unsure,
    Exit,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    /// The local pointers that point to the source.
    pointers: BTreeSet<SymbolId>,
    /// The stores of the pointer, keyed by the spelling of the place that is written.
    stores: BTreeMap<u64, (Site, Route)>,
}

impl State {
    fn is_source(&self, value: &Value) -> bool {
        value.is_source || value.pointers.iter().any(|pointer| self.pointers.contains(pointer))
    }
}

#[derive(Default)]
struct Escapes(BTreeSet<(Site, Route)>);

impl Analysis for Escapes {
    type Event = Event;
    type State = State;

    fn apply(&mut self, event: &Event, state: &mut State, _: &mut flow::Path) {
        match event {
            Event::Copy(pointer, value) if state.is_source(value) => {
                _ = state.pointers.insert(*pointer)
            }
            Event::Copy(pointer, _) => _ = state.pointers.remove(pointer),
            Event::Store { place, value, site, route } if state.is_source(value) => {
                _ = state.stores.insert(*place, (*site, *route))
            }
            Event::Store { place, .. } => _ = state.stores.remove(place),
            Event::Return(value, site) => {
                self.0.extend(state.is_source(value).then_some((*site, Route::Returned)))
            }
            Event::Unsure => state.stores.clear(),
            Event::Exit => self.0.extend(state.stores.values()),
        }
    }
}
