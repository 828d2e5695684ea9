//! Decides whether an access leaves its buffer in one state.
//!
//! It is not enough that nothing rules a value out. The code must show that the value is reached: it
//! is computed, a test lets it through, or a function is known to return it.

use super::facts::{Atom, Facts, Limit, Reason, Value};
use super::slice::Slice;
use super::state::State;
use super::term::{Kind, Source};
use super::translate::Access;
use super::{Buffer, Extent, Region};

/// A test that lets through this many bytes more than fit is about something else than the buffer,
/// such as the range of a type.
const MAX_LOOSENESS: i64 = 30_000;

const MIN_NEARNESS: i64 = 256;

/// A buffer this large is sized for a limit, such as that on paths, which its callers know.
const ROOMY_BYTES: i64 = 1024;

const POINTER_BYTES: i64 = 8;

/// An access, as one state sees it. All figures are in bytes.
pub struct Situation<'a> {
    pub access: &'a Access<'a>,
    pub state: &'a State,
    pub slice: &'a Slice,
    pub buffer: &'a Buffer,
    pub capacity: Value,
    pub offset: Value,
}

pub struct Verdict {
    pub extent: Extent,
    /// The worst of an access's verdicts is reported.
    pub distance: i64,
    pub proviso: Option<Proviso>,
}

/// What else must hold for a verdict to be reported.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Proviso {
    /// The access is wrong in every state.
    AlwaysWrong,
    /// The function's callers are out of sight.
    OpenToAnyCaller,
}

/// Splits a pointer into the one atom that it is based on, and an offset.
pub fn split(pointer: &Value) -> Option<(Atom, Value)> {
    let mut bases =
        pointer.terms.iter().filter(|it| matches!(it.0.key.kind, Kind::Buffer | Kind::Pointer));
    let (&(base, 1), None) = (bases.next()?, bases.next()) else { return None };
    Some((base, pointer.plus(-1, &Value::of(base))))
}

