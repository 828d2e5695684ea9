//! What one path has done to one lock.

use crate::locks::event::{Mutex, Number, Owner, Point, Slot};
use crate::locks::model::Through;
use crate::locks::summary::Ways;
use crate::tree::SymbolId;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct State {
    /// A recursive mutex can be held several times. The latest is last.
    pub held: Vec<Held>,
    /// The caller's hold, if the function has released it.
    pub lent: Option<Lent>,
    /// The unlock that has certainly left it free.
    pub freed: Option<Freed>,
    /// It may be held in a way that `held` does not show, so an unlock proves nothing.
    pub is_unsure: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Held {
    pub at: Point,
    pub number: Number,
    pub is_shared: bool,
    pub mutex: Option<Mutex>,
    pub owner: Owner,
    pub presence: Presence,
    pub through: Option<Through>,
    /// A reverse guard has released it for its own lifetime.
    pub suspended_by: Option<Slot>,
    /// Where the path has since unlocked a mutex that it had not locked, and whether that could be
    /// this one.
    pub mistaken: Option<(Point, bool)>,
}

/// How sure it is that a lock is held.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    Sure,
    /// The callee's result says so. That may also be the callee's own bug.
    ByResult,
    /// The result says so if it is not zero, but later tests may tell such results apart.
    ByNumber,
    /// The callee takes it under a condition, which the callee that releases it is taken to share.
    Optional,
    /// It is kept only to see whether the function releases it.
    Doubtful,
    /// The lock call returned an error.
    Failed,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lent {
    pub at: Point,
    pub is_sure: bool,
    pub is_by_guard: bool,
    /// The reverse guard that will take it back.
    pub until: Option<Slot>,
    /// The guard that adopted it, and may yet let go of it without unlocking.
    pub adopter: Option<Slot>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Freed {
    pub at: Point,
    pub field: Option<SymbolId>,
    /// The function had locked it itself.
    pub was_own: bool,
    /// The guard that took it, and does not know of the unlock.
    pub guard: Option<Slot>,
}

impl Held {
    /// A thread that waits for another lock now holds this one.
    pub fn is_effective(&self) -> bool {
        self.presence <= Presence::Optional && self.suspended_by.is_none()
    }

    /// The function itself must release it.
    pub fn is_owed(&self) -> bool {
        self.owner == Owner::Function && self.presence <= Presence::Optional
    }
}

impl State {
    /// Nobody is to blame any more for leaving it held, or for unlocking it again.
    pub fn havoc(&mut self) {
        for held in self.held.iter_mut().filter(|held| held.owner == Owner::Function) {
            held.owner = Owner::Unknown;
        }
        self.freed = None;
    }

    pub fn move_guard(&mut self, slot: Slot, new_owner: Owner) {
        for held in self.held.iter_mut().filter(|held| held.owner == Owner::Variable(slot)) {
            held.owner = new_owner;
        }
        self.held.retain(|held| held.owner != Owner::Temporary);
        self.lent.take_if(|lent| lent.adopter == Some(slot) && new_owner == Owner::Unknown);
        self.freed.take_if(|freed| freed.guard == Some(slot));
    }

    pub fn end_scope(&mut self, first_dead: Slot) {
        self.held.retain(|held| !matches!(held.owner, Owner::Variable(slot) if slot >= first_dead));
        for held in &mut self.held {
            held.suspended_by = held.suspended_by.filter(|&slot| slot < first_dead);
        }
        self.lent.take_if(|lent| lent.until >= Some(first_dead));
    }

    /// What a return in this state does to the caller.
    pub fn ways(&self) -> Ways {
        match (self.held.last().map(|held| held.presence), self.lent) {
            (Some(Presence::Failed), _) => Ways { fails: true, ..Ways::NONE },
            (Some(presence), _) => {
                Ways { holds: true, keeps: presence >= Presence::ByNumber, ..Ways::NONE }
            }
            (None, Some(lent)) => Ways { releases: true, keeps: !lent.is_sure, ..Ways::NONE },
            (None, None) => Ways { keeps: true, ..Ways::NONE },
        }
    }
}
