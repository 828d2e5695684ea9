//! Available checks: what the checks that dominate the current instruction have established.
//!
//! An access needs no check when the same bytes were checked on every path to it, and on none of
//! those paths could they since have been freed or poisoned. Blocks are visited in preorder of the
//! dominator tree, which gives "on every path". For the rest, time is divided into epochs: a new one
//! starts at each instruction that kills available checks, and at each join that such an instruction
//! reaches on some paths only. Facts never outlive their epoch.
//!
//! Only bytes that the program really accesses count as checked. A fast path may look at more, but
//! when it fails the runtime vouches for the accesses alone.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::address::{Address, Base};
use crate::ir::{Block, Value};

/// Keeps each lookup constant-time, however many fields a function touches.
const FACTS_SEARCHED: usize = 32;

pub type Epoch = usize;

/// A shadow byte that was loaded for the address at `offset` from some base.
#[derive(Clone, Copy)]
pub struct Probe {
    pub offset: i128,
    pub byte: Value,
}

enum Fact {
    Checked(Range<i64>),
    Probed(Probe),
}

#[derive(Default)]
pub struct AvailableChecks {
    facts: FxHashMap<(Epoch, Base), Vec<Fact>>,
    /// The key of each fact, oldest first, so that leaving a subtree can undo it.
    learnt: Vec<(Epoch, Base)>,
    /// For the current block and each of its dominators: the epoch and fact count on entry.
    entered: Vec<(Epoch, usize)>,
    /// The epoch just before the terminator of each block that has been left.
    at_exit: FxHashMap<Block, Epoch>,
    epoch: Epoch,
    last_epoch: Epoch,
}

impl AvailableChecks {
    /// Goes back to what was known at the end of the block's immediate dominator.
    pub fn enter_block(&mut self, depth: usize) {
        if let Some(&(epoch, fact_count)) = self.entered.get(depth) {
            self.epoch = epoch;
            for key in self.learnt.drain(fact_count..) {
                self.facts.get_mut(&key).and_then(Vec::pop);
            }
            self.entered.truncate(depth);
        }
        self.entered.push((self.epoch, self.learnt.len()));
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// Records the epoch at the block's end. Call this before applying the terminator's own effect.
    pub fn reach_terminator(&mut self, block: Block) {
        self.at_exit.insert(block, self.epoch);
    }

    pub fn epoch_at_terminator(&self, block: Block) -> Epoch {
        self.at_exit[&block]
    }

    /// Forgets every fact, by starting a new epoch.
    pub fn kill(&mut self) {
        self.last_epoch += 1;
        self.epoch = self.last_epoch;
    }

    /// Records an access, and says whether it still needs its own check.
    pub fn add(&mut self, address: &Address, size: u64) -> bool {
        let Some(end) = address.offset.checked_add_unsigned(size) else { return true };
        let is_available = self.recent(&address.base).any(
            |fact| matches!(fact, Fact::Checked(by) if by.start <= address.offset && end <= by.end),
        );
        if !is_available {
            self.learn(&address.base, Fact::Checked(address.offset..end));
        }
        !is_available
    }

    /// The shadow bytes near `base` that were already loaded and are still current.
    pub fn probes(&self, base: &Base) -> impl Iterator<Item = Probe> {
        self.recent(base).filter_map(|fact| match fact {
            Fact::Probed(probe) => Some(*probe),
            Fact::Checked(_) => None,
        })
    }

    pub fn add_probe(&mut self, base: &Base, probe: Probe) {
        self.learn(base, Fact::Probed(probe));
    }

    fn recent(&self, base: &Base) -> impl Iterator<Item = &Fact> {
        self.facts.get(&(self.epoch, base.clone())).into_iter().flatten().rev().take(FACTS_SEARCHED)
    }

    fn learn(&mut self, base: &Base, fact: Fact) {
        let key = (self.epoch, base.clone());
        self.facts.entry(key.clone()).or_default().push(fact);
        self.learnt.push(key);
    }
}
