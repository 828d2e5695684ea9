//! Runs the engine over just the keys that an access depends on, which keeps its states few.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::{Age, Atom, Reason, Value};
use super::linear::gcd;
use super::places::Harm;
use super::state::{Change, State};
use super::survey::Setting;
use super::term::{Key, Kind, Term, Test};
use super::translate::{Event, Program};
use crate::flow::{self, Analysis, Path};

/// A test that is reached in more states than this only vets its values, so that the states merge.
const VISITS_BEFORE_WIDENING: u32 = 96;

/// Looks at the state in which a path reaches one of the chosen events.
pub trait Observer<'tree> {
    fn observe(&mut self, event: &Event<'tree>, state: &State, path: &Path, slice: &Slice);
}

#[derive(Default)]
pub struct Slice {
    keys: BTreeSet<Key>,
    /// The keys that some loop changes.
    varying: BTreeSet<Key>,
    pub counters: BTreeSet<Key>,
    /// The keys that are set to a negative constant, and never stepped.
    pub sentinels: BTreeSet<Key>,
}

/// How the keys of a function depend on each other.
pub struct Dependencies {
    inputs: FxHashMap<Key, Vec<Key>>,
    compared: FxHashMap<Key, Vec<Key>>,
    bases: FxHashMap<Key, Vec<Key>>,
    /// The results with a known limit.
    limited: FxHashSet<Key>,
    /// The keys whose value a condition picks, or a loop counts.
    picked: FxHashSet<Key>,
}

impl Dependencies {
    pub fn of(program: &Program) -> Dependencies {
        let [mut inputs, mut compared, mut bases] = [(); 3].map(|()| FxHashMap::default());
        let add = |map: &mut FxHashMap<Key, Vec<Key>>, key, keys: Vec<Key>| {
            map.entry(key).or_default().extend(keys)
        };
        let (mut limited, mut picked) = (FxHashSet::default(), FxHashSet::default());
        let mut copies = Vec::new();
        for (&buffer, (_, bytes)) in &program.places.buffers {
            add(&mut inputs, buffer, bytes.keys());
        }
        for event in program.graph.events() {
            match event {
                Event::Set(key, value) => {
                    add(&mut inputs, *key, value.keys());
                    add(&mut bases, *key, value.bases());
                    if let Term::Of(original) = *value
                        && key.kind == Kind::Number
                        && !program.places.get(original).is_temporary
                    {
                        copies.push((original, *key));
                    }
                    picked.extend(
                        (value.has_choice() || value.step_of(*key).is_some()).then_some(*key),
                    );
                }
                Event::Limit(key, sides, reason) => {
                    limited.extend((*reason == Reason::Result).then_some(*key));
                    add(&mut inputs, *key, sides.iter().flat_map(Term::keys).collect())
                }
                Event::Test { test, .. } => {
                    test.keys().into_iter().for_each(|key| add(&mut compared, key, test.keys()))
                }
                _ => {}
            }
        }
        // A test of a copy is one of its original too.
        for (original, copy) in copies {
            if compared.contains_key(&copy) {
                add(&mut compared, original, vec![copy]);
            }
        }
        Dependencies { inputs, compared, bases, limited, picked }
    }

    pub fn inputs(&self, term: &Term) -> BTreeSet<Key> {
        closure(&self.inputs, term.keys())
    }

    pub fn is_limited(&self, term: &Term) -> bool {
        self.inputs(term).iter().any(|key| self.limited.contains(key))
    }

    pub fn is_picked(&self, term: &Term) -> bool {
        self.inputs(term).iter().any(|key| self.picked.contains(key))
    }

    /// The pointers and buffers that a pointer may be an offset from, through any copies.
    pub fn bases(&self, pointer: &Term) -> BTreeSet<Key> {
        closure(&self.bases, pointer.bases())
    }

    /// What the keys are computed from, and the same for what all of that is compared with.
    fn slice(&self, keys: Vec<Key>) -> BTreeSet<Key> {
        let own = closure(&self.inputs, keys);
        let compared = own.iter().filter_map(|key| self.compared.get(key)).flatten();
        closure(&self.inputs, compared.chain(&own).copied().collect())
    }
}

fn closure(edges: &FxHashMap<Key, Vec<Key>>, mut pending: Vec<Key>) -> BTreeSet<Key> {
    let mut found = BTreeSet::new();
    while let Some(key) = pending.pop() {
        if found.insert(key) {
            pending.extend(edges.get(&key).into_iter().flatten());
        }
    }
    found
}

