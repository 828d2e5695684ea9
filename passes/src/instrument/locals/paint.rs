//! Writes the shadow of a frame.
//!
//! It never calls `memset`. That may be checked, and a check takes any pointer into the shadow for wild.

use coretrace_abi::shadow::{GRANULE, MAX_DISTANCE, Mark, encode_distance};
use coretrace_abi::symbols::FILL_SHADOW;

use crate::backend::runtime;
use crate::backend::shadow::Shadow;
use crate::ir::{Builder, Value};

const STEP: u64 = GRANULE as u64;

pub struct Painter<'a> {
    builder: &'a Builder,
    frame: Value,
    shadow: Value,
}

impl<'a> Painter<'a> {
    pub fn new(builder: &'a Builder, shadow: Shadow, frame: Value) -> Self {
        Painter { builder, frame, shadow: shadow.address_of(builder, frame) }
    }

    /// Makes the variable addressable, and gives it its header.
    pub fn variable(&self, offset: u64, size: u64) {
        let header = self.builder.advance(self.frame, self.builder.word(offset - STEP));
        self.builder.store(self.builder.word(size), header);

        let (first, granules) = (offset / STEP, size.div_ceil(STEP));
        let plain = granules.saturating_sub(MAX_DISTANCE as u64 / STEP);
        let ramp =
            (plain..granules).map(|granule| encode_distance((size - granule * STEP) as usize));
        if plain == 0 {
            self.bytes(first - 1, [Mark::Header as u8].into_iter().chain(ramp).collect());
        } else {
            self.bytes(first - 1, vec![Mark::Header as u8]);
            self.fill(first, self.builder.word(0), plain);
            self.bytes(first + plain, ramp.collect());
        }
    }

    pub fn mark(&self, offset: u64, size: u64, mark: Mark) {
        self.fill(offset / STEP, self.builder.word(mark as u64), size.div_ceil(STEP));
    }

    /// Fills the shadow of the whole frame with a word that is known only at run time.
    pub fn repeat(&self, word: Value, extent: u64) {
        /// Beyond this many words, vector stores repay making a vector of the byte.
        const MOST_STORES: u64 = 6;
        let (builder, granules) = (self.builder, extent / STEP);
        if granules > 8 * MOST_STORES || word.as_constant().is_some() {
            return self.fill(0, word, granules);
        }
        for granule in (0..granules).step_by(8) {
            builder.store(word, self.at(granule)).with_alignment(1);
        }
    }

    /// Gives `count` granules the low byte of `word`.
    fn fill(&self, first: u64, word: Value, count: u64) {
        const WIDEST_STORE: u64 = 16;
        const LONGEST_INLINE: u64 = 16 * WIDEST_STORE;
        let builder = self.builder;
        if count > LONGEST_INLINE {
            let arguments = [self.at(first), word, builder.word(count)];
            runtime::query(builder, FILL_SHADOW, builder.module.void_type(), &arguments);
        } else if let Some(bits) = count.min(WIDEST_STORE).checked_ilog2() {
            let (byte, width) = (builder.cast_word(word, builder.module.int_type(8)), 1 << bits);
            let rest = count % width;
            builder.fill_inline(self.at(first), byte, count - rest);
            // The last store overlaps the one before it, rather than being split.
            if rest > 0 {
                let last = rest.next_power_of_two();
                builder.fill_inline(self.at(first + count - last), byte, last);
            }
        }
    }

    /// A variable is followed by a granule of redzone, so an odd count may be rounded up.
    fn bytes(&self, first: u64, mut bytes: Vec<u8>) {
        if bytes.len() % 2 == 1 && bytes.len() > 1 {
            bytes.push(Mark::StackRedzone as u8);
        }
        let width = 1 << bytes.len().min(8).ilog2();
        // The last store overlaps the one before it, rather than being split.
        for start in (0..bytes.len()).step_by(width).map(|start| start.min(bytes.len() - width)) {
            let value = bytes[start..start + width]
                .iter()
                .rev()
                .fold(0, |v, &byte| v << 8 | u64::from(byte));
            let value = self.builder.module.int_type(8 * width as u32).constant(value);
            self.builder.store(value, self.at(first + start as u64)).with_alignment(1);
        }
    }

    fn at(&self, granule: u64) -> Value {
        self.builder.advance(self.shadow, self.builder.word(granule))
    }
}
