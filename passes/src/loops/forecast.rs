//! Computes, before a loop, where its steady values start and how they move.

use coretrace_abi::shadow::MAX_DISTANCE;
use rustc_hash::FxHashMap;

use super::motion::{Linear, Motions, Shape, width};
use crate::checks::shadow;
use crate::ir::{Block, Builder, Inst, Location, Predicate, Value};
use crate::selection::UNCHECKED_INSTRUCTION;

/// Two words, of which only the bits within the value's own width count.
#[derive(Clone, Copy)]
pub struct Line {
    pub start: Value,
    pub step: Value,
}

impl Line {
    pub fn after(self, builder: &Builder, iterations: Value) -> Value {
        builder.add(self.start, builder.mul(self.step, iterations))
    }
}

/// A line that holds only while it stays within a narrower type.
struct Extension {
    line: Line,
    bits: u32,
    is_signed: bool,
}

pub struct Forecast<'a> {
    motions: &'a Motions,
    /// Where all tests so far have passed.
    pub builder: Builder,
    fallback: Block,
    location: Option<Location>,
    lines: FxHashMap<Value, Line>,
    loaded: FxHashMap<Inst, Value>,
    extensions: Vec<Extension>,
}

impl<'a> Forecast<'a> {
    /// Goes on from the end of `block`. A test that fails branches to `fallback`.
    pub fn new(
        motions: &'a Motions,
        block: Block,
        fallback: Block,
        location: Option<Location>,
    ) -> Self {
        let (builder, (lines, loaded, extensions)) = (Builder::at_end(block), Default::default());
        builder.set_location(location);
        Forecast { motions, builder, fallback, location, lines, loaded, extensions }
    }

    pub fn fail_if(&mut self, condition: Value) {
        let next = self.fallback.function().append_block();
        self.builder.branch(condition, self.fallback, next);
        self.builder = Builder::at_end(next);
        self.builder.set_location(self.location);
    }

    /// Call when every line has been asked for.
    pub fn fail_if_any_wraps(&mut self, last: Value) {
        for Extension { line, bits, is_signed } in std::mem::take(&mut self.extensions) {
            let end = line.after(&self.builder, last);
            let kept = self.builder.extend(end, bits, is_signed);
            self.fail_if(self.builder.compare(end, Predicate::Unequal, kept));
        }
    }

    /// The value of a load in the loop, if some line relies on its being fixed.
    pub fn loaded_for(&self, load: Inst) -> Option<Value> {
        self.loaded.get(self.motions.reloaded.get(&load)?).copied()
    }

    /// `value` is steady.
    pub fn line(&mut self, value: Value) -> Line {
        if let Some(&line) = self.lines.get(&value) {
            return line;
        }
        let line = match self.motions.shape(value).expect("a steady value") {
            Shape::Outside => self.constant_line(value),
            Shape::Reloaded(first) if *first != value => self.line(*first),
            Shape::Reloaded(load) => self.load_early(load),
            Shape::Counter { start, step } => {
                Line { start: self.constant_line(start).start, step: self.sum(&step).start }
            }
            Shape::Linear(linear) => self.sum(&linear),
            Shape::Product(a, b) => {
                let (moving, fixed) = if self.motions.is_fixed(b) { (a, b) } else { (b, a) };
                let (moving, factor) = (self.line(moving), self.line(fixed).start);
                let [start, step] =
                    [moving.start, moving.step].map(|n| self.builder.mul(n, factor));
                Line { start, step }
            }
            Shape::Extended { from, is_signed } => {
                let (narrow, bits) = (self.line(from), width(from).expect("a steady value"));
                let start = self.builder.extend(narrow.start, bits, is_signed);
                let line = Line { start, step: self.builder.extend(narrow.step, bits, true) };
                let may_wrap = !self.motions.is_fixed(from);
                self.extensions.extend(may_wrap.then_some(Extension { line, bits, is_signed }));
                line
            }
        };
        self.lines.insert(value, line);
        line
    }

    pub fn sum(&mut self, linear: &Linear) -> Line {
        let (start, step) = (self.builder.word(linear.constant as u64), self.builder.word(0));
        linear.terms.iter().fold(Line { start, step }, |sum, &(value, factor)| {
            let (term, builder) = (self.line(value), &self.builder);
            let add = |sum, term| builder.add(sum, builder.mul(term, builder.word(factor as u64)));
            Line { start: add(sum.start, term.start), step: add(sum.step, term.step) }
        })
    }

    fn constant_line(&self, value: Value) -> Line {
        let word = self.builder.to_signed_word(value);
        // The loop may never use a value that is poison, but our tests branch on it.
        let start = if value.as_constant().is_some() { word } else { self.builder.freeze(word) };
        Line { start, step: self.builder.word(0) }
    }

    /// Only good memory is read, so that a freed pointer is never followed before it is reported.
    fn load_early(&mut self, load: Inst) -> Line {
        if let Some(earlier) = self.motions.early_after.get(&load) {
            self.line(**earlier);
        }
        let address = self.line(load.operand(0)).start;
        let (builder, pointer) = (&self.builder, self.builder.to_pointer(address));
        let byte = shadow::load_granule(builder, shadow::granule_of_any(builder, pointer));
        let limit = builder.word(MAX_DISTANCE as u64 - builder.module.store_size_of(load.ty()));
        let used = shadow::reach_used(builder, byte, pointer);
        self.fail_if(builder.compare(used, Predicate::Above, limit));

        self.builder.set_location(load.location());
        let value = self.builder.load(load.ty(), pointer);
        self.builder.set_location(self.location);
        let early = value.as_inst().expect("a load").with_alignment(load.alignment());
        early.set_metadata(UNCHECKED_INSTRUCTION, &[]);
        self.loaded.insert(load, value);
        self.constant_line(value)
    }
}