/// Shows the observer every state of each chosen event. With `names_arguments`, a parameter starts
/// with an atom that outlasts assignments.
pub fn run<'p, 'tree>(
    program: &'p Program<'tree>,
    dependencies: &Dependencies,
    chosen: impl IntoIterator<Item = &'p Event<'tree>>,
    names_arguments: bool,
    observer: &mut dyn Observer<'tree>,
) {
    let mut groups = BTreeMap::<BTreeSet<Key>, FxHashSet<*const Event>>::new();
    for event in chosen {
        let keys = match event {
            Event::Access(it) => {
                it.bytes.iter().chain([&it.pointer]).flat_map(Term::keys).collect()
            }
            Event::Return(value) => value.keys(),
            _ => continue,
        };
        // A buffer of a fixed size adds nothing to follow, so its accesses can share a run.
        let mut keys = dependencies.slice(keys);
        keys.retain(|key| key.kind != Kind::Buffer);
        groups.entry(keys).or_default().insert(event);
    }
    let events = Vec::from_iter(program.graph.events());
    for (keys, chosen) in groups {
        let mut slice = Slice { keys, ..Slice::default() };
        // `map` visits the events in the same order, and does not lend them for long enough.
        let mut events = events.iter();
        let graph = program.graph.map(|_| match events.next() {
            Some(&event) if chosen.contains(&ptr::from_ref(event)) => vec![Step::Observe(event)],
            Some(event) => slice.steps(program, event),
            None => Vec::new(),
        });
        let mut spare = program.places.count();
        let graph = graph.leading_to(|step| matches!(step, Step::Observe(_)));
        let graph = graph.with_rounds(|steps| slice.repetition(program, steps, &mut spare));
        let arguments = program.parameters.iter().flatten().flatten().copied();
        let arguments = arguments.filter(|key| names_arguments && slice.keys.contains(key));
        let (arguments, visits) = (arguments.collect(), FxHashMap::default());
        flow::run(&graph, &mut Run { slice: &slice, observer, arguments, visits });
    }
}

enum Step<'p, 'tree> {
    Apply(&'p Event<'tree>),
    Observe(&'p Event<'tree>),
    Forget(Key),
    Doubt(Key),
    Vet(Key),
    Repeat(Vec<(Key, Change)>),
}

impl Slice {
    fn steps<'p, 'tree>(
        &mut self,
        program: &Program,
        event: &'p Event<'tree>,
    ) -> Vec<Step<'p, 'tree>> {
        let has = |key: &Key| self.keys.contains(key);
        let vets = |keys: Vec<Key>| {
            let numbers = keys.into_iter().filter(|key| has(key) && key.kind != Kind::Pointer);
            numbers.map(Step::Vet).collect()
        };
        match event {
            Event::Set(key, value) if has(key) => {
                if matches!(value, Term::Number(..0)) {
                    self.sentinels.insert(*key);
                }
                let used =
                    value.keys().into_iter().filter(|&it| program.places.get(it).is_temporary);
                [Step::Apply(event)].into_iter().chain(used.map(Step::Forget)).collect()
            }
            Event::Limit(key, ..) | Event::Mark(key, ..) if has(key) => vec![Step::Apply(event)],
            Event::Test { test, .. } => {
                let mut keys = test.keys();
                keys.retain(|key| key.kind != Kind::Buffer);
                match !keys.is_empty() && keys.iter().all(has) {
                    true => vec![Step::Apply(event)],
                    false => vets(keys),
                }
            }
            Event::Vet(value) => vets(value.keys()),
            Event::Damage(damage, spared) => {
                let keys = self.keys.iter().filter(|&&key| Some(key) != *spared);
                let steps = keys.filter_map(|&key| match program.places.harm(key, *damage) {
                    Harm::None => None,
                    Harm::Possible => Some(Step::Doubt(key)),
                    Harm::Certain => Some(Step::Forget(key)),
                });
                steps.collect()
            }
            _ => Vec::new(),
        }
    }

