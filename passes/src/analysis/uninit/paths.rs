//! Follows a value back through the instructions that computed it, to where it can have been unwritten.

use rustc_hash::FxHashSet;

use super::scalars::Scalars;
use super::source::{Demand, Source, all_bits};
use crate::ir::{Location, Module, Opcode, Value};

/// Bounds the work for each use. What lies further back is missed.
const MOST_STEPS: usize = 96;
const MOST_GUARDS: usize = 4;

/// The intrinsics whose result depends on all of each operand. The first ones also compare them.
const COMPARING: [&str; 6] = ["smin.", "smax.", "umin.", "umax.", "minnum.", "maxnum."];
#[rustfmt::skip]
const COMPUTING: &[&str] = &[
    "abs.", "fabs.", "sqrt.", "fma.", "fmuladd.", "floor.", "ceil.", "trunc.", "round.", "bswap.", "ctpop.",
    "ctlz.", "cttz.", "expect.", "uadd.", "usub.", "umul.", "sadd.", "ssub.", "smul.", "scmp.", "ucmp.",
    "is.fpclass.", "vector.reduce.",
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Start {
    Source(Source),
    /// A phi, or a load of a private scalar. Only the running program knows where its value came from.
    Carrier(Value, Demand),
}

impl Start {
    pub fn value(self) -> Value {
        match self {
            Start::Source(Source { value, .. }) | Start::Carrier(value, _) => value,
        }
    }
}

/// A condition, and the outcome that passes a value on.
pub type Guard = (Value, bool);

/// One way in which a value can be unwritten.
#[derive(Clone)]
pub struct Path {
    pub start: Start,
    pub way: Way,
}

#[derive(Clone, Default)]
pub struct Way {
    /// One for each selection on the way.
    pub guards: Vec<Guard>,
    /// Where the source had a branch on the value, if the optimizer has made something else of that.
    pub decision: Option<Location>,
    needs_comparison: bool,
    /// Whether a condition has been joined with others.
    is_joined: bool,
}

pub fn to(
    value: Value,
    demand: Demand,
    needs_comparison: bool,
    scalars: &Scalars,
    module: Module,
) -> Vec<Path> {
    let mut walk =
        Walk { scalars, module, seen: FxHashSet::default(), steps: 0, paths: Vec::new() };
    walk.visit(value, demand, &Way { needs_comparison, ..Way::default() });
    walk.paths
}

struct Walk<'a> {
    scalars: &'a Scalars,
    module: Module,
    /// What was reached with no guard, and so need not be reached again.
    seen: FxHashSet<(Value, Demand)>,
    steps: usize,
    paths: Vec<Path>,
}

