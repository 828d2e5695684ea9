//! Expands a loop's affine values in its preheader, as a start and a step each.

use coretrace_abi::shadow::MAX_DISTANCE;
use rustc_hash::FxHashMap;

use crate::analysis::loops::induction::{Induction, Linear, Shape, width};
use crate::backend::shadow::Shadow;
use crate::ir::{Block, Builder, Inst, Location, Predicate, Value};

/// An add recurrence: the value is `start + step * iteration`. Both are words, of which only the bits
/// within the value's own width count.
#[derive(Clone, Copy)]
pub struct AddRecurrence {
    pub start: Value,
    pub step: Value,
}

impl AddRecurrence {
    pub fn after(self, builder: &Builder, iterations: Value) -> Value {
        builder.add(self.start, builder.mul(self.step, iterations))
    }
}

/// A recurrence that holds only while it stays within a narrower type.
struct Extension {
    recurrence: AddRecurrence,
    bits: u32,
    is_signed: bool,
}

/// The code before a versioned loop: a chain of conditions, each of which may fall back to the
/// original.
pub struct Preheader<'a> {
    induction: &'a Induction,
    shadow: Shadow,
    /// Inserts at the point where all conditions so far have held.
    pub builder: Builder,
    fallback: Block,
    location: Option<Location>,
    recurrences: FxHashMap<Value, AddRecurrence>,
    loaded: FxHashMap<Inst, Value>,
    extensions: Vec<Extension>,
}

impl<'a> Preheader<'a> {
    /// Goes on from the end of `block`. A condition that fails branches to `fallback`.
    pub fn new(
        induction: &'a Induction,
        shadow: Shadow,
        block: Block,
        fallback: Block,
        location: Option<Location>,
    ) -> Self {
        let (builder, (recurrences, loaded, extensions)) =
            (Builder::at_end(block), Default::default());
        builder.set_location(location);
        Preheader {
            induction,
            shadow,
            builder,
            fallback,
            location,
            recurrences,
            loaded,
            extensions,
        }
    }

    pub fn fail_if(&mut self, condition: Value) {
        let next = self.fallback.function().append_block();
        self.builder.branch(condition, self.fallback, next);
        self.builder = Builder::at_end(next);
        self.builder.set_location(self.location);
    }

    /// Call this once every recurrence has been expanded.
    pub fn fail_if_any_wraps(&mut self, last: Value) {
        for Extension { recurrence, bits, is_signed } in std::mem::take(&mut self.extensions) {
            let end = recurrence.after(&self.builder, last);
            let kept = self.builder.extend(end, bits, is_signed);
            self.fail_if(self.builder.compare(end, Predicate::Unequal, kept));
        }
    }

    /// The value of a load in the loop, if some recurrence relies on its being invariant.
    pub fn loaded_for(&self, load: Inst) -> Option<Value> {
        self.loaded.get(self.induction.reloaded.get(&load)?).copied()
    }

    /// Emits the start and the step of `value`, which must be affine.
    pub fn expand(&mut self, value: Value) -> AddRecurrence {
        if let Some(&recurrence) = self.recurrences.get(&value) {
            return recurrence;
        }
        let recurrence = match self.induction.shape(value).expect("an affine value") {
            Shape::Outside => self.invariant(value),
            Shape::Reloaded(first) if *first != value => self.expand(*first),
            Shape::Reloaded(load) => self.load_early(load),
            Shape::InductionVariable { start, step } => {
                AddRecurrence { start: self.invariant(start).start, step: self.sum(&step).start }
            }
            Shape::Linear(linear) => self.sum(&linear),
            Shape::Product(a, b) => {
                let (moving, invariant) =
                    if self.induction.is_invariant(b) { (a, b) } else { (b, a) };
                let (moving, factor) = (self.expand(moving), self.expand(invariant).start);
                let [start, step] =
                    [moving.start, moving.step].map(|n| self.builder.mul(n, factor));
                AddRecurrence { start, step }
            }
            Shape::Extended { from, is_signed } => {
                let (narrow, bits) = (self.expand(from), width(from).expect("an affine value"));
                let start = self.builder.extend(narrow.start, bits, is_signed);
                let recurrence =
                    AddRecurrence { start, step: self.builder.extend(narrow.step, bits, true) };
                let may_wrap = !self.induction.is_invariant(from);
                self.extensions.extend(may_wrap.then_some(Extension {
                    recurrence,
                    bits,
                    is_signed,
                }));
                recurrence
            }
        };
        self.recurrences.insert(value, recurrence);
        recurrence
    }

    pub fn sum(&mut self, linear: &Linear) -> AddRecurrence {
        let (start, step) = (self.builder.word(linear.constant as u64), self.builder.word(0));
        linear.terms.iter().fold(AddRecurrence { start, step }, |sum, &(value, factor)| {
            let (term, builder) = (self.expand(value), &self.builder);
            let add = |sum, term| builder.add(sum, builder.mul(term, builder.word(factor as u64)));
            AddRecurrence { start: add(sum.start, term.start), step: add(sum.step, term.step) }
        })
    }

    fn invariant(&self, value: Value) -> AddRecurrence {
        let word = self.builder.to_signed_word(value);
        // The loop may never use a value that is poison, but the preheader branches on it.
        let start = if value.as_constant().is_some() { word } else { self.builder.freeze(word) };
        AddRecurrence { start, step: self.builder.word(0) }
    }

    /// Only addressable memory is read, so that a freed pointer is never followed before it is
    /// reported.
    fn load_early(&mut self, load: Inst) -> AddRecurrence {
        if let Some(earlier) = self.induction.early_after.get(&load) {
            self.expand(**earlier);
        }
        let address = self.expand(load.operand(0)).start;
        let (builder, pointer) = (&self.builder, self.builder.to_pointer(address));
        let byte = self.shadow.load_any(builder, pointer);
        let limit = builder.word(MAX_DISTANCE as u64 - builder.module.store_size_of(load.ty()));
        let used = Shadow::distance_used(builder, byte, pointer);
        self.fail_if(builder.compare(used, Predicate::Above, limit));

        self.builder.set_location(load.location());
        let value = self.builder.load(load.ty(), pointer);
        self.builder.set_location(self.location);
        let early = value.as_inst().expect("a load").with_alignment(load.alignment());
        early.mark_unchecked();
        self.loaded.insert(load, value);
        self.invariant(value)
    }
}
