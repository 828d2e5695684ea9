//! Induction variable analysis: finds the values that are invariant in a loop, and those that are
//! affine, which is to say that they move by the same step in each iteration.
//!
//! Both hold modulo the width of the value's type, so no overflow can make them false.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::body::Body;
use crate::analysis::address::Address;
use crate::ir::{Inst, Opcode, Value};

/// Bounds the search from an induction variable's next value back to the variable.
const MOST_STEPS: usize = 64;

/// `Σ value × factor + constant`.
#[derive(Default)]
pub struct Linear {
    pub terms: Vec<(Value, i64)>,
    pub constant: i64,
}

/// How a value is made, as far as its movement in the loop goes.
pub enum Shape {
    /// It is defined before the loop.
    Outside,
    /// It is a load with the same result as this one, whose result is the same in every iteration.
    Reloaded(Inst),
    /// It is a phi in the header, to which each iteration adds an invariant step.
    InductionVariable {
        start: Value,
        step: Linear,
    },
    Linear(Linear),
    Product(Value, Value),
    Extended {
        from: Value,
        is_signed: bool,
    },
}

#[derive(Clone)]
pub struct Induction {
    pub body: Body,
    /// The loads that count as [`Shape::Reloaded`]. Answers are cached, so each must be added before
    /// any query about a value that uses it.
    pub reloaded: FxHashMap<Value, Inst>,
    /// For some of those loads, the one that has to be made early before it.
    pub early_after: FxHashMap<Inst, Inst>,
    invariant: RefCell<FxHashMap<Value, bool>>,
    affine: RefCell<FxHashMap<Value, bool>>,
}

impl Linear {
    fn of(terms: impl IntoIterator<Item = (Value, i64)>) -> Linear {
        let mut linear = Linear::default();
        for (value, factor) in terms {
            match value.as_constant() {
                Some(n) => linear.constant = linear.constant.wrapping_add(n.wrapping_mul(factor)),
                None => linear.terms.push((value, factor)),
            }
        }
        linear
    }

    /// The machine would extend a narrower index, which is no linear step.
    pub fn of_address(Address { base, offset, .. }: &Address) -> Option<Linear> {
        let terms = base.terms.iter().copied().chain([(base.root, 1)]).collect();
        (base.terms.iter().all(|(index, _)| index.ty().integer_bits() == Some(64)))
            .then_some(Linear { terms, constant: *offset })
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.terms.iter().map(|&(value, _)| value)
    }
}

/// The number of bits in a value, if it is a scalar that fits a word.
pub fn width(value: Value) -> Option<u32> {
    let ty = value.ty();
    if ty.is_flat_pointer() { Some(64) } else { ty.integer_bits().filter(|&bits| bits <= 64) }
}

impl Induction {
    pub fn new(body: Body) -> Induction {
        let (reloaded, early_after, invariant, affine) = Default::default();
        Induction { body, reloaded, early_after, invariant, affine }
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        cached(&self.invariant, value, || match self.shape_unless_phi(value) {
            Some(Shape::Outside | Shape::Reloaded(_)) => true,
            Some(Shape::Linear(linear)) => linear.values().all(|term| self.is_invariant(term)),
            Some(Shape::Product(a, b)) => self.is_invariant(a) && self.is_invariant(b),
            Some(Shape::Extended { from, .. }) => self.is_invariant(from),
            Some(Shape::InductionVariable { .. }) | None => false,
        })
    }

    /// Whether the value is invariant, or moves by an invariant step while no extended value wraps.
    pub fn is_affine(&self, value: Value) -> bool {
        cached(&self.affine, value, || match self.shape(value) {
            Some(Shape::Outside | Shape::Reloaded(_) | Shape::InductionVariable { .. }) => true,
            Some(Shape::Linear(linear)) => linear.values().all(|term| self.is_affine(term)),
            Some(Shape::Product(a, b)) => {
                self.is_invariant(a) && self.is_affine(b)
                    || self.is_affine(a) && self.is_invariant(b)
            }
            Some(Shape::Extended { from, .. }) => self.is_affine(from),
            None => false,
        })
    }

