//! Finds the uses of one bad value, and tells the inevitable ones from those that may be guarded.
//!
//! That a path leads from a bad value to its use proves little: in `if (a) p = q; if (b) use(p);`,
//! `b` may imply `a` for reasons that no analysis sees. So the search looks for a *doomed* point: one
//! at which the value is bad on every path, and from which every path goes on to use it. Such code
//! is either dead or wrong.

use std::collections::BTreeMap;
use std::ptr;

use rustc_hash::FxHashSet;

use super::halting::{self, Halt};
use super::syntax::Bails;
use crate::flow::{self, Action, Analysis, Graph, Path, Trace, Turn, TurnKind};
use crate::memory::Context;
use crate::tree::{Expr, ExprKind, Function};

/// Follows one value through events of its own.
pub trait Tracker<Own> {
    type State: Clone + Default + Ord;

    fn is_bad(&self, state: &Self::State) -> bool;

    /// Whether a path in this state has nothing more to show that another path does not.
    fn is_settled(&self, _: &Self::State) -> bool {
        false
    }

    /// Gives the benefit of the doubt to a path that may never be taken.
    fn pardon(&self, state: &mut Self::State);

    /// `id` is the event's index in its [`Events`].
    fn apply(&self, id: usize, event: &Own, state: &mut Self::State, path: &mut Path) -> Effect;
}

pub enum Effect {
    None,
    /// The value is used. Events with one key are copies of one use.
    Use(*const Expr),
    /// A test shows that the value was good all along.
    Cleared,
}

enum Event<Own> {
    Own(Own),
    /// One side of a branch begins.
    Side,
    /// The function gives up, because something else has failed.
    Bail,
    /// The path seems to be one that no run takes.
    Doubt,
    /// The path ends, in a way that a test before it can have chosen.
    Leave,
    Halt,
}

/// A function's events, for all the values that one analysis follows.
pub struct Events<Own> {
    list: Vec<Event<Own>>,
    graph: Graph<usize>,
}

/// A use that a bad value reaches.
pub struct Fault<State> {
    pub id: usize,
    pub state: State,
    pub trace: Trace,
    /// The value is bad on every path to the use.
    pub is_sure: bool,
    /// From a point at which the value is surely bad, no path leaves the function without a use.
    pub is_unguarded: bool,
    /// Nor does any path from that point give it a good value.
    pub is_doomed: bool,
}

impl<Own> Events<Own> {
    pub fn new<'a>(
        context: &Context<'a>,
        function: &Function,
        mut translate: impl FnMut(Action<'a>, &mut dyn FnMut(Own)),
    ) -> Events<Own> {
        let (bails, mut list) = (Bails::of(function), Vec::new());
        let graph = context.graph(function).map(|&action| {
            let first = list.len();
            translate(action, &mut |own| list.push(Event::Own(own)));
            match action {
                // A macro tests a pointer because it is general, and not because it may be null.
                Action::Bounded(tested, _) if !function.macros.name_pointer_at(tested.site) => {
                    list.push(Event::Side)
                }
                Action::Turn(Turn { at, kind: TurnKind::Jump }) if bails.has(at) => {
                    list.push(Event::Bail)
                }
                Action::Exit { site, .. } if bails.has(site) => list.push(Event::Halt),
                Action::Exit { .. } => list.push(Event::Leave),
                Action::Evaluate(value, _) => list.extend(ending(context, function, value)),
                _ => {}
            }
            first..list.len()
        });
        Events { list, graph }
    }

    /// In an order in which they can happen, if loops run once.
    pub fn own(&self) -> impl Iterator<Item = &Own> {
        self.graph.events().filter_map(|&id| self.get(id))
    }

    pub fn get(&self, id: usize) -> Option<&Own> {
        match &self.list[id] {
            Event::Own(own) => Some(own),
            _ => None,
        }
    }

    /// Runs an analysis that needs no verdicts. It is given only the paths that go on.
    pub fn run<State: Clone + Default + Ord>(
        &self,
        apply: impl FnMut(&Own, &mut State, &mut Path),
    ) {
        flow::run(&self.graph, &mut Plain { events: self, apply, state: Default::default() });
    }

    /// Each use has a fault for each bad state that reaches it. A path ends at its first fault.
    pub fn faults<T: Tracker<Own>>(&self, tracker: &T) -> Vec<Fault<T::State>> {
        let mut search = Search {
            events: self,
            tracker,
            pass: Pass::Scout,
            mixed_sides: FxHashSet::default(),
            mixed_uses: FxHashSet::default(),
            left: FxHashSet::default(),
            repaired: FxHashSet::default(),
            reached: BTreeMap::new(),
        };
        for pass in [Pass::Scout, Pass::Survey, Pass::Judge] {
            search.pass = pass;
            search.reached.clear();
            flow::run(&self.graph, &mut search);
            if search.reached.is_empty() {
                break;
            }
        }
        let Search { mixed_uses, left, repaired, reached, .. } = search;
        let fault = |((id, walk), (key, trace)): ((usize, Walk<T::State>), (_, Trace))| {
            let is_sure = !mixed_uses.contains(&key);
            let avoids =
                |escapes: &FxHashSet<_>| walk.since.is_some_and(|it| !escapes.contains(&it));
            let is_unguarded = is_sure || avoids(&left);
            let is_doomed = is_sure || is_unguarded && avoids(&repaired);
            Fault { id, state: walk.state, trace, is_sure, is_unguarded, is_doomed }
        };
        reached.into_iter().map(fault).collect()
    }
}

