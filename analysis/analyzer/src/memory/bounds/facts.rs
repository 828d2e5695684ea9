//! The inequalities that hold on a path, and the limits that follow from them.

use std::collections::{BTreeMap, BTreeSet};

use super::linear::Linear;
use super::term::{Key, Kind};

/// The most inequalities that are added up to find one limit.
const MAX_CHAIN: usize = 3;

/// The unknown value that a key has, or had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Atom {
    pub key: Key,
    pub age: Age,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Age {
    Current,
    Former(u32),
    /// It had the value when the function was called.
    Initial,
}

impl Atom {
    pub fn of(key: Key) -> Atom {
        Atom { key, age: Age::Current }
    }

    fn is_natural(self) -> bool {
        matches!(self.key.kind, Kind::Length(_) | Kind::Rounds)
    }
}

pub type Value = Linear<Atom>;

/// Why a limit holds. One that follows from several has the last of their reasons in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Arithmetic,
    /// A function can return it.
    Result,
    Test,
    /// A counter has not yet met the value that it is compared with.
    Approach,
    /// A test in the loop's previous round.
    EarlierTest,
    /// A mask of low bits lets it through, though a field need not use all of its values.
    Mask,
    /// No value can be beyond it, but nothing shows that one reaches it.
    Nature,
    /// It is a by-product of a test that is about something else, as `n <= 0` is of skipping
    /// `for (i = 0; i < n; i++)`.
    Accident,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Limit {
    pub value: i64,
    pub reason: Reason,
}

impl Limit {
    /// Whether the code itself shows that the value can occur.
    pub fn is_reached(self) -> bool {
        self.reason < Reason::Nature
    }
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Facts {
    /// The greatest value of each sum, which has no constant and no common divisor.
    ceilings: BTreeMap<Value, Limit>,
    nonzero: BTreeSet<Value>,
    /// The values that have passed a check which the analysis cannot read.
    vetted: BTreeSet<Atom>,
}

impl Facts {
    pub fn ceiling(&self, value: &Value) -> Option<Limit> {
        if let Some(value) = value.as_number() {
            return Some(Limit { value, reason: Reason::Arithmetic });
        }
        let limits = self.majorants(value).into_iter().filter_map(|(sum, reason)| {
            let only_falls =
                sum.terms.iter().all(|&(atom, factor)| factor < 0 && atom.is_natural());
            let reason = if sum.terms.is_empty() { reason } else { reason.max(Reason::Nature) };
            // It takes only every so many values.
            let slack = sum.constant.saturating_sub(value.constant).rem_euclid(value.stride());
            only_falls.then_some(Limit { value: sum.constant.saturating_sub(slack), reason })
        });
        limits.min()
    }

    pub fn floor(&self, value: &Value) -> Option<Limit> {
        let limit = self.ceiling(&value.times(-1))?;
        Some(Limit { value: limit.value.saturating_neg(), ..limit })
    }

    /// Returns sums that are at least `value`, of which the first is `value` itself.
    pub fn majorants(&self, value: &Value) -> Vec<(Value, Reason)> {
        let (mut found, mut first_new) = (vec![(value.clone(), Reason::Arithmetic)], 0);
        for _ in 0..MAX_CHAIN {
            let known = first_new..found.len();
            first_new = found.len();
            for at in known {
                for (sum, limit) in &self.ceilings {
                    let Some(next) = eliminate(&found[at].0, sum, limit.value) else { continue };
                    let next = (next, found[at].1.max(limit.reason));
                    if !found.contains(&next) {
                        found.push(next);
                    }
                }
            }
        }
        found
    }

    /// The sums with a ceiling that keep a part of `value` from growing.
    pub fn restraints(&self, value: &Value) -> impl Iterator<Item = (&Value, Limit)> {
        let pushes = |sum: &Value| {
            value.terms.iter().any(|&(atom, factor)| sum.factor(atom).signum() == factor.signum())
        };
        self.ceilings.iter().filter(move |(sum, _)| pushes(sum)).map(|(sum, limit)| (sum, *limit))
    }

