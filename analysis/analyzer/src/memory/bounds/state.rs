//! What is known on one path: the value of each key, and the facts about the unknowns in them.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::{Age, Atom, Facts, Reason, Value};
use super::survey::Setting;
use super::term::{Key, Kind, Relation, Term, Test};

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct State {
    /// A key that is absent has its own current atom for a value.
    values: BTreeMap<Key, Value>,
    /// For each count of rounds, the constant in its counter's value at the top of the loop.
    starts: BTreeMap<Key, i64>,
    pub facts: Facts,
    pub has_begun: bool,
}

/// What a round of a loop does to a key.
#[derive(Clone, Copy)]
pub enum Change {
    /// It adds multiples of `step`, which the key `rounds` counts.
    Counts {
        step: i64,
        rounds: Key,
    },
    Assigns,
}

impl State {
    pub fn get(&self, key: Key) -> Value {
        self.values.get(&key).cloned().unwrap_or_else(|| Value::of(Atom::of(key)))
    }

    pub fn assigned(&self, key: Key) -> Option<&Value> {
        self.values.get(&key)
    }

    pub fn evaluate(&self, term: &Term) -> Option<Value> {
        let both = |parts: &[Term; 2]| self.evaluate(&parts[0]).zip(self.evaluate(&parts[1]));
        match term {
            Term::Unknown => None,
            Term::Number(number) => Some(Value::number(*number)),
            Term::Of(key) => Some(self.get(*key)),
            Term::Sum(parts) => both(parts).map(|(first, second)| first.plus(1, &second)),
            Term::Product(parts) => {
                let (first, second) = both(parts)?;
                let scaled = |sum: &Value, by: &Value| Some(sum.times(by.as_number()?));
                scaled(&first, &second).or_else(|| scaled(&second, &first))
            }
            Term::Quotient(part, divisor) => self.evaluate(part)?.divided(*divisor),
            Term::Narrowed(part, least, most) => self.evaluate(part).filter(|value| {
                self.facts.floor(value).is_some_and(|limit| limit.value >= *least)
                    && self.facts.ceiling(value).is_some_and(|limit| limit.value <= *most)
            }),
            Term::Capped(parts) => {
                let first = self.evaluate(&parts[0])?;
                let is_less = |it: &Value| self.facts.is_at_most_zero(&it.plus(-1, &first));
                self.evaluate(&parts[1]).filter(|it| is_less(it) == Some(true)).or(Some(first))
            }
            Term::Choice(test, arms) => {
                let difference = self.difference(test)?;
                let outcome = match test.relation {
                    Relation::Equal => self.facts.is_zero(&difference),
                    _ => self.facts.is_at_most_zero(&difference.shifted(1)),
                };
                self.evaluate(&arms[usize::from(outcome? != test.holds)])
            }
        }
    }

    pub fn difference(&self, test: &Test) -> Option<Value> {
        Some(self.evaluate(&test.left)?.plus(-1, &self.evaluate(&test.right)?))
    }

    pub fn set(&mut self, key: Key, value: Option<Value>) {
        let own = Atom::of(key);
        match value {
            Some(value) if value == Value::of(own) => return,
            Some(value) => self.values.insert(key, value),
            None => self.values.remove(&key),
        };
        let mut live = self.live_atoms();
        // The lowest free age makes equal states of the paths that differ only in their history.
        if live.contains(&own) {
            let mut formers = (0..).map(|age| Atom { key, age: Age::Former(age) });
            let former = formers.find(|atom| !live.contains(atom)).unwrap_or(own);
            self.facts.forget(|atom| atom == former);
            let rename = |atom| if atom == own { former } else { atom };
            for value in self.values.values_mut() {
                *value = value.renamed(|atom| Some(rename(atom))).unwrap_or_else(|| value.clone());
            }
            self.facts.rename(rename);
            live.insert(former);
        }
        let needs_holder =
            |atom: Atom| matches!(atom.age, Age::Former(_)) || atom.key.kind == Kind::Rounds;
        self.facts.forget(|atom| atom == own || needs_holder(atom) && !live.contains(&atom));
        self.starts.retain(|&rounds, _| live.contains(&Atom::of(rounds)));
    }

    fn live_atoms(&self) -> BTreeSet<Atom> {
        self.values.values().flat_map(Value::unknowns).collect()
    }