impl Walk<'_> {
    fn visit(&mut self, value: Value, demand: Demand, way: &Way) {
        let demand = demand & all_bits(value.ty());
        if demand == 0
            || value.is_constant()
            || self.seen.contains(&(value, demand))
            || self.steps == MOST_STEPS
        {
            return;
        }
        self.steps += 1;
        if way.guards.is_empty() && !way.needs_comparison {
            self.seen.insert((value, demand));
        }
        let is_carrier = value.opcode() == Opcode::Phi || self.scalars.read_by(value).is_some();
        let start = match is_carrier {
            true => Some(Start::Carrier(value, demand)),
            false => Source::of(value, demand, self.module).map(Start::Source),
        };
        match start {
            Some(_) if way.needs_comparison => {}
            Some(start) => self.paths.push(Path { start, way: way.clone() }),
            None => self.step_back(value, demand, way),
        }
    }

    fn visit_whole(&mut self, values: impl Iterator<Item = Value>, way: &Way) {
        values.for_each(|value| self.visit(value, u64::MAX, way));
    }

    fn visit_if(&mut self, guard: Guard, value: Value, demand: Demand, way: &Way) {
        if way.guards.len() < MOST_GUARDS {
            let guards = [&way.guards[..], &[guard]].concat();
            self.visit(value, demand, &Way { guards, ..way.clone() });
        }
    }

    /// Where it is unclear which bits of an operand matter, the walk ends.
    fn step_back(&mut self, value: Value, demand: Demand, way: &Way) {
        use Opcode::*;
        let (ty, operand) = (value.ty(), |index| value.operand(index));
        let (is_whole, is_bit) = (demand == all_bits(ty), ty.integer_bits() == Some(1));
        let constant = || operand(1).as_constant().map(|it| it as u64);
        let line = value.as_inst().and_then(|inst| inst.line_location());
        let decided = |decision: Option<Location>| Way {
            decision: decision.or(way.decision),
            needs_comparison: false,
            ..way.clone()
        };
        let joined = || Way { is_joined: true, ..way.clone() };
        let sign_of = |source: Value| all_bits(source.ty()) / 2 + 1;
        match value.opcode() {
            Add | Sub | Xor => value.operands().for_each(|it| self.visit(it, demand, way)),
            // An odd factor loses no low bit.
            Mul if constant().is_some_and(|it| it % 2 == 1)
                && demand & demand.wrapping_add(1) == 0 =>
            {
                self.visit(operand(0), demand, way)
            }
            Mul if is_whole && !value.operands().any(Value::is_null) => {
                self.visit_whole(value.operands(), way)
            }
            ZeroExtend => self.visit(operand(0), demand, way),
            SignExtend => {
                let above = demand & !all_bits(operand(0).ty()) != 0;
                self.visit(operand(0), demand | if above { sign_of(operand(0)) } else { 0 }, way)
            }
            Call => {
                let name = value.as_call().map_or("", |call| call.callee_name());
                let is_in = |list: &[&str]| {
                    name.strip_prefix("llvm.")
                        .is_some_and(|name| list.iter().any(|it| name.starts_with(it)))
                };
                if is_whole && is_in(&COMPARING) {
                    self.visit_whole(value.operands(), &decided(line));
                } else if is_whole && is_in(COMPUTING) {
                    self.visit_whole(value.operands(), way);
                }
            }
            // Only a reduction leads to a vector, and it uses every lane.
            Rearrange if ty.lane_count().is_some() => {
                let is_inserted =
                    |it: Value| it.opcode() == Rearrange && it.operands().count() == 3;
                if is_inserted(value) {
                    // Any other vector may be unwritten in just the lane that is replaced.
                    self.visit_whole(
                        Some(operand(0)).filter(|&it| is_inserted(it)).into_iter(),
                        way,
                    );
                    self.visit(operand(1), u64::MAX, way);
                } else if is_inserted(operand(0)) && operand(0).operand(0).is_constant() {
                    self.visit(operand(0), demand, way);
                }
            }
            _ if !ty.is_scalar() => {}
            Select if operand(0).ty().is_scalar() => {
                let (of_condition, of_arms) =
                    if is_bit { (joined(), joined()) } else { (decided(line), way.clone()) };
                self.visit(operand(0), 1, &of_condition);
                self.visit_if((operand(0), true), operand(1), demand, &of_arms);
                self.visit_if((operand(0), false), operand(2), demand, &of_arms);
            }
            opcode @ (And | Or) if is_bit => {
                for (side, other) in [(0, 1), (1, 0)] {
                    self.visit_if((operand(other), opcode == And), operand(side), 1, &joined());
                }
            }
            Compare | FloatCompare => {
                self.visit_whole(value.operands(), &decided(line.filter(|_| way.is_joined)))
            }
            And => match operand(0).as_constant() {
                Some(mask) => self.visit(operand(1), demand & mask as u64, way),
                None => self.visit(operand(0), demand & constant().unwrap_or(0), way),
            },
            Or => self.visit(operand(0), demand & !constant().unwrap_or(u64::MAX), way),
            opcode @ (Shl | ShiftRight | SignedShiftRight) => {
                match constant().filter(|&count| count < 64) {
                    Some(count) if opcode == Shl => self.visit(operand(0), demand >> count, way),
                    Some(count) => {
                        let has_sign =
                            opcode == SignedShiftRight && demand & !(all_bits(ty) >> count) != 0;
                        self.visit(
                            operand(0),
                            demand << count | if has_sign { sign_of(value) } else { 0 },
                            way,
                        )
                    }
                    None if is_whole => self.visit(operand(1), demand, way),
                    None => {}
                }
            }
            Truncate if operand(0).ty().integer_bits() <= Some(64) => {
                self.visit(operand(0), demand, way)
            }
            PtrToInt | IntToPtr | BitCast if is_whole && operand(0).ty().is_scalar() => {
                self.visit_whole(value.operands(), way)
            }
            Gep if is_whole => self.visit_whole(value.operands(), way),
            Divide => self.visit(operand(0), u64::MAX, way),
            ExtractValue if operand(0).as_call().is_some() => self.visit(operand(0), u64::MAX, way),
            Convert => self.visit_whole(value.operands(), way),
            _ if value.is_arithmetic() && ty.integer_bits().is_none() => {
                self.visit_whole(value.operands(), way)
            }
            _ => {}
        }
    }
}
