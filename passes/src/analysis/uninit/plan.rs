//! Chooses what each use must test, and which values must carry an origin to it.
//!
//! A value is tested once on any path. A carrier that no untested source reaches needs no origin.

use coretrace_abi::uninit::{Evidence, Purpose};
use rustc_hash::{FxHashMap, FxHashSet};

use super::paths::{self, Path, Start};
use super::scalars::Scalars;
use super::source::Demand;
use super::uses;
use crate::ir::{Block, Flow, Function, Inst, Opcode, Value};

/// A value that a loop shifts could otherwise get an origin for each of its bits.
const MOST_DEMANDS: usize = 3;

/// A phi or a private scalar, with the bits of it that matter.
pub type Holder = (Value, Demand);

pub struct Check {
    pub user: Inst,
    pub purpose: Purpose,
    pub paths: Vec<Path>,
}

/// One of the values that a holder, or some memory, can get.
pub struct Input {
    /// A store, or the end of a block that leads to a phi.
    pub position: Inst,
    pub paths: Vec<Path>,
}

pub struct Plan {
    pub checks: Vec<Check>,
    pub holders: Vec<(Holder, Vec<Input>)>,
    /// The stores that must tell the runtime their value's origin.
    pub copies: Vec<Input>,
}

pub fn holder_of(start: Start, scalars: &Scalars) -> Option<Holder> {
    let Start::Carrier(value, demand) = start else { return None };
    Some((scalars.read_by(value).unwrap_or(value), demand))
}

/// The blocks in which each value has been tested.
struct Tested {
    flow: Flow,
    numbers: FxHashMap<Block, usize>,
    /// Each list is in the dominator tree's preorder, and no block in it dominates another.
    blocks: FxHashMap<Start, Vec<Block>>,
}

impl Tested {
    fn covers(&self, start: Start, block: Block) -> bool {
        let Some(number) = self.numbers.get(&block) else { return true };
        let list = self.blocks.get(&start).map_or(&[][..], Vec::as_slice);
        let before = &list[..list.partition_point(|it| self.numbers[it] <= *number)];
        before.last().is_some_and(|&last| self.flow.dominates(last, block))
    }
}

impl Plan {
    pub fn of(function: Function, scalars: &Scalars, copies: &[Inst], judges_narrow: bool) -> Plan {
        let (flow, module) = (Flow::new(function), function.module());
        let paths_to = |value, demand, needs_comparison| {
            let mut paths = paths::to(value, demand, needs_comparison, scalars, module);
            let is_narrow =
                |start| matches!(start, Start::Source(it) if it.evidence == Evidence::Narrow);
            paths.retain(|path| judges_narrow || !is_narrow(path.start));
            paths
        };
        let order = Vec::from_iter(flow.dominator_preorder().into_iter().map(|it| it.0));
        let numbers = order.iter().copied().zip(0..).collect();
        let mut tested = Tested { flow, numbers, blocks: FxHashMap::default() };
        let mut checks = Vec::new();
        for user in order.into_iter().flat_map(Block::instructions) {
            for found in uses::of(user, scalars) {
                let mut paths = paths_to(found.value, u64::MAX, found.needs_comparison);
                paths.retain(|path| {
                    let is_new = !tested.covers(path.start, user.block());
                    if is_new && path.way.guards.is_empty() {
                        tested.blocks.entry(path.start).or_default().push(user.block());
                    }
                    is_new
                });
                checks.extend((!paths.is_empty()).then_some(Check {
                    user,
                    purpose: found.purpose,
                    paths,
                }));
            }
        }

        let copy = |&position: &Inst| Input {
            position,
            paths: paths_to(position.operand(0), u64::MAX, false),
        };
        let copies = Vec::from_iter(copies.iter().map(copy));

        let holders_in = |paths: &[Path]| {
            Vec::from_iter(paths.iter().filter_map(|it| holder_of(it.start, scalars)))
        };
        let mut pending = Vec::from_iter(checks.iter().flat_map(|check| holders_in(&check.paths)));
        pending.extend(copies.iter().flat_map(|copy| holders_in(&copy.paths)));
        let (mut holders, mut demands) = (Vec::new(), FxHashMap::<Value, Vec<Demand>>::default());
        while let Some(holder @ (value, demand)) = pending.pop() {
            let known = demands.entry(value).or_default();
            if known.contains(&demand) || known.len() == MOST_DEMANDS {
                continue;
            }
            known.push(demand);
            let input = |(value, position): (Value, Inst)| {
                let mut paths = paths_to(value, demand, false);
                // The result of an `invoke` does not yet exist at the end of its block.
                paths.retain(|path| {
                    !tested.covers(path.start, position.block())
                        && !matches!(path.start, Start::Source(it) if it.value == *position)
                });
                pending.extend(holders_in(&paths));
                Input { position, paths }
            };
            holders.push((holder, assignments(value, scalars).into_iter().map(input).collect()));
        }
        let mut plan = Plan { checks, holders, copies };
        plan.keep_reached_holders(scalars);
        plan
    }

    fn keep_reached_holders(&mut self, scalars: &Scalars) {
        let (mut pending, mut takers) = (Vec::new(), FxHashMap::<Holder, Vec<Holder>>::default());
        for (holder, inputs) in &self.holders {
            for path in inputs.iter().flat_map(|input| &input.paths) {
                match holder_of(path.start, scalars) {
                    Some(giver) => takers.entry(giver).or_default().push(*holder),
                    None => pending.push(*holder),
                }
            }
        }
        let mut reached = FxHashSet::default();
        while let Some(holder) = pending.pop() {
            if reached.insert(holder) {
                pending.extend(takers.remove(&holder).unwrap_or_default());
            }
        }
        self.holders.retain(|(holder, _)| reached.contains(holder));
        let inputs = self.holders.iter_mut().flat_map(|(_, inputs)| inputs).chain(&mut self.copies);
        let inputs = inputs.map(|it| &mut it.paths);
        for paths in inputs.chain(self.checks.iter_mut().map(|check| &mut check.paths)) {
            paths.retain(|path| {
                holder_of(path.start, scalars).is_none_or(|it| reached.contains(&it))
            });
        }
    }
}

fn assignments(holder: Value, scalars: &Scalars) -> Vec<(Value, Inst)> {
    match holder.as_inst().filter(|it| it.opcode() == Opcode::Phi) {
        Some(phi) => phi.incoming().map(|(value, block)| (value, block.terminator())).collect(),
        None => scalars.stores_to(holder).iter().map(|&store| (store.operand(0), store)).collect(),
    }
}