    /// The reasons of the tests that compare a part of `value` with something unknown, and so may
    /// keep it from its ceiling.
    pub fn open_guards(&self, value: &Value) -> Vec<Reason> {
        let open = self.restraints(value).filter(|&(sum, limit)| {
            let rest = eliminate(value, sum, limit.value);
            limit.reason != Reason::Result
                && !sum.unknowns().all(|atom| value.factor(atom) != 0)
                && rest.is_none_or(|rest| self.ceiling(&rest).is_none())
        });
        open.map(|(_, limit)| limit.reason).collect()
    }

    pub fn vet(&mut self, value: &Value) {
        self.vetted.extend(value.unknowns().filter(|atom| atom.key.kind != Kind::Buffer));
    }

    pub fn is_vetted(&self, value: &Value) -> bool {
        value.unknowns().any(|atom| self.vetted.contains(&atom))
    }

    /// Whether `value <= 0`, if that is known.
    pub fn is_at_most_zero(&self, value: &Value) -> Option<bool> {
        if self.ceiling(value).is_some_and(|limit| limit.value <= 0) {
            return Some(true);
        }
        self.floor(value).is_some_and(|limit| limit.value > 0).then_some(false)
    }

    pub fn is_zero(&self, value: &Value) -> Option<bool> {
        match [value.clone(), value.times(-1)].map(|side| self.is_at_most_zero(&side)) {
            [Some(true), Some(true)] => Some(true),
            sides if sides.contains(&Some(false)) || self.excludes_zero(value) => Some(false),
            _ => None,
        }
    }

    fn excludes_zero(&self, value: &Value) -> bool {
        let reduced = value.divided(value.stride().max(1));
        reduced.is_none_or(|it| self.nonzero.contains(&it) || self.nonzero.contains(&it.times(-1)))
    }

    /// Adds that `value <= 0`, and returns whether that is possible.
    pub fn assume(&mut self, value: &Value, reason: Reason) -> bool {
        if self.floor(value).is_some_and(|limit| limit.value > 0) {
            return false;
        }
        if self.ceiling(value).is_some_and(|limit| limit <= Limit { value: 0, reason }) {
            return true;
        }
        let stride = value.stride();
        let Some(sum) = Value { constant: 0, ..value.clone() }.divided(stride.max(1)) else {
            return true;
        };
        let mut most = value.constant.saturating_neg().div_euclid(stride.max(1));
        while self.excludes_zero(&sum.shifted(-most)) {
            most -= 1;
        }
        if stride != 0 {
            self.ceilings.insert(sum, Limit { value: most, reason });
        }
        true
    }

    /// Adds that `value != 0`, and returns whether that is possible.
    pub fn assume_nonzero(&mut self, value: &Value) -> bool {
        if let Some(is_zero) = self.is_zero(value) {
            return !is_zero;
        }
        for side in [value.clone(), value.times(-1)] {
            if let Some(Limit { value: 0, reason }) = self.ceiling(&side) {
                return self.assume(&side.shifted(1), reason);
            }
        }
        self.nonzero.extend(value.divided(value.stride()));
        true
    }

    /// Forgets all about the atoms that are dead. What was compared with one counts as vetted.
    pub fn forget(&mut self, is_dead: impl Fn(Atom) -> bool) {
        let vetted = &mut self.vetted;
        self.ceilings.retain(|sum, limit| {
            let is_lost = sum.unknowns().any(&is_dead);
            if is_lost && limit.reason != Reason::Result {
                vetted.extend(sum.unknowns().filter(|atom| atom.key.kind != Kind::Buffer));
            }
            !is_lost
        });
        self.nonzero.retain(|value| !value.unknowns().any(&is_dead));
        self.vetted.retain(|&atom| !is_dead(atom));
    }