    /// `spare` is the index of a key that is not in use.
    fn repetition<'p, 'tree>(
        &mut self,
        program: &Program,
        steps: &[&Step],
        spare: &mut u32,
    ) -> Option<Step<'p, 'tree>> {
        let mut strides = BTreeMap::<Key, Option<i64>>::new();
        for step in steps {
            let (key, amount) = match step {
                Step::Apply(Event::Set(key, value)) => (*key, value.step_of(*key)),
                Step::Forget(key) => (*key, None),
                _ => continue,
            };
            if amount.is_some() {
                self.sentinels.remove(&key);
            }
            let amount = if let Some(&Term::Number(amount)) = amount { Some(amount) } else { None };
            let Some(stride) = strides.get_mut(&key) else {
                strides.insert(key, amount);
                continue;
            };
            let alike = stride.zip(amount).filter(|(a, b)| a.signum() == b.signum());
            let is_regular = !program.irregular.contains(&key);
            *stride =
                alike.map(
                    |(a, b)| if is_regular { a.saturating_add(b) } else { gcd(a, b) * a.signum() },
                );
        }
        self.varying.extend(strides.keys());
        let changes = strides.into_iter().map(|(key, stride)| {
            let Some(step) = stride else { return (key, Change::Assigns) };
            self.counters.insert(key);
            *spare += 1;
            (key, Change::Counts { step, rounds: Key { index: *spare, kind: Kind::Rounds } })
        });
        let mut changes = Vec::from_iter(changes);
        // A copy of a counter must be gone before the counter moves on.
        changes.sort_by_key(|(_, change)| matches!(change, Change::Counts { .. }));
        (!changes.is_empty()).then_some(Step::Repeat(changes))
    }
}

struct Run<'r, 'p, 'tree> {
    slice: &'p Slice,
    observer: &'r mut dyn Observer<'tree>,
    arguments: Vec<Key>,
    visits: FxHashMap<*const Test, u32>,
}

impl Run<'_, '_, '_> {
    /// Returns whether the path goes on.
    fn test(&mut self, test: &Test, setting: &Setting, state: &mut State) -> bool {
        let difference = state.difference(test);
        let is_open = difference.as_ref().is_some_and(|it| !it.terms.is_empty());
        let visits = self.visits.entry(test).or_default();
        *visits += u32::from(is_open);
        if let Some(difference) = difference.as_ref().filter(|_| *visits > VISITS_BEFORE_WIDENING) {
            if !state.clone().assume(test, setting, Reason::Test) {
                return false;
            }
            state.facts.forget(|atom| difference.factor(atom) != 0);
            state.facts.vet(difference);
            return true;
        }
        // In a loop's first round, a test of the counter seems to be one of the other side.
        let is_at_start = |key: &Key| {
            let is_fixed = |it: &Value| it.unknowns().all(|atom| atom.key.kind == Kind::Buffer);
            self.slice.varying.contains(key)
                && state.assigned(*key).is_some_and(|value| {
                    is_fixed(value)
                        || setting.is_in_loop_condition && self.slice.counters.contains(key)
                })
        };
        let is_counted =
            difference.iter().flat_map(Value::unknowns).any(|it| it.key.kind == Kind::Rounds);
        let is_accident = !is_counted && test.keys().iter().any(is_at_start);
        state.assume(test, setting, if is_accident { Reason::Accident } else { Reason::Test })
    }
}

impl<'p, 'tree: 'p> Analysis for Run<'_, 'p, 'tree> {
    type Event = Step<'p, 'tree>;
    type State = State;

    fn apply(&mut self, step: &Step<'p, 'tree>, state: &mut State, path: &mut Path) {
        if !std::mem::replace(&mut state.has_begun, true) {
            for &key in &self.arguments {
                state.set(key, Some(Value::of(Atom { key, age: Age::Initial })));
            }
        }
        match step {
            Step::Apply(Event::Set(key, value)) => state.set(*key, state.evaluate(value)),
            Step::Apply(Event::Test { test, setting }) => {
                if !self.test(test, setting, state) {
                    path.end();
                }
            }
            Step::Apply(Event::Limit(_, [low, high], reason)) => {
                if let Some((low, high)) = state.evaluate(low).zip(state.evaluate(high)) {
                    state.facts.assume(&low.plus(-1, &high), *reason);
                }
            }
            Step::Apply(Event::Mark(_, site, text)) => path.mark(*site, text),
            Step::Apply(_) => {}
            Step::Observe(event) => self.observer.observe(event, state, path, self.slice),
            Step::Forget(key) => state.set(*key, None),
            Step::Doubt(key) => state.doubt(*key),
            Step::Vet(key) => state.vet(&Term::Of(*key)),
            Step::Repeat(changes) => changes.iter().for_each(|&(key, it)| state.repeat(key, it)),
        }
    }
}
