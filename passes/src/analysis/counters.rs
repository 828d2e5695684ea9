//! Finds the loops of an unoptimized function that count from one constant to another. Their counters
//! are still in memory, where `loops` does not look.

use rustc_hash::{FxHashMap, FxHashSet};

use super::known_values::{DEEPEST, KnownValues, loaded_variable};
use crate::ir::{Block, Inst, Opcode, Value};

/// A variable in one loop, which adds a constant to it in every round.
pub struct Counter {
    pub step: i128,
    first: i128,
    increment: Inst,
    blocks: FxHashSet<Block>,
    latches: Vec<Block>,
    /// The block whose test ends the loop, and the round in which it does, counted from zero.
    end: (Block, i128),
    /// The other blocks whose branches depend on the counter.
    guards: Vec<Block>,
}

/// Evaluates a value that is the same whenever it is computed.
pub type Constants<'a> = &'a dyn Fn(Value) -> Option<i128>;

/// A counter for each loop that counts with `variable`.
pub fn of(variable: Value, known: &KnownValues, constant: Constants) -> Vec<Counter> {
    let stores = known.stores_to(variable);
    let mut by_entry: FxHashMap<Block, Vec<Inst>> = FxHashMap::default();
    for &store in stores.iter().filter(|it| shifted_load(it.operand(0), variable).is_some()) {
        if let Some(entry) = known.flow().before_loops(store.block()).next() {
            by_entry.entry(entry).or_default().push(store);
        }
    }
    let counter = |(entry, increments): (Block, Vec<Inst>)| {
        let [increment] = increments[..] else { return None };
        let is_store = |it: &Inst| it.opcode() == Opcode::Store && it.operand(1) == variable;
        let first = constant(entry.instructions().filter(is_store).last()?.operand(0))?;
        Counter::new(increment, first, known, constant)
    };
    by_entry.into_iter().filter_map(counter).collect()
}

impl Counter {
    fn new(increment: Inst, first: i128, known: &KnownValues, constant: Constants) -> Option<Self> {
        let variable = increment.operand(1);
        let (_, step) = shifted_load(increment.operand(0), variable).filter(|it| it.1 != 0)?;
        let body = known.flow().loop_blocks(increment.block());
        let those = |is_wanted: &dyn Fn(Block) -> bool| -> Vec<Block> {
            body.iter().copied().filter(|&block| is_wanted(block)).collect()
        };
        let mut counter = Counter {
            step,
            first,
            increment,
            blocks: body.iter().copied().collect(),
            latches: those(&|block| block.successors().any(|next| next == body[0])),
            end: (body[0], 0),
            guards: those(&|block| {
                condition(block).is_some_and(|it| depends_on(it, variable, known, DEEPEST))
            }),
        };
        let is_foreign = |it: &Inst| *it != increment && counter.blocks.contains(&it.block());
        if known.stores_to(variable).iter().any(is_foreign)
            || !counter.is_in_every_round(increment.block(), known)
        {
            return None;
        }
        let end = |&test: &Block| Some((test, counter.round_that_fails(test, known, constant)?));
        counter.end = counter.guards.iter().find_map(end)?;
        counter.guards.retain(|&guard| guard != counter.end.0);
        Some(counter)
    }

    pub fn is_counting_at(&self, inst: Inst) -> bool {
        self.blocks.contains(&inst.block())
    }

    /// What a load of the counter gives in the first round.
    pub fn first_value(&self, load: Inst, known: &KnownValues) -> i128 {
        self.first + if known.always_precedes(self.increment, load) { self.step } else { 0 }
    }

    /// The last round in which `inst` runs, unless the counter itself decides whether it does.
    pub fn last_round(&self, inst: Inst, known: &KnownValues) -> Option<i128> {
        let (block, flow) = (inst.block(), known.flow());
        let is_unconditional = self.is_in_every_round(block, known);
        let decides = |&guard: &Block| {
            guard != block
                && flow.dominates(guard, block)
                && (!is_unconditional || guard.successors().any(|it| !self.blocks.contains(&it)))
        };
        let (test, round) = self.end;
        let last = round - i128::from(!flow.dominates(block, test));
        (last >= 0 && self.is_counting_at(inst) && !self.guards.iter().any(decides)).then_some(last)
    }

    fn is_in_every_round(&self, block: Block, known: &KnownValues) -> bool {
        self.latches.iter().all(|&latch| known.flow().dominates(block, latch))
    }

    /// The round in which the branch of `test` leaves the loop, if it compares with a constant.
    fn round_that_fails(
        &self,
        test: Block,
        known: &KnownValues,
        constant: Constants,
    ) -> Option<i128> {
        let (comparison, on_true) = test.terminator().as_conditional_branch()?;
        let is_test = comparison.as_inst()?.opcode() == Opcode::Compare
            && test.successors().any(|next| !self.blocks.contains(&next))
            && self.is_in_every_round(test, known);
        let variable = is_test.then(|| self.increment.operand(1))?;
        let (side, (load, shift)) = (0..2)
            .find_map(|side| Some((side, shifted_load(comparison.operand(side), variable)?)))?;
        let start = self.first_value(load, known) + shift;
        let bound = constant(comparison.operand(1 - side))?;
        let value = |round| start + self.step * round;
        let leaves = |&round: &i128| {
            let order = if side == 0 { value(round).cmp(&bound) } else { bound.cmp(&value(round)) };
            comparison.holds_for(order) != self.blocks.contains(&on_true)
        };
        // The outcome can change only where the counter meets the bound, or passes it.
        let meeting = ((bound - start) / self.step).max(0);
        let round = [0, meeting, meeting + 1].into_iter().find(leaves)?;
        let is_unsigned =
            comparison.is_unsigned() || comparison.operand(side).opcode() == Opcode::ZeroExtend;
        (!is_unsigned || start.min(bound).min(value(round)) >= 0).then_some(round)
    }
}

/// Takes `value` apart into a load of `variable` and a constant that is added to it.
fn shifted_load(mut value: Value, variable: Value) -> Option<(Inst, i128)> {
    let mut shift = 0;
    for _ in 0..DEEPEST {
        match value.opcode() {
            Opcode::Add => shift += i128::from(value.operand(1).as_constant()?),
            Opcode::Sub => shift -= i128::from(value.operand(1).as_constant()?),
            Opcode::SignExtend | Opcode::ZeroExtend | Opcode::Truncate => {}
            _ => break,
        }
        value = value.operand(0);
    }
    (loaded_variable(value)? == variable).then_some((value.as_inst()?, shift))
}

fn condition(block: Block) -> Option<Value> {
    let last = block.terminator();
    let chooses = last.opcode() == Opcode::Switch || last.as_conditional_branch().is_some();
    chooses.then(|| last.operand(0))
}

/// What is read from memory that the counter selects, as in `text[i] != 0`, does not count.
fn depends_on(value: Value, variable: Value, known: &KnownValues, depth: usize) -> bool {
    let value = known.original(value);
    if value.opcode() == Opcode::Load {
        return value.operand(0) == variable;
    }
    let depends = |operand| depends_on(operand, variable, known, depth - 1);
    value.as_inst().is_some() && depth > 0 && value.operands().take(3).any(depends)
}
