//! Value numbering for unoptimized code, which loads a variable and computes an address anew for each
//! use. It lets `available` see that two accesses touch the same bytes.
//!
//! Values that are surely equal get one name, which is the first of them that was seen. Two operations
//! are equal if their operands are. Two loads are equal if their addresses are, and if nothing that may
//! write there lies on a path between them. Blocks are visited in preorder of the dominator tree, and a
//! place is forgotten at each write, and at each join that a write reaches on some paths only.
//!
//! A private variable is a place of its own: it changes only by a store in sight, or in a callee that is
//! lent it. All other memory is one place. Another thread can change that only across an instruction
//! that synchronizes, which counts as a write.
//!
//! A load never gets the name of the value that was stored. How strictly an access is held to its object
//! depends on the variables that its address comes from, so a check through a copy may be a weaker one.

use rustc_hash::FxHashMap;

use super::address::{Address, Base};
use super::locals::Locals;
use super::variables;
use crate::ir::{Block, Flow, Function, Inst, Opcode, Operation, Value};

/// Finding the joins of one variable may visit every block. This bounds the visits in one function.
const BLOCKS_SEARCHED: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Variable(Value),
    OtherMemory,
}

/// How far what we know of a place holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// Its joins are known, so it holds in all dominated blocks up to one of those.
    UpToJoin,
    /// It has one write, which holds in all the blocks that it dominates.
    AfterOnlyWrite,
    OneBlock,
}

#[derive(Clone, Copy)]
struct Contents {
    /// The store that last changed the place, or else the first load since it may have changed.
    version: Inst,
    only_in: Option<Block>,
}

#[derive(Default)]
pub struct Copies {
    places: FxHashMap<Place, Reach>,
    forgotten_at: FxHashMap<Block, Vec<Place>>,
    contents: FxHashMap<Place, Contents>,
    /// What each change to `contents` replaced, so that leaving a subtree can undo it.
    replaced: Vec<(Place, Option<Contents>)>,
    /// For the current block and each of its dominators: the length of `replaced` on entry.
    entered: Vec<usize>,
    names: FxHashMap<Value, Value>,
    expressions: FxHashMap<(Operation, [Option<Value>; 3]), Value>,
    /// For each name of a pointer variable's value, its first load in this block since the last call.
    first_loads: FxHashMap<Value, Value>,
}

impl Copies {
    pub fn new(function: Function, flow: &Flow, locals: &Locals) -> Copies {
        let mut copies = Copies::default();
        let block_count = function.blocks().count();
        let mut searches = BLOCKS_SEARCHED / block_count;
        for variable in function.entry().instructions().filter(|inst| locals.is_private(**inst)) {
            let Some(writes) = writing_blocks(*variable) else { continue };
            let place = Place::Variable(*variable);
            if writes.len() == 1 {
                copies.places.insert(place, Reach::AfterOnlyWrite);
            } else if block_count == 1 || searches == 0 {
                copies.places.insert(place, Reach::OneBlock);
            } else {
                searches -= 1;
                copies.add_joins(place, &writes, flow);
            }
        }
        let writes_other_memory =
            |block: &Block| block.instructions().any(|inst| copies.writes_other_memory(inst));
        let writes: Vec<Block> = function.blocks().filter(writes_other_memory).collect();
        copies.add_joins(Place::OtherMemory, &writes, flow);
        copies
    }

    fn add_joins(&mut self, place: Place, writes: &[Block], flow: &Flow) {
        self.places.insert(place, Reach::UpToJoin);
        for join in flow.joins_of(writes) {
            self.forgotten_at.entry(join).or_default().push(place);
        }
    }

    /// Goes back to what was known at the end of the block's immediate dominator.
    pub fn enter_block(&mut self, block: Block, depth: usize) {
        if let Some(&length) = self.entered.get(depth) {
            for (place, old) in self.replaced.drain(length..).rev() {
                match old {
                    Some(old) => self.contents.insert(place, old),
                    None => self.contents.remove(&place),
                };
            }
            self.entered.truncate(depth);
        }
        self.entered.push(self.replaced.len());
        for place in self.forgotten_at.remove(&block).unwrap_or_default() {
            self.forget(place);
        }
        self.first_loads = FxHashMap::default();
    }

