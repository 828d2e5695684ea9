//! Applies the summaries of callees to a slice.

use super::state::{Held, Lent, Presence, State};
use super::{Slice, Unlock};
use crate::flow;
use crate::locks::event::{Call, Number, Owner};
use crate::locks::model::Through;
use crate::locks::path::Argument;
use crate::locks::summary::Effect;

impl Slice<'_> {
    pub(super) fn call(&mut self, call: &Call, state: &mut State, path: &mut flow::Path) {
        let operation = &self.operations.by_number[&call.number];
        self.arrive(call.number, state, path);
        if operation.never_returns() {
            return path.end();
        }
        let is_given =
            || call.arguments.iter().filter_map(Argument::object).any(|it| it == self.lock);
        let may_release =
            operation.callees.is_empty() && (call.is_named_like_release || is_given());
        if may_release || operation.destroys.contains(self.lock) {
            state.havoc();
            state.held.iter_mut().for_each(|held| held.mutex = None);
        }
        if !call.is_tested {
            self.resume(call.number, None, state, path);
        }
    }

    /// Goes on after a call. `result` is whether it gave something other than zero, if that is known.
    pub(super) fn resume(
        &mut self,
        number: Number,
        result: Option<bool>,
        state: &mut State,
        path: &mut flow::Path,
    ) {
        let Some(operation) = self.operations.by_number.get(&number) else { return };
        let Some(call) = operation.call else { return };
        match operation.effects.iter().find(|(lock, ..)| lock == self.lock) {
            Some(&(_, ref effect, through)) => {
                let until = match call.owner {
                    Owner::Variable(slot) if operation.is_construction() => Some(slot),
                    _ => None,
                };
                let (at, is_by_guard) = (call.at, effect.is_by_guard);
                let unlock = Unlock { number, at, field: None, is_by_guard, is_sure: true, until };
                self.take_effect(call, effect, Through { result, ..through }, unlock, state, path);
            }
            None => self.stray_release(number, call.at, state),
        }
    }

    fn take_effect(
        &mut self,
        call: &Call,
        effect: &Effect,
        through: Through,
        unlock: Unlock,
        state: &mut State,
        path: &mut flow::Path,
    ) {
        let (ways, all_ways) = (effect.ways(through.result), effect.ways(None));
        let is_loose = call.is_stored_number && through.result == Some(true);
        if ways.only_release() {
            let is_sure = all_ways.only_release() || !is_loose;
            return self.release(Unlock { is_sure, ..unlock }, state, path);
        }
        if ways.releases {
            self.may_release(unlock, state);
        }
        let presence = match () {
            _ if ways.only_hold() && all_ways.only_hold() => Presence::Sure,
            // What the callee leaves only sometimes cannot be told from the caller's own hold.
            _ if state.held.iter().any(Held::is_effective) && !effect.is_optional => return,
            _ if ways.only_hold() && is_loose => Presence::ByNumber,
            _ if ways.only_hold() => Presence::ByResult,
            _ if ways.holds && effect.is_optional => Presence::Optional,
            _ if ways.holds => Presence::Doubtful,
            _ if ways.fails && !ways.keeps => Presence::Failed,
            _ if all_ways.holds && state.held.is_empty() && state.lent.is_none() => {
                return (state.is_unsure, state.freed) = (true, None);
            }
            _ => return,
        };
        let hides_failure = call.is_tested && effect.by_result.iter().all(|ways| ways.fails);
        let owner = match effect.owner {
            Owner::Outliving => call.owner,
            Owner::Function if !hides_failure => Owner::Function,
            _ => Owner::Unknown,
        };
        let (Effect { is_shared, mutex, .. }, Call { at, number, .. }) = (*effect, call);
        let (through, suspended_by, mistaken) = (Some(through), None, None);
        let (at, number) = (*at, *number);
        let held =
            Held { at, number, is_shared, mutex, owner, presence, through, suspended_by, mistaken };
        self.hold(held, state, path);
    }

    /// The callee releases the lock on some of its paths.
    fn may_release(&mut self, unlock: Unlock, state: &mut State) {
        let Unlock { number, at, is_by_guard, until, .. } = unlock;
        state.freed = None;
        match state.held.last_mut() {
            Some(held) => {
                self.record.relied_on.extend(held.through);
                if held.presence == Presence::Optional {
                    self.record.released.insert(held.number);
                    state.held.pop();
                } else {
                    self.record.released_somehow.insert(held.number);
                    (held.presence, held.through) = (Presence::Doubtful, None);
                }
            }
            None if state.is_unsure || state.lent.is_some() => {}
            None => {
                self.record.strays.insert(number);
                state.lent = Some(Lent { at, is_sure: false, is_by_guard, until, adopter: None });
            }
        }
    }
}
