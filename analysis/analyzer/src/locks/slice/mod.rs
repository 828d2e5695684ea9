//! Follows one lock through one function.
//!
//! Each lock has a run of its own, so independent locks add to the cost and do not multiply it.
//! Every hold has an [`Owner`], which is whoever must release it: the function itself, a guard
//! variable, or code that cannot be followed.
//!
//! A reverse guard is an object whose constructor releases a lock and whose destructor takes it
//! back. The lock stays held for the guard's scope, but is suspended and gives no orders.

mod calls;
mod record;
mod state;

use std::collections::BTreeMap;
use std::mem;

use super::event::{Acquire, Body, Event, Number, Owner, Point, Release, Role, Slot};
use super::model::{Ending, RepeatKind};
use super::operations::Operations;
use super::path::{Path, Relation};
use crate::flow::{self, Analysis, Holding, Turn, TurnKind};
use crate::tree::SymbolId;
use record::witness;
pub use record::{Record, Witness};
use state::{Freed, Lent};
pub use state::{Held, Presence, State};

/// The releases of other locks that the function had not taken, any of which may mean this one.
pub type Strays = BTreeMap<Number, Stray>;

#[derive(Clone, Copy)]
pub struct Stray {
    pub relation: Relation,
    /// It is the same member or variable, perhaps of another object.
    pub is_namesake: bool,
}

pub(super) struct Slice<'a> {
    pub body: &'a Body,
    pub operations: &'a Operations<'a>,
    pub lock: &'a Path,
    pub strays: &'a Strays,
    pub record: Record,
}

/// A release of the slice's lock.
#[derive(Clone, Copy)]
struct Unlock {
    number: Number,
    at: Point,
    field: Option<SymbolId>,
    is_by_guard: bool,
    /// The path certainly makes it.
    is_sure: bool,
    /// The reverse guard that will undo it.
    until: Option<Slot>,
}

impl Analysis for Slice<'_> {
    type Event = Event;
    type State = State;

    fn apply(&mut self, event: &Event, state: &mut State, path: &mut flow::Path) {
        match *event {
            Event::Acquire(ref acquire) => self.acquire(acquire, state, path),
            Event::Fail(ref lock) if lock == self.lock => match state.held.last_mut() {
                Some(held) => held.presence = Presence::Failed,
                None => state.is_unsure = true,
            },
            Event::Miss(ref lock) if lock == self.lock && state.held.is_empty() => {
                (state.is_unsure, state.freed) = (true, None)
            }
            Event::Release(ref release) => self.direct_release(release, state, path),
            Event::Adopt(ref lock, owner) if lock == self.lock => self.adopt(owner, state),
            Event::Havoc(ref object) | Event::Destroy(ref object)
                if self.lock.starts_with(object) =>
            {
                state.havoc()
            }
            Event::Rebind(input, at) if self.lock.inputs().any(|it| it == input) => {
                self.leak(state, Ending::Rebound, at, path);
                self.settle(state);
                state.havoc();
                state.held.iter_mut().for_each(|held| held.mutex = None);
            }
            Event::Call(ref call) => self.call(call, state, path),
            Event::Outcome(number, is_nonzero) => {
                self.resume(number, Some(is_nonzero), state, path)
            }
            Event::MoveGuard(slot, new_owner) => state.move_guard(slot, new_owner),
            Event::ScopeEnd(slot) => self.end_scope(slot, state, path),
            Event::Turn(Turn { at, kind: TurnKind::Fork }) if state.held.is_empty() => {
                self.record.tested_when_free.insert(at);
            }
            Event::Exit { at, is_throw } => self.exit(at, is_throw, state, path),
            _ => {}
        }
    }
}

impl Holding for Slice<'_> {
    type Place = Point;

    fn turn(event: &Event) -> Option<Turn<Point>> {
        if let Event::Turn(turn) = event { Some(*turn) } else { None }
    }

    fn held(state: &State) -> Vec<Point> {
        state.held.iter().filter(|held| held.is_owed()).map(|held| held.at).collect()
    }

    fn take_losses(&mut self) -> Vec<(Point, Point)> {
        mem::take(&mut self.record.leaks).into_keys().map(|(held, _, end)| (held.at, end)).collect()
    }
}

