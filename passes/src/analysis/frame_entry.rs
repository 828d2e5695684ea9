//! Finds where a function must enter its frame, so that a path that uses none of its locals has none.
//!
//! Sound because nothing can touch a local before its address is first used. The frame is entered no
//! later than that, with each local that is in scope made addressable, and it is then kept until the
//! function ends. From there on, every scope is marked just as if the frame had always been there.
//!
//! The edges of a scope need no frame, unless the local's address may be used outside that scope. If
//! it may not, the address is first used in scope, so nothing sees how the local was marked before.

use rustc_hash::{FxHashMap, FxHashSet};

use super::address::Address;
use super::locals::Local;
use super::variables::{self, Marker};
use crate::ir::{Block, Call, Flow, Function, Inst, Opcode, Value};

/// Each entry has its own copy of the code, so a function that would need more enters at its start.
const MOST_ENTRIES: usize = 24;

/// A bit for each local of the frame.
type Set = u128;

/// An operand that is at a constant distance from a local's start.
pub struct Use {
    pub user: Inst,
    pub operand: u32,
    pub offset: i64,
    /// The instruction before which the address must exist.
    pub position: Inst,
}

/// Where the address of one local goes.
#[derive(Default)]
pub struct Uses {
    pub list: Vec<Use>,
    /// The additions of constants on the way there, each after the one that it adds to.
    pub steps: Vec<Inst>,
}

/// A block at whose start the frame is entered.
pub struct Entry {
    pub block: Block,
    /// Whether some paths that lead here have the frame already.
    pub may_have_frame: bool,
    /// Whether every path from here ends in a throw or the like.
    pub is_cold: bool,
    /// The indexes of the locals to make addressable.
    pub in_scope: Vec<usize>,
}

/// Whether a block has the frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Never,
    Sometimes,
    Always,
    /// Always, and from the entry with this index.
    From(usize),
}

pub struct Plan {
    pub entries: Vec<Entry>,
    presence: FxHashMap<Block, Presence>,
    /// What holds for the blocks that `presence` leaves out.
    elsewhere: Presence,
}

impl Uses {
    pub fn of(alloca: Inst) -> Uses {
        let (mut uses, mut pending) = (Uses::default(), vec![(*alloca, 0)]);
        while let Some((address, offset)) = pending.pop() {
            let mut seen = FxHashSet::default();
            for user in address.users().filter(|&user| seen.insert(user)) {
                let user = user.as_inst().expect("only instructions use a local");
                if let Some(offset) = constant_offset(user, alloca) {
                    uses.steps.push(user);
                    pending.push((*user, offset));
                } else if variables::marker(*user).is_none() {
                    uses.add(user, address, offset);
                }
            }
        }
        uses
    }

    fn add(&mut self, user: Inst, address: Value, offset: i64) {
        let sources: Vec<Block> = match user.opcode() {
            Opcode::Phi => user.incoming().map(|(_, block)| block).collect(),
            _ => Vec::new(),
        };
        for (_, operand) in user.operands().zip(0..).filter(|&(value, _)| value == address) {
            let position = sources.get(operand as usize).map_or(user, |block| block.terminator());
            self.list.push(Use { user, operand, offset, position });
        }
    }
}

fn constant_offset(inst: Inst, alloca: Inst) -> Option<i64> {
    let is_step = inst.opcode() == Opcode::Gep && inst.ty().is_pointer();
    let Address { base, offset, .. } = is_step.then(|| Address::of(*inst, inst.module()))?;
    (base.root == *alloca && base.terms.is_empty()).then_some(offset)
}

/// Whether the function's branches show every way in which it moves on and takes stack. A second return
/// from `setjmp` would enter the frame again, and restoring the stack pointer would free one that is
/// on the real stack.
pub fn may_be_deferred(function: Function) -> bool {
    let restores_stack = |call: Call| call.callee_name().starts_with("llvm.stackrestore");
    !function.calls().any(|call| call.returns_twice() || restores_stack(call))
}

impl Plan {
    pub fn at_start(function: Function, locals: &[Local]) -> Plan {
        let in_scope = (0..locals.len()).filter(|&n| locals[n].markers.is_empty()).collect();
        let entry =
            Entry { block: function.entry(), may_have_frame: false, is_cold: false, in_scope };
        Plan { entries: vec![entry], presence: FxHashMap::default(), elsewhere: Presence::From(0) }
    }

