//! Sums of unknown values, each times a constant. A pointer is its object plus a number of bytes.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Linear<Unknown> {
    /// Sorted, and without a factor of zero.
    pub terms: Vec<(Unknown, i64)>,
    pub constant: i64,
}

impl<Unknown: Copy + Ord> Linear<Unknown> {
    pub fn number(constant: i64) -> Self {
        Linear { terms: Vec::new(), constant }
    }

    pub fn of(unknown: Unknown) -> Self {
        Linear { terms: vec![(unknown, 1)], constant: 0 }
    }

    pub fn as_number(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn unknowns(&self) -> impl Iterator<Item = Unknown> {
        self.terms.iter().map(|&(unknown, _)| unknown)
    }

    pub fn factor(&self, unknown: Unknown) -> i64 {
        self.terms.iter().find(|term| term.0 == unknown).map_or(0, |term| term.1)
    }

    /// Returns `self + factor * other`.
    pub fn plus(&self, factor: i64, other: &Self) -> Self {
        let mut sum = self.shifted(other.constant.saturating_mul(factor));
        for &(unknown, own) in &other.terms {
            sum.add_term(unknown, own.saturating_mul(factor));
        }
        sum
    }

    pub fn times(&self, factor: i64) -> Self {
        Linear::number(0).plus(factor, self)
    }

    pub fn shifted(&self, amount: i64) -> Self {
        Linear { terms: self.terms.clone(), constant: self.constant.saturating_add(amount) }
    }

    /// The greatest number that divides every factor, or 0 if there is none.
    pub fn stride(&self) -> i64 {
        self.terms.iter().fold(0, |divisor, term| gcd(divisor, term.1))
    }

    /// Divides by a positive number, if that leaves no remainder.
    pub fn divided(&self, divisor: i64) -> Option<Self> {
        (gcd(self.stride(), self.constant) % divisor == 0).then(|| Linear {
            terms: self
                .terms
                .iter()
                .map(|&(unknown, factor)| (unknown, factor / divisor))
                .collect(),
            constant: self.constant / divisor,
        })
    }

    /// Returns `None` if an unknown has no new name.
    pub fn renamed<New: Copy + Ord>(
        &self,
        rename: impl Fn(Unknown) -> Option<New>,
    ) -> Option<Linear<New>> {
        let mut sum = Linear::number(self.constant);
        for &(unknown, factor) in &self.terms {
            sum.add_term(rename(unknown)?, factor);
        }
        Some(sum)
    }

    fn add_term(&mut self, unknown: Unknown, factor: i64) {
        match self.terms.binary_search_by_key(&unknown, |term| term.0) {
            Ok(at) if self.terms[at].1.saturating_add(factor) == 0 => _ = self.terms.remove(at),
            Ok(at) => self.terms[at].1 = self.terms[at].1.saturating_add(factor),
            Err(at) if factor != 0 => self.terms.insert(at, (unknown, factor)),
            Err(_) => {}
        }
    }
}

pub fn gcd(first: i64, second: i64) -> i64 {
    if second == 0 { first.saturating_abs() } else { gcd(second, first.wrapping_rem(second)) }
}
