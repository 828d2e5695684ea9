//! Decodes the few AArch64 instructions that matter to the stack.
//!
//! Clang's figure for a frame includes the outgoing arguments here, so only alignment is added.

use super::effect::Effect;
use super::elf::{Function, ObjectFile, Target};
use crate::facts::Transfer;

/// An instruction matches if it has the bits of `value` wherever `mask` is set.
struct Pattern {
    mask: u32,
    value: u32,
}

const B: Pattern = Pattern { mask: 0xFC00_0000, value: 0x1400_0000 };
const BL: Pattern = Pattern { mask: 0xFC00_0000, value: 0x9400_0000 };
/// `br` and `blr`, with or without pointer authentication.
const BRANCH_TO_REGISTER: Pattern = Pattern { mask: 0xFEC0_0000, value: 0xD600_0000 };
/// `and sp, xN, #mask`, where the mask is one run of ones in 64 bits.
const AND_INTO_SP: Pattern = Pattern { mask: 0xFFC0_001F, value: 0x9240_001F };

pub fn effects<'a>(object: &ObjectFile<'a>, function: Function<'a>) -> Vec<Effect<'a>> {
    let mut effects = Vec::new();
    // Instructions are little-endian even where data is not.
    for (offset, &bytes) in (0..).step_by(4).zip(function.code.as_chunks().0) {
        let (address, word) = (function.start.plus(offset), u32::from_le_bytes(bytes));
        let is = |pattern: Pattern| word & pattern.mask == pattern.value;
        if is(B) || is(BL) {
            let target = match object.relocations.get(&address) {
                Some(relocation) => relocation.target,
                None => Target::Local(address.plus(displacement(word))),
            };
            let transfer = if is(BL) { Transfer::Call } else { Transfer::TailCall };
            effects.extend(object.transfer(function, target, transfer));
        } else if is(BRANCH_TO_REGISTER) {
            // A jump through a table looks like a tail call through a pointer, so it counts as one.
            effects.push(Effect::Indirect);
        } else if is(AND_INTO_SP) {
            effects.push(Effect::Align(logical_immediate(word).wrapping_neg()));
        }
    }
    effects
}

/// The low 26 bits of a branch are a signed count of instructions.
fn displacement(word: u32) -> i64 {
    i64::from((word << 6) as i32 >> 6) * 4
}

/// The immediate is `imms + 1` ones, rotated right by `immr`.
fn logical_immediate(word: u32) -> u64 {
    let (immr, imms) = (word >> 16 & 0x3F, word >> 10 & 0x3F);
    (u64::MAX >> (63 - imms)).rotate_right(immr)
}