    /// Code that is not followed may have changed the key, but more likely has not.
    pub fn doubt(&mut self, key: Key) {
        let value = self.get(key);
        if key.kind == Kind::Pointer || value.terms.is_empty() {
            self.set(key, None);
        } else {
            value.unknowns().for_each(|atom| self.facts.weaken(atom));
        }
    }

    pub fn vet(&mut self, term: &Term) {
        for key in term.keys().into_iter().filter(|key| key.kind != Kind::Pointer) {
            self.facts.vet(&self.get(key));
        }
    }

    /// Adds the outcome of a test, and returns whether it is possible.
    pub fn assume(&mut self, test: &Test, setting: &Setting, reason: Reason) -> bool {
        let sides = self.evaluate(&test.left).zip(self.evaluate(&test.right));
        let Some((left, right)) = sides.filter(|(left, right)| !self.may_wrap(test, left, right))
        else {
            self.vet(&test.left);
            self.vet(&test.right);
            return true;
        };
        let (difference, facts) = (left.plus(-1, &right), &mut self.facts);
        let counted = difference.terms.iter().find(|term| term.0.key.kind == Kind::Rounds);
        match (test.relation, test.holds) {
            (Relation::Equal, true) => {
                facts.is_zero(&difference) != Some(false)
                    && facts.assume(&difference, reason)
                    && facts.assume(&difference.times(-1), reason)
            }
            (Relation::Equal, false) => {
                // A counter that is compared with `!=` is meant to stop where the two meet.
                let gap = counted
                    .filter(|_| setting.is_in_loop)
                    .map(|term| difference.times(term.1.signum()).shifted(1));
                // From an unknown start, it may as well be past a number that only picks out one round.
                // The limit is kept as an accident, since a bare inequality would move a limit of zero
                // from an earlier loop to -1, and leave that as evidence.
                let may_be_past = !setting.stops_at_equality
                    && difference.terms.len() > 1
                    && (left.terms.is_empty() || right.terms.is_empty());
                let least_reason = if may_be_past { Reason::Accident } else { Reason::Approach };
                gap.is_some_and(|gap| facts.assume(&gap, reason.max(least_reason)))
                    || facts.assume_nonzero(&difference)
            }
            (Relation::UnsignedLess, true) => {
                facts.assume(&left.times(-1), Reason::Nature)
                    && facts.assume(&difference.shifted(1), reason)
            }
            (Relation::Less, true) => facts.assume(&difference.shifted(1), reason),
            (_, false) => {
                let is_possible = facts.assume(&difference.times(-1), reason);
                // A counter ends its loop with the first step that takes it to its limit.
                let is_exit = setting.is_in_loop_condition && !setting.is_alternative;
                if let Some(&(_, step @ 1..)) = counted.filter(|_| is_exit) {
                    facts.assume(&difference.shifted(1 - step), Reason::Nature);
                }
                is_possible
            }
        }
    }

    /// Whether the greater side of an unsigned comparison may be a negative number.
    fn may_wrap(&self, test: &Test, left: &Value, right: &Value) -> bool {
        let greater = if test.holds { right } else { left };
        test.relation == Relation::UnsignedLess
            && self.facts.floor(greater).is_some_and(|limit| limit.value < 0)
    }

    /// Widens a key's value, so that it stands for every later round of a loop.
    pub fn repeat(&mut self, key: Key, change: Change) {
        let value = self.get(key);
        let Change::Counts { step, rounds } = change else {
            // A search that has found nothing yet keeps its mark for that.
            if value.as_number() != Some(-1) {
                self.set(key, None);
            }
            return;
        };
        let (count, is_counted) = (Atom::of(rounds), value.factor(Atom::of(rounds)) != 0);
        match self.starts.get(&rounds).filter(|_| is_counted) {
            Some(&start) => {
                self.facts.advance(count, value.constant.saturating_sub(start) / step);
                self.values.insert(key, Value { constant: start, ..value });
            }
            None => {
                // Copies from an earlier pass through the whole loop have another count.
                let copies = self.values.iter().filter(|(_, value)| value.factor(count) != 0);
                for copy in Vec::from_iter(copies.map(|(&copy, _)| copy)) {
                    self.set(copy, None);
                }
                let value = self.get(key);
                self.starts.insert(rounds, value.constant);
                self.set(key, Some(value.plus(step, &Value::of(count))));
            }
        }
    }
}
