//! Chooses what each use must test, and which values must carry an origin to it.
//!
//! A value is tested once on any path, as early as its use is certain. A phi whose use is certain is
//! tested on the ways into its block. It then needs no origin, nor does a carrier that no untested source
//! reaches.

use coretrace_abi::uninit::{Evidence, Purpose};
use rustc_hash::{FxHashMap, FxHashSet};

use super::hoisting::{Hoister, guards_of_edge, starts_block};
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
    /// The test goes just before this.
    pub position: Inst,
    pub user: Inst,
    pub purpose: Purpose,
    pub path: Path,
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
struct Tested<'a> {
    flow: &'a Flow,
    numbers: FxHashMap<Block, usize>,
    /// Each list is in the dominator tree's preorder, and no block in it dominates another.
    blocks: FxHashMap<Start, Vec<Block>>,
    /// The phis that are tested on every way in.
    phis: FxHashSet<Start>,
}

impl Tested<'_> {
    fn covers(&self, start: Start, block: Block) -> bool {
        let Some(number) = self.numbers.get(&block) else { return true };
        let list = self.blocks.get(&start).map_or(&[][..], Vec::as_slice);
        let before = &list[..list.partition_point(|it| self.numbers[it] <= *number)];
        self.phis.contains(&start)
            || before.last().is_some_and(|&last| self.flow.dominates(last, block))
    }
}

struct Planner<'a> {
    function: Function,
    scalars: &'a Scalars,
    judges_narrow: bool,
    tested: Tested<'a>,
    demands: FxHashMap<Value, Vec<Demand>>,
}

impl Planner<'_> {
    fn paths_to(&self, value: Value, demand: Demand, needs_comparison: bool) -> Vec<Path> {
        let module = self.function.module();
        let mut paths = paths::to(value, demand, needs_comparison, self.scalars, module);
        let is_narrow =
            |start| matches!(start, Start::Source(it) if it.evidence == Evidence::Narrow);
        paths.retain(|path| self.judges_narrow || !is_narrow(path.start));
        paths
    }

    /// Call for the instructions in the dominator tree's preorder.
    fn checks_of(&mut self, user: Inst) -> Vec<Check> {
        let mut checks = Vec::new();
        for found in uses::of(user, self.scalars) {
            for path in self.paths_to(found.value, u64::MAX, found.needs_comparison) {
                if self.tested.covers(path.start, user.block()) {
                    continue;
                }
                if path.way.guards.is_empty() {
                    self.tested.blocks.entry(path.start).or_default().push(user.block());
                }
                checks.push(Check { position: user, user, purpose: found.purpose, path });
            }
        }
        checks
    }

    fn hoist(&mut self, checks: Vec<Check>, hoister: &Hoister) -> Vec<Check> {
        let (mut pending, mut placed) = (Vec::from_iter(checks.into_iter().rev()), Vec::new());
        while let Some(mut check) = pending.pop() {
            let Path { start, way } = &mut check.path;
            if way.guards.is_empty() && !self.tested.phis.contains(start) {
                (check.position, way.guards) = hoister.earliest(start.value(), check.position);
                pending.extend(self.checks_on_ways_in(&check).unwrap_or_default());
            }
            placed.push(check);
        }
        placed.retain(|check| !self.tested.phis.contains(&check.path.start));
        placed
    }

    /// The checks that replace this one, if it tests a phi at the start of its block.
    fn checks_on_ways_in(&mut self, check: &Check) -> Option<Vec<Check>> {
        let &Check { position, ref path, .. } = check;
        let holder = holder_of(path.start, self.scalars)?;
        let phi = holder.0.as_inst().filter(|it| it.opcode() == Opcode::Phi)?;
        let is_at_start = position.block() == phi.block() && starts_block(position);
        (is_at_start && path.way.guards.is_empty() && self.admits(holder)).then_some(())?;
        let (mut checks, mut seen) = (Vec::new(), FxHashSet::default());
        for Input { position, paths } in self.inputs_of(holder) {
            let is_new = |input: &Path| input.start != path.start;
            if !paths.iter().any(is_new) || !seen.insert(position) {
                continue;
            }
            let guards = guards_of_edge(position.block(), phi.block())?;
            checks.extend(paths.into_iter().filter(is_new).map(|mut input| {
                input.way.guards.extend(&guards);
                input.way.decision = path.way.decision;
                Check { position, path: input, ..*check }
            }));
        }
        self.tested.phis.insert(path.start);
        Some(checks)
    }

    fn admits(&mut self, (value, demand): Holder) -> bool {
        let known = self.demands.entry(value).or_default();
        if !known.contains(&demand) && known.len() < MOST_DEMANDS {
            known.push(demand);
        }
        known.contains(&demand)
    }

    fn inputs_of(&self, (value, demand): Holder) -> Vec<Input> {
        let input = |(value, position): (Value, Inst)| {
            let mut paths = self.paths_to(value, demand, false);
            // The result of an `invoke` does not yet exist at the end of its block.
            paths.retain(|path| {
                !self.tested.covers(path.start, position.block()) && path.start.value() != *position
            });
            Input { position, paths }
        };
        assignments(value, self.scalars).into_iter().map(input).collect()
    }

    /// The holders from which these paths start, and those that lead to them.
    fn holders_for<'p>(
        &mut self,
        paths: impl Iterator<Item = &'p Path>,
    ) -> Vec<(Holder, Vec<Input>)> {
        let scalars = self.scalars;
        let mut pending = Vec::from_iter(paths.filter_map(|it| holder_of(it.start, scalars)));
        let (mut holders, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some(holder) = pending.pop() {
            if seen.insert(holder) && self.admits(holder) {
                let inputs = self.inputs_of(holder);
                let paths = inputs.iter().flat_map(|input| &input.paths);
                pending.extend(paths.filter_map(|it| holder_of(it.start, scalars)));
                holders.push((holder, inputs));
            }
        }
        holders
    }
}