    /// A callee that may change a value is expected to do so where a test has found it large, as in
    /// `if (used == SIZE) flush()`. Only a guard against large values stays in force.
    pub fn weaken(&mut self, atom: Atom) {
        let value = Value::of(atom);
        let is_large = self.ceilings.get(&value.times(-1)).is_some_and(|limit| limit.value < -1);
        let is_small = self.ceilings.get(&value).is_some_and(|limit| limit.value <= 1);
        if is_large || is_small {
            self.ceilings.remove(&value);
            self.ceilings.remove(&value.times(-1));
            self.vetted.insert(atom);
        }
    }

    /// Starts a loop's next round, in which `rounds` is greater by `steps`.
    pub fn advance(&mut self, rounds: Atom, steps: i64) {
        let is_carried = |sum: &Value, limit: &Limit| {
            steps > 0
                && sum.factor(rounds) > 0
                && matches!(limit.reason, Reason::Test | Reason::Approach)
        };
        let mut carried = Vec::new();
        self.ceilings.retain(|sum, limit| {
            if is_carried(sum, limit) {
                let value = limit.value.saturating_add(sum.factor(rounds).saturating_mul(steps));
                carried.push((sum.clone(), Limit { value, reason: Reason::EarlierTest }));
            }
            sum.factor(rounds) == 0
        });
        self.forget(|atom| atom == rounds);
        self.ceilings.extend(carried);
    }

    pub fn rename(&mut self, rename: impl Fn(Atom) -> Atom) {
        let renamed = |value: &Value| value.renamed(|atom| Some(rename(atom)));
        let ceilings =
            self.ceilings.iter().filter_map(|(sum, limit)| Some((renamed(sum)?, *limit)));
        self.ceilings = ceilings.collect();
        self.nonzero = self.nonzero.iter().filter_map(renamed).collect();
        self.vetted = self.vetted.iter().map(|&atom| rename(atom)).collect();
    }
}

/// Uses `sum <= most` to replace an atom of `value` with something at least as great.
fn eliminate(value: &Value, sum: &Value, most: i64) -> Option<Value> {
    let multiple = sum.terms.iter().find_map(|&(atom, factor)| {
        let own = value.factor(atom);
        (own.signum() == factor.signum() && own.wrapping_rem(factor) == 0).then(|| own / factor)
    })?;
    Some(value.plus(-multiple, &sum.shifted(most.saturating_neg())))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn sum() -> impl Strategy<Value = Value> {
        ([-2..=2_i64, -2..=2, -2..=2], -6..=6_i64).prop_map(|(factors, constant)| {
            (0..).zip(factors).fold(Value::number(constant), |sum, (index, factor)| {
                sum.plus(factor, &Value::of(Atom::of(Key { index, kind: Kind::Number })))
            })
        })
    }

    proptest! {
        #[test]
        fn what_holds_of_some_numbers_never_rules_them_out(
            numbers in [-4..=4_i64, -4..=4, -4..=4],
            known in vec((sum(), any::<bool>()), 0..6),
            asked in sum(),
        ) {
            let at = |sum: &Value| {
                let terms = sum.terms.iter().map(|(atom, by)| numbers[atom.key.index as usize] * by);
                sum.constant + terms.sum::<i64>()
            };
            let mut facts = Facts::default();
            for (sum, is_inequality) in known {
                let is_possible = match at(&sum) {
                    ..0 | 1.. if is_inequality => facts.assume_nonzero(&sum),
                    ..=0 => facts.assume(&sum, Reason::Test),
                    1.. => facts.assume(&sum.times(-1).shifted(1), Reason::Test),
                };
                prop_assert!(is_possible);
            }
            prop_assert!(facts.ceiling(&asked).is_none_or(|limit| at(&asked) <= limit.value));
            prop_assert!(facts.is_zero(&asked).is_none_or(|is_zero| is_zero == (at(&asked) == 0)));
        }
    }
}
