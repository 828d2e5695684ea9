//! Recognizes, in the code at a faulting instruction, the fast paths that the plugin emits.

use coretrace_abi::target::HOST;
use coretrace_abi::virtual_calls::{JUMP_BEFORE_READ, LANDING};

use crate::sys::cpu::Peek;

/// Whether the instruction at `pc` is a fast path's load of the shadow, which faults in place of a
/// wild access.
pub fn reads_shadow<Memory: Peek>(pc: usize) -> bool {
    Memory::bytes::<12>(pc)
        .is_some_and(|code| displacement(&code) == Some(HOST.shadow_offset as u32))
}

/// The cold block of a virtual call's fast path, if the instruction at `pc` is its read of the vptr.
/// The conditional jump just before that read leads there.
pub fn cold_block_of_vptr_read<Memory: Peek>(pc: usize) -> Option<usize> {
    const JUMP_LENGTH: usize = 6;
    let [first, second, distance @ ..] =
        Memory::bytes::<JUMP_LENGTH>(pc.checked_sub(JUMP_LENGTH)?)?;
    let target = pc.checked_add_signed(i32::from_le_bytes(distance) as isize)?;
    ([first, second] == JUMP_BEFORE_READ && Memory::bytes(target)? == LANDING).then_some(target)
}

/// The 32-bit displacement from a register in the instruction that starts `code`, if it has one.
fn displacement(code: &[u8]) -> Option<u32> {
    let is_prefix = |byte: &&u8| matches!(**byte, 0x40..=0x4f | 0x66 | 0xf2 | 0xf3);
    let code = &code[code.iter().take_while(is_prefix).count()..];
    let opcode_length = match *code.first()? {
        0x0f => 2,
        0xc5 => 3,
        0xc4 => 4,
        _ => 1,
    };
    let (&mod_rm, rest) = code.get(opcode_length..)?.split_first()?;
    let (has_displacement, has_index_byte) = (mod_rm >> 6 == 0b10, mod_rm & 0b111 == 0b100);
    let bytes = rest.get(usize::from(has_index_byte)..)?.first_chunk()?;
    has_displacement.then_some(u32::from_le_bytes(*bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_displacement_is_not_taken_from_the_next_instruction() {
        let offset = (HOST.shadow_offset as u32).to_le_bytes();
        let of = |start: &[u8]| displacement(&[start, &offset].concat());
        // `movzbl OFFSET(%r12), %eax`, and `cmpb` with `OFFSET(%rdx)`.
        assert_eq!(
            [of(&[0x41, 0x0f, 0xb6, 0x84, 0x24]), of(&[0x80, 0xba])],
            [Some(HOST.shadow_offset as u32); 2]
        );
        // `mov (%rcx), %eax`, followed by a store to the shadow.
        assert_eq!(of(&[0x8b, 0x01, 0x48, 0x89, 0x93]), None);
    }
}
