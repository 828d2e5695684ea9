//! Sets of integers: what a path knows of one value.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// What one comparison with a constant says of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Bound {
    Is(i64),
    IsNot(i64),
    Below(i64),
    AtLeast(i64),
}

use Bound::*;

impl Bound {
    pub const FALSE: Bound = Is(0);
    pub const TRUE: Bound = IsNot(0);

    pub fn opposite(self) -> Bound {
        match self {
            Is(value) => IsNot(value),
            IsNot(value) => Is(value),
            Below(value) => AtLeast(value),
            AtLeast(value) => Below(value),
        }
    }

    pub fn admits(self, value: i64) -> bool {
        match self {
            Is(other) => value == other,
            Below(limit) => value < limit,
            IsNot(_) | AtLeast(_) => !self.opposite().admits(value),
        }
    }
}

/// The values that something can have, as ascending intervals that do not touch. The default is
/// every value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Range(Arc<[(i64, i64)]>);

impl Default for Range {
    fn default() -> Range {
        Range(Arc::new([(i64::MIN, i64::MAX)]))
    }
}

/// How an unsigned comparison sees a negative number.
const WRAP: i128 = 1 << 64;

impl Range {
    pub fn of(bound: Bound) -> Range {
        Range::ordered(bound, false)
    }

    pub fn of_values(values: impl IntoIterator<Item = i64>) -> Range {
        Range::joining(values.into_iter().map(|value| (value, value)).collect())
    }

    /// In an unsigned comparison, the numbers that are stored as negative are the greatest.
    pub(super) fn ordered(bound: Bound, is_unsigned: bool) -> Range {
        match bound {
            Is(value) => Range(Arc::new([(value, value)])),
            Below(limit) => Range::below(rank(limit, is_unsigned), is_unsigned),
            IsNot(_) | AtLeast(_) => Range::ordered(bound.opposite(), is_unsigned).complement(),
        }
    }

    /// The values whose rank is less than `limit`.
    pub(super) fn below(limit: i128, is_unsigned: bool) -> Range {
        let [least, greatest] = [i64::MIN, i64::MAX].map(i128::from);
        let parts = match is_unsigned {
            true => [(least, (limit - 1 - WRAP).min(-1)), (0, (limit - 1).min(greatest))],
            false => [(least, (limit - 1).min(greatest)), (0, -1)],
        };
        let parts = parts.into_iter().filter(|(low, high)| low <= high);
        Range::joining(parts.map(|(low, high)| (low as i64, high as i64)).collect())
    }

    fn joining(mut intervals: Vec<(i64, i64)>) -> Range {
        intervals.sort_unstable();
        intervals.dedup_by(|next, previous| {
            let touches = next.0 <= previous.1.saturating_add(1);
            if touches {
                previous.1 = previous.1.max(next.1);
            }
            touches
        });
        Range(intervals.into())
    }

    pub fn admits(&self, value: i64) -> bool {
        self.0.iter().any(|&(low, high)| low <= value && value <= high)
    }

    /// Its only value.
    pub fn constant(&self) -> Option<i64> {
        match *self.0 {
            [(low, high)] if low == high => Some(low),
            _ => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_everything(&self) -> bool {
        *self.0 == [(i64::MIN, i64::MAX)]
    }

    pub fn meets(&self, other: &Range) -> bool {
        self.overlaps(other).next().is_some()
    }

    pub fn contains(&self, other: &Range) -> bool {
        let holds = |inner: &(i64, i64)| self.0.iter().any(|it| it.0 <= inner.0 && inner.1 <= it.1);
        other.0.iter().all(holds)
    }

    pub fn intersection(&self, other: &Range) -> Range {
        Range(self.overlaps(other).collect())
    }

    pub fn union(&self, other: &Range) -> Range {
        Range::joining([&*self.0, &*other.0].concat())
    }

    pub fn complement(&self) -> Range {
        let (mut gaps, mut next) = (Vec::new(), Some(i64::MIN));
        for &(low, high) in &*self.0 {
            gaps.extend(next.filter(|&next| next < low).map(|next| (next, low - 1)));
            next = high.checked_add(1);
        }
        gaps.extend(next.map(|next| (next, i64::MAX)));
        Range(gaps.into())
    }

    fn overlaps(&self, other: &Range) -> impl Iterator<Item = (i64, i64)> {
        let pairs =
            self.0.iter().flat_map(|a| other.0.iter().map(|b| (a.0.max(b.0), a.1.min(b.1))));
        pairs.filter(|(low, high)| low <= high)
    }

    /// The ranks of its least and its greatest value.
    pub(super) fn extremes(&self, is_unsigned: bool) -> (i128, i128) {
        // An interval around zero has both ends of the unsigned order inside it.
        let inner = [0, -1].into_iter().filter(|&value| self.admits(value));
        let ends = self.0.iter().flat_map(|&(low, high)| [low, high]).chain(inner);
        ends.map(|end| rank(end, is_unsigned))
            .fold((i128::MAX, i128::MIN), |(low, high), end| (low.min(end), high.max(end)))
    }

    /// What a counter can be after one or more steps of `amount`. It is taken not to wrap.
    pub(super) fn after_steps(&self, amount: i64) -> Range {
        match self.extremes(false) {
            (low, _) if amount > 0 && low > i64::MIN.into() => {
                Range::below(low + i128::from(amount), false).complement()
            }
            (_, high) if amount < 0 && high < i64::MAX.into() => {
                Range::below(high + i128::from(amount) + 1, false)
            }
            _ => Range::default(),
        }
    }

    /// Closes its middle gap if it has more than `limit`.
    pub(super) fn shortened(&self, limit: usize) -> Option<Range> {
        let middle = self.0.len() / 2;
        let gap = || Range(Arc::new([(self.0[middle - 1].1, self.0[middle].0)]));
        (self.0.len() > limit).then(|| self.union(&gap()))
    }
}

fn rank(value: i64, is_unsigned: bool) -> i128 {
    i128::from(value) + if is_unsigned && value < 0 { WRAP } else { 0 }
}

#[test]
fn ranges_agree_with_their_values() {
    let values = || (-5..=5).chain([i64::MIN, i64::MAX]);
    let bounds = (-2..=2).flat_map(|n| [Is(n), IsNot(n), Below(n), AtLeast(n)]);
    for (a, b) in bounds.clone().flat_map(|a| bounds.clone().map(move |b| (a, b))) {
        let (first, second) = (Range::of(a), Range::of(b));
        assert_eq!(first.meets(&second), values().any(|it| a.admits(it) && b.admits(it)));
        assert_eq!(first.contains(&second), values().all(|it| a.admits(it) || !b.admits(it)));
        for it in values() {
            assert_eq!(first.union(&second).admits(it), a.admits(it) || b.admits(it));
            assert_eq!(first.intersection(&second).admits(it), a.admits(it) && b.admits(it));
        }
    }
    for (limit, it) in values().flat_map(|limit| values().map(move |it| (limit, it))) {
        assert_eq!(Range::ordered(Below(limit), true).admits(it), (it as u64) < limit as u64);
    }
}
