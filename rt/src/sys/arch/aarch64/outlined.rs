//! The fast paths that very long unoptimized functions call, and do not hold inline.

/// Defines the two hooks of `coretrace_abi::outlined`. If a fast path fails, its hook ends as
/// `$slow(pointer, site, base, caller)`, which must return the pointer.
macro_rules! outlined_checks {
    ($alone:expr, $from_base:expr, $slow:path) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            outlined_checks!(@start $alone),
            "mov x2, x0", "b.hi 6f",
            "ret",
            outlined_checks!(@end $alone),

            outlined_checks!(@start $from_base),
            "b.hi 6f",
            "sub x12, x2, #1", "and x12, x11, x12, lsr #3", outlined_checks!(@outside_gap "x12"),
            "ldrb w9, [x10, x12]", "lsl x12, x12, #3",
            load_address!("x13", coretrace_abi::hook!(interior_limit)),
            "cmp w9, #{header}", "csel x12, x12, x13, hs", "ldr x12, [x12]",
            "sub x13, x0, x2", "cmp x13, x12", "b.hi 6f",
            "ret",
            "6: mov x3, x30", "mov x4, x29", "b {slow}",
            outlined_checks!(@end $from_base),
            ".popsection",
            shadow = const coretrace_abi::target::HOST.shadow_offset,
            header = const coretrace_abi::shadow::Mark::Header as u8,
            slow = sym $slow,
        );
    };
    // Compares `shadow + (pointer & 7)` with the exact limit. Without the bits that no address has, and
    // outside the gap, the shadow is readable. A wild pointer is then reported at the program's own access.
    (@start $symbol:expr) => {
        concat!(
            ".p2align 6\n", weak_function!($symbol), ".cfi_startproc\n",
            load_address!("x11", coretrace_abi::hook!(granule_mask)), "
            ldr x11, [x11]
            mov x10, #{shadow}
            and x9, x11, x0, lsr #3\n",
            outlined_checks!(@outside_gap "x9"), "
            ldrb w9, [x10, x9]
            and w12, w0, #7
            add w9, w9, w12
            cmp w9, w1, lsr #8"
        )
    };
    (@outside_gap $granule:literal) => {
        concat!(
            "lsr x13, x10, #3\nsub x14, ", $granule, ", x13\ncmp x14, x11, lsr #3\n",
            "csel ", $granule, ", x13, ", $granule, ", ls",
        )
    };
    (@end $symbol:expr) => { concat!(".cfi_endproc\n.size ", $symbol, ", . - ", $symbol) };
}