fn ending<Own>(context: &Context, function: &Function, value: &Expr) -> Option<Event<Own>> {
    match &value.kind {
        ExprKind::Call(call) => Some(match halting::halt(context, call)? {
            Halt::Sure if call.name.contains("assert") => Event::Leave,
            Halt::Sure => Event::Halt,
            Halt::Likely => Event::Doubt,
        }),
        ExprKind::Constant(0) => {
            let mut assertions = function.macros.assertions.iter();
            assertions.any(|it| it.site == value.site && it.always_fails()).then_some(Event::Doubt)
        }
        _ => None,
    }
}

struct Plain<'a, Own, Apply, State> {
    events: &'a Events<Own>,
    apply: Apply,
    state: std::marker::PhantomData<State>,
}

impl<Own, Apply, State> Analysis for Plain<'_, Own, Apply, State>
where
    Apply: FnMut(&Own, &mut State, &mut Path),
    State: Clone + Default + Ord,
{
    type Event = usize;
    type State = State;

    fn apply(&mut self, &id: &usize, state: &mut State, path: &mut Path) {
        match &self.events.list[id] {
            Event::Own(own) => (self.apply)(own, state, path),
            Event::Doubt | Event::Leave | Event::Halt => path.end(),
            Event::Side | Event::Bail => {}
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// Finds out cheaply whether there is any fault. There rarely is.
    Scout,
    /// Finds the points that a good value can reach.
    Survey,
    /// Finds out what becomes of the paths from each of the other points.
    Judge,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Since {
    Entry,
    Event(usize),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Walk<State> {
    state: State,
    /// The last point at which the value was surely bad, unless the path has been excused since.
    since: Option<Since>,
    /// It has met paths with a good value since then.
    has_mixed: bool,
}

impl<State: Default> Default for Walk<State> {
    fn default() -> Self {
        Walk { state: State::default(), since: Some(Since::Entry), has_mixed: false }
    }
}

impl<State> Walk<State> {
    fn restart(&mut self, since: Since) {
        (self.since, self.has_mixed) = (Some(since), false);
    }
}

struct Search<'a, Own, T: Tracker<Own>> {
    events: &'a Events<Own>,
    tracker: &'a T,
    pass: Pass,
    mixed_sides: FxHashSet<usize>,
    mixed_uses: FxHashSet<*const Expr>,
    /// The points from which a bad value can leave the function unused.
    left: FxHashSet<Since>,
    /// The points from which it can become good.
    repaired: FxHashSet<Since>,
    reached: BTreeMap<Arrival<T::State>, (*const Expr, Trace)>,
}

/// An event's index, and how a path came to it.
type Arrival<State> = (usize, Walk<State>);

impl<Own, T: Tracker<Own>> Analysis for Search<'_, Own, T> {
    type Event = usize;
    type State = Walk<T::State>;

    fn apply(&mut self, &id: &usize, walk: &mut Self::State, path: &mut Path) {
        let was_bad = self.tracker.is_bad(&walk.state);
        let mut escapes = None;
        match &self.events.list[id] {
            Event::Own(own) => match self.tracker.apply(id, own, &mut walk.state, path) {
                Effect::Use(key) if was_bad => {
                    self.reached.entry((id, walk.clone())).or_insert_with(|| (key, path.trace()));
                    return path.end();
                }
                Effect::Use(key) => _ = self.mixed_uses.insert(key),
                Effect::Cleared => {}
                Effect::None => match (was_bad, self.tracker.is_bad(&walk.state)) {
                    (true, false) => escapes = Some(&mut self.repaired),
                    (false, true) => walk.restart(Since::Event(id)),
                    _ => {}
                },
            },
            Event::Side if !was_bad => _ = self.mixed_sides.insert(id),
            Event::Side if !self.mixed_sides.contains(&id) => walk.restart(Since::Event(id)),
            Event::Side => walk.has_mixed = true,
            // A failure that is itself what leaves the value bad is no excuse.
            Event::Bail => walk.since = walk.since.filter(|_| !walk.has_mixed),
            Event::Doubt => self.tracker.pardon(&mut walk.state),
            Event::Leave => {
                escapes = was_bad.then_some(&mut self.left);
                path.end();
            }
            Event::Halt => path.end(),
        }
        if let Some(escapes) = escapes.filter(|_| self.pass == Pass::Judge) {
            escapes.extend(walk.since);
        }
        if self.pass != Pass::Judge || !self.tracker.is_bad(&walk.state) {
            walk.restart(Since::Entry);
        }
        if self.pass == Pass::Scout && self.tracker.is_settled(&walk.state) {
            path.end();
        }
    }
}

pub fn key(expression: &Expr) -> *const Expr {
    ptr::from_ref(expression)
}
