//! Follows one address along a function's paths.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use rustc_hash::FxHashSet;

use super::Route;
use super::carriers::{Carrier, Holder, Source};
use super::events::{Event, Keeper, Store, Visit};
use crate::flow::{self, Analysis, Graph, Path, Range, Trace};
use crate::memory::resources::Reach;
use crate::tree::{Expr, Function, Site, Stmt, SymbolId, Variable};

/// A keeper, and its variable or member.
type Place = (Keeper, Option<SymbolId>);

#[derive(Default)]
pub struct Outcome {
    pub escapes: BTreeMap<(Site, Route), Trace>,
    /// Each way to return, with the places that then have the address.
    pub returns: Vec<(Range, Vec<Place>)>,
}

/// The address is that of `source`, or else the value with which `parameter` starts.
pub fn follow<'a>(
    graph: &Graph<Event<'a>>,
    function: &Function,
    source: Source<'a>,
    parameter: Option<&Variable>,
) -> Outcome {
    let events = Vec::from_iter(graph.events());
    let start = parameter.map(Holder::whole);
    let source = start.is_none().then_some(source);
    let mut tracker =
        Tracker { events: &events, function, source, start, scope: None, outcome: <_>::default() };
    // Most addresses only ever go to a callee, which a pass that ignores order can show.
    let mut all = State { holders: BTreeSet::from_iter(start), ..State::default() };
    let mut known = usize::MAX;
    while std::mem::replace(&mut known, all.holders.len()) != all.holders.len() {
        for event in &events {
            if let Event::Hold(holder, value) = event
                && tracker.carries(&all, value)
            {
                all.holders.insert(*holder);
            }
        }
    }
    tracker.scope = source.filter(|_| !all.holders.is_empty()).and_then(|it| scope(function, it));
    let can_escape = |event: &&Event| match event {
        Event::Store(Store { value, .. }) => tracker.carries(&all, value),
        Event::Return(value, _) => start.is_none() && tracker.carries(&all, value),
        Event::Use(holder, at) => tracker.is_late(&all, *holder, at),
        _ => false,
    };
    if events.iter().any(can_escape) {
        let mut indexes = 0..;
        flow::run(&graph.map(|_| indexes.next()), &mut tracker);
    }
    tracker.outcome
}

/// The expressions that are evaluated while the source lives, unless that is the whole function.
fn scope(function: &Function, source: Source) -> Option<FxHashSet<*const Expr>> {
    let mut inside = FxHashSet::default();
    let local = match source {
        Source::Object(local) => local,
        Source::Temporary(_) => return Some(inside),
    };
    let mut block = None;
    function.body.each_statement(&mut |statement| {
        if matches!(statement, Stmt::Scope(list) if list.iter().any(|it| declares(it, local))) {
            block = Some(statement);
        }
    });
    block?.each_expression(&mut |expression, _| _ = inside.insert(ptr::from_ref(expression)));
    Some(inside)
}

fn declares(statement: &Stmt, local: &Variable) -> bool {
    match statement {
        Stmt::Declare(variable, _) => variable.id() == local.id(),
        Stmt::Sequence(list) => list.iter().any(|inner| declares(inner, local)),
        _ => false,
    }
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    has_begun: bool,
    holders: BTreeSet<Holder>,
    /// The indexes of the stores that are still in force.
    stores: BTreeSet<usize>,
}

struct Tracker<'a, 'b> {
    events: &'b [&'b Event<'a>],
    function: &'b Function,
    source: Option<Source<'a>>,
    start: Option<Holder>,
    scope: Option<FxHashSet<*const Expr>>,
    outcome: Outcome,
}

