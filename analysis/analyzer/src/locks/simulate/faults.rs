//! The paths of a function that leave a lock held, or unlock it twice.

use super::{Outcome, Run, Simulation};
use crate::flow::{self, Losses, Turn, TurnKind};
use crate::locks::event::{Number, Point};
use crate::locks::model::{Doubt, Ending, Leak, Repeat, RepeatKind};
use crate::locks::path::Relation;
use crate::locks::slice::{Held, Presence, State, Witness};

impl Simulation<'_> {
    pub fn add_faults(&self, outcome: &mut Outcome) {
        for run in &self.runs {
            let leaks = run
                .record
                .leaks
                .iter()
                .filter(|((held, ending, _), _)| is_leak(run, held, *ending));
            let leaks = Vec::from_iter(leaks);
            if !leaks.is_empty() {
                // Only a lock that leaks is followed again, to find the branches to blame.
                let losses = flow::losses(&self.body.graph, self.slice(run.lock, &run.strays));
                let describe = |(&key, witness)| self.leak(run, key, witness, &losses);
                outcome.leaks.extend(leaks.into_iter().map(describe));
            }
            self.add_second_unlocks(run, outcome);
        }
    }

    fn leak(
        &self,
        run: &Run,
        (held, ending, end): (Held, Ending, Point),
        witness: &Witness,
        losses: &Losses<Point>,
    ) -> Leak {
        let (returns, turns) = (&run.record.returns, losses.turns(held.at, end));
        let is_free = |state: &State| state.ways().keeps || state.ways().releases;
        let free = || returns.iter().filter(|((_, state), _)| is_free(state));
        let last_return = returns.keys().next_back().map(|&(at, _)| at);
        let result = witness.result.clone();
        let is_all =
            |test: &dyn Fn(Turn<Point>) -> bool| turns.iter().all(|it| it.is_some_and(test));
        // A condition that is also tested without the lock is meant to tell whether it is held.
        let is_correlated = is_all(&|turn| {
            turn.kind != TurnKind::Jump && run.record.tested_when_free.contains(&turn.at)
        });
        // An unlock that only a condition skips may be one that the condition always allows.
        let is_skipped = ending == Ending::Return
            && !turns.iter().flatten().any(|turn| turn.kind == TurnKind::Jump)
            && returns.keys().any(|(at, state)| *at == end && state.freed.is_some());
        let doubt = match held.mistaken {
            Some((_, true)) => Some(Doubt::ObjectsDiffer),
            _ if held.presence > Presence::ByResult => Some(Doubt::CalleeLocks),
            _ if !witness.is_exact || is_correlated || is_skipped => Some(Doubt::PathIsFeasible),
            _ if ending == Ending::Rebound && !is_all(&|turn| turn.kind == TurnKind::Jump) => {
                Some(Doubt::NotDeliberate)
            }
            _ => None,
        };
        Leak {
            lock: run.lock.clone(),
            locked_at: self.spot(held.at),
            through: held.through,
            ending,
            ends_at: self.spot(end),
            turns: turns.iter().map(|turn| turn.map(|it| it.map(|at| self.spot(at)))).collect(),
            trace: witness.trace.clone(),
            unlocks_another: held.mistaken.map(|(at, _)| self.spot(at)),
            doubt,
            is_main_path: ending == Ending::Return && Some(end) == last_return,
            is_certain: free().next().is_none(),
            is_only_exit: free().all(|(&(at, _), _)| at == end),
            is_told_by_result: free().all(|(_, other)| !other.meets(&result))
                || !result.admits(0) && free().all(|(_, other)| other.constant().is_some())
                || result.constant().is_none() && free().all(|(_, it)| it.constant().is_some()),
            is_belied_by_result: result.constant().is_some()
                && free().any(|((_, state), other)| state.freed.is_some() && *other == result),
            is_released_elsewhere: run.record.released.contains(&held.number),
            is_one_of_two_jobs: !self.may_be_own(run)
                && returns.keys().any(|(_, state)| state.ways().releases),
            is_last_action: Some(held.at) >= self.body.last_action,
            is_one_of_many: run.lock.varies(),
            result,
        }
    }

    fn add_second_unlocks(&self, run: &Run, outcome: &mut Outcome) {
        let record = &run.record;
        let mut add = |kind, earlier, at, witness: &Witness, doubt| {
            let route = self.route(at, Number::MAX, &witness.trace, None);
            let (lock, earlier, at) = (run.lock.clone(), self.spot(earlier), self.spot(at));
            outcome.repeats.push(Repeat {
                kind,
                lock,
                earlier,
                held_through: None,
                at,
                route,
                doubt,
            });
        };
        // A lock that goes by two names may have been taken again under the other.
        let is_alone = self.runs.iter().all(|other| {
            other.lock == run.lock
                || other.lock.relation(run.lock) != Relation::MayAlias
                || other.record.leaks.is_empty() && other.record.released_somehow.is_empty()
        });
        for (&(kind, at, freed), witness) in record.second_unlocks.iter().filter(|_| is_alone) {
            let is_avoidable = record.settled.contains(&freed.at) && kind == RepeatKind::Unlock;
            let doubt = match () {
                _ if is_avoidable || !witness.is_exact => Some(Doubt::PathIsFeasible),
                _ if !freed.was_own => Some(Doubt::NotRecursive),
                _ => None,
            };
            // A loop that only unlocks is undoing a loop that only locked.
            if freed.was_own || freed.at != at {
                add(kind, freed.at, at, witness, doubt);
            }
        }
        let is_told_by_result = self.effect(run).is_none_or(|effect| {
            effect.by_result.iter().all(|ways| !(ways.keeps && ways.releases))
        });
        let lent = &record.lent_at_return;
        if !is_told_by_result && lent.keys().all(|(at, _)| record.restored.contains(at)) {
            for (&(earlier, at), witness) in lent.iter().filter(|(_, it)| it.is_exact) {
                add(RepeatKind::UnlockByCaller, earlier, at, witness, Some(Doubt::NotDeliberate));
            }
        }
    }
}

fn is_leak(run: &Run, held: &Held, ending: Ending) -> bool {
    let record = &run.record;
    let is_released = record.released.contains(&held.number);
    let is_released_somehow = record.released_somehow.contains(&held.number);
    // Only the paths that do release it show that such a hold is the function's to release.
    let needs_example = held.presence == Presence::Optional || ending == Ending::Rebound;
    let has_other_names = run.lock.varies() && !is_released && is_released_somehow;
    !record.series.contains(&held.number)
        && !has_other_names
        && (!needs_example || is_released && !is_released_somehow)
}
