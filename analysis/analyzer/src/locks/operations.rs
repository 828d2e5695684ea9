//! What each acquisition and call of a function does, in that function's own names.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::event::{Acquire, Body, Call, CallKind, Event, Number, Point, Role};
use super::model::{Spot, Through};
use super::path::Path;
use super::summary::{Acquisition, Effect, Summary};

/// A body that a call reaches. There are several when one file is compiled in several ways.
pub(super) struct Callee<'a> {
    pub index: usize,
    pub body: &'a Body,
    pub summary: Rc<Summary>,
}

pub(super) struct Operation<'a> {
    pub at: Point,
    pub call: Option<&'a Call>,
    pub callees: Vec<Callee<'a>>,
    /// The locks that it waits for. The route of each starts in the callee.
    pub waits: Vec<(Path, Acquisition)>,
    pub effects: Vec<(Path, Effect, Through)>,
    pub destroys: Vec<Path>,
}

pub(super) struct Operations<'a> {
    pub by_number: BTreeMap<Number, Operation<'a>>,
    /// The locks that the function takes or releases, itself or through callees that leave them so.
    pub locks: BTreeSet<Path>,
}

impl<'a> Operations<'a> {
    pub fn of(index: usize, body: &'a Body, callees: impl Fn(&Call) -> Vec<Callee<'a>>) -> Self {
        let (mut by_number, mut locks) = (BTreeMap::new(), BTreeSet::new());
        for event in body.graph.events() {
            match event {
                Event::Acquire(acquire) => {
                    locks.extend(acquire.locks.iter().map(|(lock, ..)| lock.clone()));
                    by_number.insert(acquire.number, Operation::of_acquire(index, acquire));
                }
                Event::Release(release) => _ = locks.insert(release.lock.clone()),
                Event::Adopt(lock, _) => _ = locks.insert(lock.clone()),
                Event::Call(call) => {
                    let make = || Operation::of_call(index, call, callees(call));
                    let operation = by_number.entry(call.number).or_insert_with(make);
                    locks.extend(operation.effects.iter().map(|(lock, ..)| lock.clone()));
                }
                _ => {}
            }
        }
        Operations { by_number, locks }
    }
}

impl<'a> Operation<'a> {
    fn at(at: Point) -> Self {
        let (callees, waits, effects, destroys) = Default::default();
        Operation { at, call: None, callees, waits, effects, destroys }
    }

    fn of_acquire(body: usize, &Acquire { ref locks, at, is_shared, waits, .. }: &Acquire) -> Self {
        let waits = locks.iter().filter(|_| waits).map(|&(ref lock, _, mutex)| {
            let (at, released) = (Spot { body, point: at }, BTreeSet::new());
            (lock.clone(), Acquisition { at, is_shared, mutex, released, route: None })
        });
        Operation { waits: waits.collect(), ..Operation::at(at) }
    }

    fn of_call(body: usize, call: &'a Call, callees: Vec<Callee<'a>>) -> Self {
        let mut operation = Operation { call: Some(call), ..Operation::at(call.at) };
        for Callee { summary, .. } in callees.iter().filter(|_| call.kind != CallKind::InNewThread)
        {
            operation.destroys.extend(summary.destroys.iter().map(|lock| call.translate(lock)));
            for (lock, inner) in &summary.acquires {
                let released = inner.released.iter().map(|lock| call.translate(lock)).collect();
                // To its caller, a wrapper is the lock operation.
                let (at, route) = match summary.always_holds(lock) {
                    true => (Spot { body, point: call.at }, None),
                    false => (inner.at, inner.route.clone()),
                };
                let acquisition = Acquisition { at, released, route, ..*inner };
                operation.waits.push((call.translate(lock), acquisition));
            }
        }
        if let Some(callee) = callees.first().filter(|_| call.kind == CallKind::Direct) {
            for (lock, effect) in &callee.summary.effects {
                let declaration = lock.declaration();
                let through = Through { body: callee.index, declaration, result: None };
                operation.effects.push((call.translate(lock), *effect, through));
            }
        }
        Operation { callees, ..operation }
    }

    pub fn never_returns(&self) -> bool {
        self.call.is_some_and(|call| call.kind == CallKind::Direct)
            && self.callees.first().is_some_and(|callee| callee.body.never_returns)
    }

    pub fn is_construction(&self) -> bool {
        self.callees.first().is_some_and(|callee| callee.body.role == Role::Constructor)
    }
}