impl Situation<'_> {
    pub fn verdict(&self) -> Option<Verdict> {
        self.underrun().or_else(|| self.overrun())
    }

    /// Whether tests have let through far more than fits. They are then about something else than
    /// the buffer, such as how a size is encoded.
    pub fn is_far_out(&self) -> bool {
        let near = self.capacity.as_number().map_or(MAX_LOOSENESS, |it| it.max(MIN_NEARNESS));
        let excess = self.bytes().map(|it| it.plus(1, &self.offset).plus(-1, &self.capacity));
        let least = excess.and_then(|excess| self.facts().floor(&excess));
        least.is_some_and(|it| it.reason != Reason::Arithmetic && it.value > near)
    }

    fn facts(&self) -> &Facts {
        &self.state.facts
    }

    fn underrun(&self) -> Option<Verdict> {
        let (element, facts, offset) = (self.access.element?, self.facts(), &self.offset);
        let keys = self.access.pointer.keys();
        let setting = self.access.setting;
        let is_every_round = setting.is_in_loop
            && !setting.is_conditional
            && keys.iter().any(|key| self.slice.counters.contains(key));
        // A pointer to before the first element is a common start for a walk, or a one-based array.
        let is_address = self.bytes().is_some_and(|bytes| bytes.as_number() == Some(0));
        let (least, is_sure) = match offset.as_number() {
            Some(least) => {
                let is_sentinel = keys.iter().any(|&key| {
                    self.slice.sentinels.contains(&key) && self.state.get(key).constant < 0
                });
                (least, !is_address && (is_every_round || is_sentinel))
            }
            None if is_address => return None,
            None => {
                let is_negative = |limit: &Limit| {
                    (-MAX_LOOSENESS..0).contains(&limit.value) && limit.is_reached()
                };
                let opposite = offset.times(-1);
                let is_free = (offset.constant >= 0 || is_every_round)
                    && offset.terms.len() == 1
                    && offset
                        .unknowns()
                        .all(|atom| offset.factor(atom) > 0 || atom.key.kind == Kind::Rounds)
                    && !facts.is_vetted(offset)
                    && facts.open_guards(&opposite).is_empty();
                let reached = facts.floor(offset).filter(|it| is_free && is_negative(it));
                (facts.ceiling(offset).filter(is_negative).or(reached)?.value, true)
            }
        };
        (least < 0).then(|| Verdict {
            extent: Extent::Before { index: least.div_euclid(element) },
            distance: least.saturating_neg(),
            proviso: (!is_sure).then_some(Proviso::AlwaysWrong),
        })
    }

    fn bytes(&self) -> Option<Value> {
        self.state.evaluate(self.access.bytes.as_ref()?)
    }

    fn overrun(&self) -> Option<Verdict> {
        let room = self.capacity.plus(-1, &self.offset);
        let unlimited = |proviso| {
            let extent = Extent::Bytes { bytes: None, room: room.as_number()?.max(0) };
            Some(Verdict { extent, distance: i64::MAX, proviso })
        };
        if self.access.bytes.is_none() {
            return unlimited(None);
        }
        let bytes = self.bytes()?;
        let excess = bytes.plus(-1, &room);
        if let Some(distance) = self.reached(&excess, &bytes) {
            return Some(self.by(distance, &bytes, &room));
        }
        if let Some(size) = self.access.element.filter(|&size| size > POINTER_BYTES)
            && self.buffer.region == Region::Heap
            && self.capacity.as_number() == Some(POINTER_BYTES)
            && bytes.as_number() == Some(1)
        {
            let extent = Extent::Bytes { bytes: Some(size), room: POINTER_BYTES };
            return Some(Verdict { extent, distance: size, proviso: None });
        }
        if self.facts().ceiling(&excess).is_some() {
            return None;
        }
        if self.outgrows(&excess) {
            return Some(Verdict { extent: Extent::Excess(None), distance: 0, proviso: None });
        }
        let is_unmeasured = !self.facts().is_vetted(&excess)
            && self.facts().restraints(&excess).next().is_none()
            && excess.terms.iter().all(|it| it.1 > 0 && matches!(it.0.key.kind, Kind::Length(_)));
        let has = |source| excess.unknowns().any(|atom| atom.key.kind == Kind::Length(source));
        let is_plain_copy = self.access.function == Some("strcpy")
            && self.buffer.region == Region::Stack
            && self.capacity.as_number() < Some(ROOMY_BYTES);
        match is_unmeasured && self.access.is_write && self.access.element.is_none() {
            true if has(Source::User) => unlimited(None),
            true if has(Source::Caller) && is_plain_copy => {
                unlimited(Some(Proviso::OpenToAnyCaller))
            }
            _ => None,
        }
    }

    /// The bytes by which the access is shown to go too far.
    fn reached(&self, excess: &Value, bytes: &Value) -> Option<i64> {
        let facts = self.facts();
        let is_positive = |limit: &Limit| limit.value > 0;
        let sure =
            facts.floor(excess).filter(|it| is_positive(it) && it.reason != Reason::Accident);
        let most = facts.ceiling(excess).filter(|it| is_positive(it) && it.is_reached());
        if let Some(sure) = sure {
            return Some(most.unwrap_or(sure).value);
        }
        let (most, guards) = (most?, facts.open_guards(excess));
        // A test of the capacity alone, such as `if (n > 0)`, does not say that it is ever so small.
        if self.offset.terms.is_empty() && bytes.terms.is_empty() {
            return None;
        }
        // Only a table that is made for a mask has a power of two for its length.
        let length = self.capacity.as_number().zip(self.access.element).map(|(all, one)| all / one);
        let has_terminator = self.access.element == Some(1);
        if most.reason == Reason::Mask
            && !length.is_some_and(|it| {
                it.count_ones() == 1 || has_terminator && (it - 1).count_ones() == 1
            })
        {
            return None;
        }
        // A string is as long as its own buffer allows, whatever else limits it.
        let is_string = excess.unknowns().any(|atom| matches!(atom.key.kind, Kind::Length(_)));
        if is_string && !self.access.is_write && self.access.element.is_none() {
            return None;
        }
        // A limit that is off by one was meant for this buffer, whatever else is tested.
        let is_off_by_one = most.value <= self.access.element.unwrap_or(bytes.stride().max(1));
        let is_shown = match is_off_by_one {
            true => !guards.contains(&Reason::Approach),
            false => {
                most.value < MAX_LOOSENESS
                    && guards.is_empty()
                    && !facts.is_vetted(excess)
                    && (excess.terms.len() == 1 || !self.capacity.terms.is_empty())
            }
        };
        is_shown.then_some(most.value)
    }

    /// Whether the access grows faster than the buffer does, as when a count is taken for a size.
    fn outgrows(&self, excess: &Value) -> bool {
        let grows = |(sum, reason): &(Value, Reason)| {
            *reason < Reason::Nature
                && !sum.terms.is_empty()
                && sum.terms.iter().all(|&(atom, by)| by > 0 && self.capacity.factor(atom) > 0)
        };
        self.facts().majorants(excess).iter().any(grows)
    }

    fn by(&self, distance: i64, bytes: &Value, room: &Value) -> Verdict {
        let (capacity, size) = (self.capacity.as_number(), bytes.as_number());
        let extent = match (self.access.element, capacity.zip(size)) {
            (Some(element), Some((capacity, size))) if capacity >= element => Extent::Index {
                index: capacity.saturating_add(distance - size) / element,
                length: capacity / element,
            },
            _ => match (size, room.as_number()) {
                (Some(size), _) if capacity.is_some() => {
                    Extent::Bytes { bytes: Some(size), room: (size - distance).max(0) }
                }
                (_, Some(room)) => {
                    Extent::Bytes { bytes: Some(room.saturating_add(distance)), room: room.max(0) }
                }
                _ => Extent::Excess(Some(distance)),
            },
        };
        Verdict { extent, distance, proviso: None }
    }
}