    /// The address with each part replaced by its name. It serves only to compare with others, since a
    /// name may not be defined here.
    pub fn named(&self, address: &Address) -> Address {
        let Base { root, terms } = &address.base;
        let terms = terms.iter().map(|&(index, scale)| (self.name(index), scale)).collect();
        Address { base: Base { root: self.name(*root), terms }, ..*address }
    }

    /// An equal load that comes no later. One in another block or before a call would cost a spill, and
    /// be out of date when `setjmp` returns again.
    pub fn first_load(&self, value: Value) -> Value {
        self.first_loads.get(&self.name(value)).copied().unwrap_or(value)
    }

    pub fn follow(&mut self, inst: Inst) {
        match inst.opcode() {
            Opcode::Load if !inst.may_write() => self.follow_load(inst),
            Opcode::Store if self.variable(inst.operand(1)).is_some() => self.follow_store(inst),
            _ if self.writes_other_memory(inst) => {
                let lent: Vec<Place> = inst.operands().filter_map(|it| self.variable(it)).collect();
                lent.into_iter().chain([Place::OtherMemory]).for_each(|place| self.forget(place));
                if inst.as_call().is_some() {
                    self.first_loads = FxHashMap::default();
                }
            }
            _ if inst.is_pure() => {
                let mut operands = inst.operands().map(|operand| self.name(operand));
                let named = std::array::from_fn(|_| operands.next());
                if operands.next().is_none() {
                    self.name_expression(inst, named);
                }
            }
            _ => {}
        }
    }

    fn follow_store(&mut self, store: Inst) {
        let place = Place::Variable(store.operand(1));
        let is_local = self.places[&place] == Reach::OneBlock;
        self.learn(place, Contents { version: store, only_in: is_local.then(|| store.block()) });
    }

    fn follow_load(&mut self, load: Inst) {
        let place = self.variable(load.operand(0)).unwrap_or(Place::OtherMemory);
        let holds_here = |known: &&Contents| known.only_in.is_none_or(|it| it == load.block());
        let version = self.contents.get(&place).filter(holds_here).map_or(load, |it| it.version);
        if version == load {
            let is_local = self.places[&place] != Reach::UpToJoin;
            self.learn(place, Contents { version, only_in: is_local.then(|| load.block()) });
        }
        self.name_expression(load, [Some(self.name(load.operand(0))), Some(*version), None]);
        if place != Place::OtherMemory && load.ty().is_pointer() {
            self.first_loads.entry(self.name(*load)).or_insert(*load);
        }
    }

    fn name_expression(&mut self, inst: Inst, operands: [Option<Value>; 3]) {
        let name = *self.expressions.entry((inst.operation(), operands)).or_insert(*inst);
        if name != *inst {
            self.names.insert(*inst, name);
        }
    }

    fn name(&self, value: Value) -> Value {
        self.names.get(&value).copied().unwrap_or(value)
    }

    fn variable(&self, pointer: Value) -> Option<Place> {
        Some(Place::Variable(pointer)).filter(|place| self.places.contains_key(place))
    }

    fn writes_other_memory(&self, inst: Inst) -> bool {
        let is_of_variable = || match inst.opcode() {
            Opcode::Store => self.variable(inst.operand(1)).is_some(),
            _ => variables::marker(*inst).is_some() && inst.is_unchecked(),
        };
        inst.may_write() && !is_of_variable()
    }

    fn learn(&mut self, place: Place, contents: Contents) {
        self.replaced.push((place, self.contents.insert(place, contents)));
    }

    fn forget(&mut self, place: Place) {
        if let Some(old) = self.contents.remove(&place) {
            self.replaced.push((place, Some(old)));
        }
    }
}

/// The block of each instruction that may write a variable, unless its address is also computed with.
fn writing_blocks(variable: Value) -> Option<Vec<Block>> {
    let mut blocks = Vec::new();
    for user in variable.users() {
        match user.opcode() {
            Opcode::Load => {}
            Opcode::Call if variables::marker(user).is_some() => {}
            Opcode::Store if user.operand(0) == variable => return None,
            Opcode::Store | Opcode::Call | Opcode::Invoke => blocks.push(user.as_inst()?.block()),
            _ => return None,
        }
    }
    Some(blocks)
}