    /// Enters the frame in each first block from which no path returns without a use. That is as late
    /// as saves anything, and outside any loop that is sure to use it. `uses` has an item for each
    /// local.
    pub fn deferred(
        function: Function,
        flow: &Flow,
        locals: &[Local],
        uses: &[Uses],
    ) -> Option<Plan> {
        let blocks_of = |uses: &Uses| Vec::from_iter(uses.list.iter().map(|u| u.position.block()));
        let mut using: FxHashSet<Block> = uses.iter().flat_map(blocks_of).collect();
        if using.contains(&function.entry()) || locals.len() > Set::BITS as usize {
            return None;
        }
        let scopes = ScopeStates::of(function, locals, uses);
        for index in members(scopes.used_outside) {
            using.extend(locals[index].markers.iter().map(|(_, marker)| marker.block()));
        }

        let mut predecessors = FxHashMap::<Block, Vec<Block>>::default();
        for block in function.blocks() {
            block.successors().for_each(|next| predecessors.entry(next).or_default().push(block));
        }
        let before = |block| predecessors.get(&block).into_iter().flatten().copied();
        let returning = || function.blocks().filter(|b| b.terminator().opcode() == Opcode::Return);
        let may_return = closure(returning(), before, |_| true);
        let may_return_unused = closure(returning(), before, |block| !using.contains(&block));
        let needing = closure(using.iter().copied(), before, |b| !may_return_unused.contains(&b));
        if needing.contains(&function.entry()) {
            return None;
        }

        let lacking = closure([function.entry()], Block::successors, |b| !needing.contains(&b));
        let is_entry =
            |block: &Block| needing.contains(block) && before(*block).any(|b| lacking.contains(&b));
        let starts: Vec<Block> = function.blocks().filter(is_entry).collect();
        if !(1..=MOST_ENTRIES).contains(&starts.len()) {
            return None;
        }
        let having = closure(starts.iter().copied(), Block::successors, |_| true);
        let presence_in = |block| match starts.iter().position(|&at| flow.dominates(at, block)) {
            Some(index) => Presence::From(index),
            None if lacking.contains(&block) => Presence::Sometimes,
            None => Presence::Always,
        };
        let entry_at = |&block: &Block| Entry {
            block,
            may_have_frame: before(block).any(|earlier| having.contains(&earlier)),
            is_cold: !may_return.contains(&block),
            in_scope: members(scopes.at_start[&block].inside & !scopes.used_outside).collect(),
        };
        Some(Plan {
            entries: starts.iter().map(entry_at).collect(),
            presence: having.iter().map(|&block| (block, presence_in(block))).collect(),
            elsewhere: Presence::Never,
        })
    }

    pub fn presence_in(&self, block: Block) -> Presence {
        self.presence.get(&block).copied().unwrap_or(self.elsewhere)
    }
}

/// The blocks that can be reached from `roots` through those that `admits` accepts.
fn closure<Next: Iterator<Item = Block>>(
    roots: impl IntoIterator<Item = Block>,
    next: impl Fn(Block) -> Next,
    admits: impl Fn(Block) -> bool,
) -> FxHashSet<Block> {
    let (mut found, mut pending) = (FxHashSet::default(), Vec::from_iter(roots));
    while let Some(block) = pending.pop() {
        if admits(block) && found.insert(block) {
            pending.extend(next(block));
        }
    }
    found
}

fn members(set: Set) -> impl Iterator<Item = usize> {
    (0..Set::BITS as usize).filter(move |index| set >> index & 1 != 0)
}

/// The locals that some path to a point leaves in scope, and those that some path does not.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct State {
    inside: Set,
    outside: Set,
}

struct ScopeStates {
    /// The state at the start of each reachable block.
    at_start: FxHashMap<Block, State>,
    used_outside: Set,
}

impl ScopeStates {
    fn of(function: Function, locals: &[Local], uses: &[Uses]) -> ScopeStates {
        // An event with no marker is a use.
        let mut events_at = FxHashMap::<Inst, (Option<Marker>, Set)>::default();
        let mut first = State::default();
        for (index, (local, uses)) in locals.iter().zip(uses).enumerate() {
            let bit = 1 << index;
            *(if local.markers.is_empty() { &mut first.inside } else { &mut first.outside }) |= bit;
            events_at.extend(local.markers.iter().map(|&(marker, at)| (at, (Some(marker), bit))));
            uses.list.iter().for_each(|used| events_at.entry(used.position).or_default().1 |= bit);
        }
        let events_in = |block: Block| {
            Vec::from_iter(block.instructions().filter_map(|inst| events_at.get(&inst).copied()))
        };
        let eventful: FxHashSet<Block> = events_at.keys().map(|inst| inst.block()).collect();
        let events: FxHashMap<_, _> = eventful.into_iter().map(|b| (b, events_in(b))).collect();

        let mut at_start = FxHashMap::from_iter([(function.entry(), first)]);
        let (mut used_outside, mut pending) = (0, vec![function.entry()]);
        while let Some(block) = pending.pop() {
            let State { mut inside, mut outside } = at_start[&block];
            for &(marker, set) in events.get(&block).into_iter().flatten() {
                match marker {
                    Some(Marker::Start) => (inside, outside) = (inside | set, outside & !set),
                    Some(Marker::End) => (inside, outside) = (inside & !set, outside | set),
                    None => used_outside |= outside & set,
                }
            }
            for next in block.successors() {
                let state = at_start.entry(next).or_default();
                let joined =
                    State { inside: state.inside | inside, outside: state.outside | outside };
                if std::mem::replace(state, joined) != joined {
                    pending.push(next);
                }
            }
        }
        ScopeStates { at_start, used_outside }
    }
}