impl Slice<'_> {
    fn arrive(&mut self, number: Number, state: &State, path: &flow::Path) {
        let arrivals = self.record.arrivals.entry(number).or_default();
        arrivals.can_be_lent |= state.lent.is_some();
        let mut can_be_free = state.held.iter().all(|held| held.presence != Presence::Failed);
        for held in state.held.iter().filter(|held| held.is_effective()) {
            witness(&mut arrivals.holders, *held, path);
            can_be_free = false;
        }
        arrivals.can_be_free |= can_be_free;
    }

    fn acquire(&mut self, acquire: &Acquire, state: &mut State, path: &mut flow::Path) {
        let &Acquire { number, at, is_shared, .. } = acquire;
        self.arrive(number, state, path);
        if let Some(&(_, owner, mutex)) = acquire.locks.iter().find(|it| it.0 == *self.lock) {
            let (mutex, presence) = (Some(mutex), Presence::Sure);
            let (through, suspended_by, mistaken) = (None, None, None);
            let held = Held {
                at,
                number,
                is_shared,
                mutex,
                owner,
                presence,
                through,
                suspended_by,
                mistaken,
            };
            self.hold(held, state, path);
        }
    }

    fn hold(&mut self, mut held: Held, state: &mut State, path: &mut flow::Path) {
        if held.owner == Owner::Temporary {
            return;
        }
        let guard = state.freed.and_then(|freed| freed.guard);
        self.settle(state);
        if !matches!(held.owner, Owner::Variable(_))
            && let Some(lent) = state.lent.take()
        {
            state.lent = (held.presence >= Presence::Doubtful && held.presence != Presence::Failed)
                .then_some(Lent { is_sure: false, ..lent });
            self.record.restored.insert(lent.at);
            return;
        }
        state.is_unsure = false;
        state.held.retain(|it| it.presence < Presence::Doubtful && it.owner != Owner::Unknown);
        if let Some(earlier) = state.held.iter().find(|earlier| earlier.number == held.number) {
            if self.lock.is_vague() {
                self.record.series.insert(held.number);
            } else if earlier.is_owed() {
                witness(&mut self.record.leaks, (*earlier, Ending::LockedAgain, held.at), path);
            }
            return;
        }
        if held.owner == Owner::Function {
            if let Some(slot) = guard {
                held.owner = Owner::Variable(slot);
            } else if self.body.role == Role::Constructor {
                held.owner = Owner::Outliving;
            } else if self.body.handed_on.iter().any(|handed| self.lock.starts_with(handed)) {
                held.owner = Owner::Unknown;
            }
        }
        if !matches!(held.owner, Owner::Function | Owner::Unknown) {
            self.record.relied_on.extend(held.through);
        }
        path.mark(held.at, "the mutex is locked");
        state.held.push(held);
    }

    /// The path has come through since its last unlock without a second one.
    fn settle(&mut self, state: &mut State) {
        self.record.settled.extend(state.freed.take().map(|freed| freed.at));
    }

    fn adopt(&mut self, owner: Owner, state: &mut State) {
        let adopter = if let Owner::Variable(slot) = owner { Some(slot) } else { None };
        match state.held.last_mut() {
            Some(held) => {
                held.owner = owner;
                self.record.released.insert(held.number);
                self.record.relied_on.extend(held.through);
                state.held.retain(|held| held.owner != Owner::Temporary);
            }
            None => {
                let (at, is_sure, is_by_guard) = (self.body.at, false, true);
                state.lent = Some(Lent { at, is_sure, is_by_guard, until: None, adopter });
            }
        }
        state.freed = None;
    }

    fn direct_release(&mut self, release: &Release, state: &mut State, path: &mut flow::Path) {
        let &Release { number, ref lock, field, at, guard, is_by_guard } = release;
        let unlock = Unlock { number, at, field, is_by_guard, is_sure: true, until: None };
        let Some(slot) = guard else {
            return match lock == self.lock {
                true => self.release(unlock, state, path),
                false => self.stray_release(number, at, state),
            };
        };
        let is_held = state.held.iter().any(|held| held.owner == Owner::Variable(slot));
        if is_held {
            state.move_guard(slot, Owner::Temporary);
            if lock == self.lock && is_by_guard && state.held.is_empty() && !lock.varies() {
                path.mark(at, "the mutex is unlocked");
                state.freed = Some(Freed { at, field, was_own: true, guard: None });
            }
        } else if lock == self.lock && is_by_guard && state.freed.is_some() {
            self.release(unlock, state, path);
        }
    }

    fn release(&mut self, unlock: Unlock, state: &mut State, path: &mut flow::Path) {
        let Unlock { number, at, field, is_by_guard, is_sure, until } = unlock;
        if let Some(held) = state.held.last_mut().filter(|_| until.is_some()) {
            held.suspended_by = until;
            return;
        }
        let is_provable = is_sure && until.is_none() && !self.lock.is_vague();
        if let Some(held) = state.held.pop() {
            self.record.released.insert(held.number);
            self.record.relied_on.extend(held.through);
            let is_known = held.presence <= Presence::ByResult && held.owner != Owner::Unknown;
            let guard = match held.owner {
                Owner::Variable(slot) if !is_by_guard => Some(slot),
                _ => None,
            };
            if held.presence == Presence::Optional && is_sure {
                self.record.released_somehow.insert(held.number);
            }
            state.is_unsure = !(is_known && is_provable) && state.held.is_empty();
            if is_known && is_provable && state.held.is_empty() {
                state.freed = Some(Freed { at, field, was_own: true, guard });
            }
        } else if let Some(freed) = state.freed.take() {
            if is_provable && (freed.was_own || freed.field == field) {
                witness(&mut self.record.second_unlocks, (RepeatKind::Unlock, at, freed), path);
            }
            state.is_unsure = true;
        } else if !state.is_unsure {
            self.record.strays.insert(number);
            state.lent = Some(Lent { at, is_sure, is_by_guard, until, adopter: None });
            state.freed = is_provable.then_some(Freed { at, field, was_own: false, guard: None });
        }
        if state.freed.is_some() {
            path.mark(at, "the mutex is unlocked");
        }
    }

    /// The operation may release this lock under another name.
    fn stray_release(&mut self, number: Number, at: Point, state: &mut State) {
        let Some(&Stray { relation, is_namesake }) = self.strays.get(&number) else { return };
        let Some(held) = state.held.last_mut() else { return };
        if relation != Relation::MayAlias && held.is_owed() {
            held.mistaken = held.mistaken.or(Some((at, relation == Relation::Siblings)));
        } else if relation != Relation::Distinct {
            if is_namesake || held.owner == Owner::Unknown {
                self.record.relied_on.extend(held.through);
            }
            match held.owner {
                // A guard's own methods know its lock by a member.
                Owner::Variable(_) => held.mutex = None,
                _ => {
                    self.record.released_somehow.insert(held.number);
                    state.held.pop();
                    state.is_unsure = true;
                }
            }
        }
    }

    fn end_scope(&mut self, first_dead: Slot, state: &mut State, path: &flow::Path) {
        if let Some(freed) = state.freed.take_if(|freed| freed.guard >= Some(first_dead)) {
            let key = (RepeatKind::UnlockByGuard, freed.at, freed);
            witness(&mut self.record.second_unlocks, key, path);
        }
        state.end_scope(first_dead);
    }

    fn leak(&mut self, state: &State, ending: Ending, at: Point, path: &flow::Path) {
        for held in state.held.iter().filter(|held| held.is_owed()) {
            witness(&mut self.record.leaks, (*held, ending, at), path);
        }
    }

    fn exit(&mut self, at: Point, is_throw: bool, state: &mut State, path: &flow::Path) {
        self.end_scope(0, state, path);
        self.leak(state, if is_throw { Ending::Throw } else { Ending::Return }, at, path);
        self.record.settled.extend(state.freed.map(|freed| freed.at));
        if is_throw {
            return;
        }
        if let Some(lent) = state.lent.filter(|lent| lent.is_sure && !lent.is_by_guard) {
            witness(&mut self.record.lent_at_return, (lent.at, at), path);
        }
        let result =
            self.record.returns.entry((at, state.clone())).or_insert_with(|| path.result());
        *result = result.union(&path.result());
    }
}
