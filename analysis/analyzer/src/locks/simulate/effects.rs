//! What a function leaves of its locks for its callers.

use super::{Outcome, Run, Simulation};
use crate::locks::event::{Event, Owner};
use crate::locks::path::{Argument, Relation};
use crate::locks::slice::{Held, Presence};
use crate::locks::summary::{Effect, Ways};

impl Simulation<'_> {
    pub(super) fn add_effects(&self, outcome: &mut Outcome) {
        for run in &self.runs {
            outcome.relied_on.extend(&run.record.relied_on);
            let Some(effect) = self.effect(run) else { continue };
            let (declaration, ways) = (run.lock.declaration(), effect.ways(None));
            let callees = kept(run).filter_map(|held| held.through);
            outcome.passed_on.extend(callees.map(|callee| (declaration, callee)));
            if ways.releases && !self.may_be_own(run) {
                outcome.released_for_caller.insert(declaration);
            }
            outcome.summary.effects.insert(run.lock.clone(), effect);
        }
        let summary = &mut outcome.summary;
        let operations = self.operations.by_number.values();
        let destroyed = self.body.graph.events().filter_map(|event| match event {
            Event::Destroy(lock) => Some(lock),
            _ => None,
        });
        let destroyed = destroyed.chain(operations.clone().flat_map(|it| &it.destroys));
        summary.destroys.extend(destroyed.filter(|lock| lock.is_parametric()).cloned());
        summary.switches.extend(&self.body.tested_parameters);
        for (operation, call) in operations.filter_map(|it| Some((it, it.call?))) {
            let switches = operation.callees.iter().flat_map(|callee| &callee.summary.switches);
            let arguments = switches.filter_map(|&index| call.arguments.get(index));
            summary.switches.extend(arguments.filter_map(Argument::parameter));
        }
    }

    /// What the run's strays release may be a lock that the function took under another name.
    pub(super) fn may_be_own(&self, run: &Run) -> bool {
        let is_meant = |other: &Run| {
            other.lock.relation(run.lock) != Relation::Distinct
                && run.record.strays.iter().any(|number| other.strays.contains_key(number))
        };
        self.runs.iter().any(|other| other.lock != run.lock && is_meant(other))
            || run.lock.varies() && !run.record.released.is_empty()
    }

    pub(super) fn effect(&self, run: &Run) -> Option<Effect> {
        let is_nameable = run.lock.is_parametric() || run.lock.declaration().is_some();
        let may_be_own = self.may_be_own(run);
        let (mut by_result, mut is_by_guard) = ([Ways::NONE; 2], false);
        for ((_, state), result) in &run.record.returns {
            let mut ways = state.ways();
            if ways.releases && (may_be_own || !is_nameable) {
                // An element that the function picked itself says nothing to its caller.
                (ways.keeps, ways.releases) = (true, is_nameable && !run.lock.varies());
            }
            is_by_guard |= state.lent.is_some_and(|lent| lent.is_by_guard);
            let classes = [result.admits(0), result.constant() != Some(0)];
            for (known, _) in by_result.iter_mut().zip(classes).filter(|(_, is_in)| *is_in) {
                *known = *known | ways;
            }
        }
        let all = by_result[0] | by_result[1];
        let first = kept(run).next();
        let owner = match first.map(|held| held.owner) {
            Some(owner) if kept(run).all(|held| held.owner == owner) => owner,
            _ => Owner::Unknown,
        };
        let is_left_alone = |held: &Held| {
            held.presence <= Presence::Optional && !run.record.released.contains(&held.number)
        };
        let is_optional = !self.body.has_result
            && !all.releases
            && owner == Owner::Function
            && kept(run).all(is_left_alone);
        let (is_shared, mutex) = (kept(run).all(|it| it.is_shared), first.and_then(|it| it.mutex));
        (all.holds || all.releases).then_some(Effect {
            by_result,
            owner,
            is_shared,
            mutex,
            is_optional,
            is_by_guard,
        })
    }
}

/// The holds with which the function returns.
fn kept<'a>(run: &'a Run) -> impl Iterator<Item = &'a Held> {
    let latest = run.record.returns.keys().filter_map(|(_, state)| state.held.last());
    latest.filter(|held| held.presence != Presence::Failed)
}
