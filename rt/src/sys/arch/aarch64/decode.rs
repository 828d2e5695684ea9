//! Reads the instruction at which a thread was stopped.

use coretrace_abi::target::HOST;

use crate::sys::cpu::Peek;

pub const LENGTH: usize = 4;
/// `svc #0`.
pub const SYSTEM_CALL: u32 = 0xd400_0001;

pub fn instruction<Memory: Peek>(address: usize) -> Option<u32> {
    Memory::bytes(address).map(u32::from_le_bytes)
}

/// Whether the instruction at `pc` is a fast path's load of the shadow, which faults in place of a
/// wild access. Optimized code adds the shadow's offset in the load, and other code just before it.
pub fn reads_shadow<Memory: Peek>(pc: usize, registers: &[u64; 31]) -> bool {
    let is_offset = |code: u32, at: u32| {
        registers.get((code >> at & 31) as usize) == Some(&(HOST.shadow_offset as u64))
    };
    let adds_offset = |code| is_offset(code, 5) || is_offset(code, 16);
    match instruction::<Memory>(pc) {
        // `ldrb wT, [xN, xM]`
        Some(load) if load & 0xffe0_ec00 == 0x3860_6800 => adds_offset(load),
        // `add xD, xN, xM`, and then `ldrb wT, [xD]`
        Some(load) if load & 0xffff_fc00 == 0x3940_0000 => instruction::<Memory>(pc - LENGTH)
            .is_some_and(|add| {
                add & 0xffe0_fc00 == 0x8b00_0000 && add & 31 == load >> 5 & 31 && adds_offset(add)
            }),
        _ => false,
    }
}

/// Whether an instruction that touches memory writes it. A copy does both, and has no answer.
pub fn writes(code: u32) -> Option<bool> {
    let has = |bit: u32| code >> bit & 1 != 0;
    Some(match code {
        // `dc zva`, with which `memset` clears whole lines.
        _ if code & !31 == 0xd50b_7420 => true,
        // The scalable vectors' stores have the highest group of their encodings.
        _ if code >> 25 & 15 == 0b0010 => code >> 29 == 0b111,
        // The instructions for `memcpy` and `memset`.
        _ if code & 0x3b20_0c00 == 0x1900_0400 => return (has(22) && has(23)).then_some(true),
        // Atomic updates, but for `ldapr`, and `cas` with its kin.
        _ if code & 0x3f20_0c00 == 0x3820_0000 => code >> 12 & 15 != 0b1100,
        _ if code & 0x3f20_7c00 == 0x0820_7c00 => true,
        // A single general register, whose loads may extend a sign.
        _ if has(28) && has(27) && !has(26) => !has(22) && !has(23),
        _ => !has(22),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    macro_rules! assembled {
        ($text:literal) => {{
            let code: u32;
            // SAFETY: the instruction is only read.
            unsafe {
                std::arch::asm!(
                    ".arch_extension lse", ".arch_extension sve", "ldr {:w}, 2f", "b 3f",
                    concat!("2: ", $text), "3:",
                    out(reg) code,
                )
            };
            code
        }};
    }

    #[test]
    fn stores_are_told_from_loads() {
        let stores = [
            assembled!("strb w0, [x1]"),
            assembled!("stur q0, [x1, #-1]"),
            assembled!("stp x0, x2, [x1]"),
            assembled!("stlr x0, [x1]"),
            assembled!("ldaddal x0, x2, [x1]"),
            assembled!("casal x0, x2, [x1]"),
            assembled!("st1 {{v0.16b}}, [x1]"),
            assembled!("st1b z0.b, p0, [x1]"),
            assembled!("dc zva, x1"),
        ];
        let loads = [
            assembled!("ldrsb x0, [x1]"),
            assembled!("ldr q0, [x1]"),
            assembled!("ldp q0, q1, [x1]"),
            assembled!("ldar x0, [x1]"),
            assembled!("ld2 {{v0.16b, v1.16b}}, [x1]"),
            assembled!("ld1b z0.b, p0/z, [x1]"),
        ];
        assert_eq!((stores.map(writes), loads.map(writes)), ([Some(true); 9], [Some(false); 6]));
    }
}