impl Plan {
    pub fn of(function: Function, scalars: &Scalars, copies: &[Inst], judges_narrow: bool) -> Plan {
        let flow = &Flow::new(function);
        let preorder = flow.dominator_preorder();
        let blocks = || preorder.iter().map(|it| it.0);
        let numbers = blocks().zip(0..).collect();
        let tested =
            Tested { flow, numbers, blocks: FxHashMap::default(), phis: FxHashSet::default() };
        let mut planner =
            Planner { function, scalars, judges_narrow, tested, demands: FxHashMap::default() };
        let users = blocks().flat_map(Block::instructions);
        let checks = users.flat_map(|user| planner.checks_of(user)).collect();
        let checks = planner.hoist(checks, &Hoister::new(flow, &preorder));

        let copy = |&position: &Inst| Input {
            position,
            paths: planner.paths_to(position.operand(0), u64::MAX, false),
        };
        let copies = Vec::from_iter(copies.iter().map(copy));
        let copied = copies.iter().flat_map(|copy| &copy.paths);
        let holders = planner.holders_for(checks.iter().map(|check| &check.path).chain(copied));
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
        let is_reached =
            |path: &Path| holder_of(path.start, scalars).is_none_or(|it| reached.contains(&it));
        self.checks.retain(|check| is_reached(&check.path));
        for input in self.holders.iter_mut().flat_map(|(_, inputs)| inputs).chain(&mut self.copies)
        {
            input.paths.retain(is_reached);
        }
    }
}

fn assignments(holder: Value, scalars: &Scalars) -> Vec<(Value, Inst)> {
    match holder.as_inst().filter(|it| it.opcode() == Opcode::Phi) {
        Some(phi) => phi.incoming().map(|(value, block)| (value, block.terminator())).collect(),
        None => scalars.stores_to(holder).iter().map(|&store| (store.operand(0), store)).collect(),
    }
}