impl<'a, 'b> Tracker<'a, 'b> {
    fn carries(&self, state: &State, value: &[Carrier<'a>]) -> bool {
        value.iter().any(|carrier| match *carrier {
            Carrier::Address(source) => Some(source) == self.source,
            Carrier::Copy(copied) => state.holders.iter().any(|&held| copied.contains(held)),
        })
    }

    fn is_late(&self, state: &State, holder: Holder, at: &Expr) -> bool {
        state.holders.contains(&holder)
            && self.scope.as_ref().is_some_and(|scope| !scope.contains(&ptr::from_ref(at)))
    }

    fn store(&self, index: usize) -> &'b Store<'a> {
        let Event::Store(store) = self.events[index] else { unreachable!("only stores are kept") };
        store
    }

    fn drop_stores(&self, state: &mut State, test: impl Fn(&Store) -> bool) {
        state.stores.retain(|&index| !test(self.store(index)));
    }

    fn report(&mut self, site: Site, route: Route, path: &Path) {
        self.outcome.escapes.entry((site, route)).or_insert_with(|| path.trace());
    }

    fn exit(&mut self, is_throw: bool, state: &State, path: &Path) {
        let stores = Vec::from_iter(state.stores.iter().map(|&index| self.store(index)));
        stores.iter().for_each(|store| self.report(store.at.site, store.keeper.into(), path));
        let mut parameters = self.function.parameters.iter().enumerate();
        let is_misuse = parameters
            .any(|(at, it)| it.ty.is_pointer() && path.parameter(at).constant() == Some(0));
        if !is_throw && !is_misuse {
            let places = stores.iter().map(|store| (store.keeper, store.symbol));
            self.outcome.returns.push((path.result(), places.collect()));
        }
    }
}

/// Whether the call can get at the place, and so may be what the address was put there for.
fn visits(visit: &Visit, store: &Store) -> bool {
    store.owners.iter().any(|owner| visit.objects.contains(owner))
        || match (&visit.reach, store.keeper) {
            (_, Keeper::Thread) => visit.can_wait,
            (Reach::Only(symbols), _) => store.symbol.is_some_and(|it| symbols.contains(&it)),
            (Reach::Unknown, _) => !store.is_private,
        }
}

impl Analysis for Tracker<'_, '_> {
    type Event = usize;
    type State = State;

    fn apply(&mut self, &index: &usize, state: &mut State, path: &mut Path) {
        if !std::mem::replace(&mut state.has_begun, true) {
            state.holders.extend(self.start);
        }
        match self.events[index] {
            Event::Hold(holder, value) => {
                let is_held = self.carries(state, value);
                state.holders.retain(|&held| !holder.contains(held));
                state.holders.extend(is_held.then_some(*holder));
            }
            Event::Store(store) if self.carries(state, &store.value) => {
                path.mark(store.at.site, "the address is stored here");
                state.stores.insert(index);
            }
            Event::Store(_) => {}
            Event::Overwrite(symbol) => self.drop_stores(state, |it| it.symbol == Some(*symbol)),
            Event::Watch(watched) if !self.carries(state, watched) => {}
            Event::Unsure | Event::Watch(_) => state.stores.clear(),
            Event::Call(visit) => {
                let is_given = self.carries(state, &visit.given);
                self.drop_stores(state, |store| is_given || visits(visit, store));
            }
            Event::Result(call, bound) => self.drop_stores(state, |store| {
                ptr::eq(store.at, *call) && !store.results.meets(&Range::of(*bound))
            }),
            Event::Use(holder, at) if self.is_late(state, *holder, at) => {
                self.report(at.site, Route::UsedLate, path)
            }
            Event::Use(..) => {}
            Event::End(local) if self.source == Some(Source::Object(local)) => {
                let stores = state.stores.iter().map(|&index| self.store(index));
                for task in Vec::from_iter(stores.filter(|it| it.keeper == Keeper::Thread)) {
                    self.report(task.at.site, Route::LeftWithThread, path);
                }
            }
            // The end of a container waits for its tasks.
            Event::End(local) => self.drop_stores(state, |it| {
                it.keeper == Keeper::Thread && it.owners.contains(&local.id())
            }),
            Event::Return(value, site) if self.carries(state, value) => {
                self.report(*site, Route::Returned, path)
            }
            Event::Return(..) => {}
            Event::Exit { is_throw } => self.exit(*is_throw, state, path),
        }
    }
}