    pub fn shape(&self, value: Value) -> Option<Shape> {
        self.shape_unless_phi(value).or_else(|| self.induction_variable(value.as_inst()?))
    }

    fn shape_unless_phi(&self, value: Value) -> Option<Shape> {
        let bits = width(value)?;
        if !self.body.defines(value) {
            return Some(Shape::Outside);
        }
        let module = value.as_inst()?.module();
        let linear = |factors: &[i64]| {
            Some(Shape::Linear(Linear::of(value.operands().zip(factors.iter().copied()))))
        };
        let constant = || value.operand(1).as_constant();
        match value.opcode() {
            Opcode::Load => self.reloaded.get(&value).copied().map(Shape::Reloaded),
            Opcode::Gep => Linear::of_address(&Address::of(value, module)).map(Shape::Linear),
            Opcode::Add => linear(&[1, 1]),
            Opcode::Sub => linear(&[1, -1]),
            Opcode::Truncate | Opcode::PtrToInt => linear(&[1]),
            Opcode::Shl => linear(&[1i64.checked_shl(constant()?.try_into().ok()?)?]),
            Opcode::Or if bits == 64 => {
                (value.operand(0).possible_bits(module) & constant()? as u64 == 0)
                    .then(|| linear(&[1, 1]))?
            }
            Opcode::Mul => match constant() {
                Some(factor) => linear(&[factor]),
                None => Some(Shape::Product(value.operand(0), value.operand(1))),
            },
            opcode @ (Opcode::ZeroExtend | Opcode::SignExtend) => {
                let (from, is_signed) = (value.operand(0), opcode == Opcode::SignExtend);
                // A step of at most 32 bits cannot overflow a word over any count that we accept.
                (width(from)? <= 32).then_some(Shape::Extended { from, is_signed })
            }
            _ => None,
        }
    }

    fn induction_variable(&self, phi: Inst) -> Option<Shape> {
        if phi.opcode() != Opcode::Phi || phi.block() != self.body.header() {
            return None;
        }
        width(*phi)?;
        let from = |is_latch| {
            phi.incoming()
                .find(|&(_, block)| (block == self.body.latch) == is_latch)
                .map(|(v, _)| v)
        };
        let (start, mut moving, mut step) = (from(false)?, from(true)?, Linear::default());
        for _ in 0..MOST_STEPS {
            if moving == *phi {
                return Some(Shape::InductionVariable { start, step });
            }
            let Shape::Linear(linear) = self.shape_unless_phi(moving)? else { return None };
            let (invariant, rest): (Vec<_>, Vec<_>) =
                linear.terms.into_iter().partition(|&(term, _)| self.is_invariant(term));
            let [(earlier, 1)] = rest[..] else { return None };
            step.terms.extend(invariant);
            step.constant = step.constant.wrapping_add(linear.constant);
            moving = earlier;
        }
        None
    }

    /// The step of an induction variable plus something invariant, if it is a constant.
    pub fn constant_step(&self, value: Value) -> Option<i64> {
        if self.is_invariant(value) {
            return Some(0);
        }
        match self.shape(value)? {
            Shape::InductionVariable { step, .. } => step.terms.is_empty().then_some(step.constant),
            Shape::Extended { from, .. } => self.constant_step(from),
            Shape::Linear(linear) => {
                let mut moving = linear.terms.iter().filter(|&&(term, _)| !self.is_invariant(term));
                let (&(term, factor), None) = (moving.next()?, moving.next()) else { return None };
                self.constant_step(term)?.checked_mul(factor)
            }
            _ => None,
        }
    }
}

fn cached(
    answers: &RefCell<FxHashMap<Value, bool>>,
    value: Value,
    find: impl FnOnce() -> bool,
) -> bool {
    let known = answers.borrow().get(&value).copied();
    known.unwrap_or_else(|| {
        let answer = find();
        answers.borrow_mut().insert(value, answer);
        answer
    })
}
