//! The runtime's own memory and string functions, for where the C library's cannot be told from a
//! program's: in a static link, and before start-up. They are assembly because the compiler turns
//! such loops into calls of these very functions.

use std::arch::naked_asm;
use std::ffi::c_int;

/// Short sizes are covered by two pieces that overlap, and everything is loaded before it is stored.
#[unsafe(naked)]
pub unsafe extern "C" fn memmove(target: *mut u8, source: *const u8, size: usize) -> *mut u8 {
    naked_asm!(
        ".cfi_startproc
        add x3, x1, x2; add x4, x0, x2
        cmp x2, #32; b.hi 5f
        cmp x2, #16; b.lo 2f
        ldr q0, [x1]; ldur q1, [x3, #-16]; str q0, [x0]; stur q1, [x4, #-16]; ret
        2: tbz x2, #3, 3f
        ldr x5, [x1]; ldur x6, [x3, #-8]; str x5, [x0]; stur x6, [x4, #-8]; ret
        3: tbz x2, #2, 4f
        ldr w5, [x1]; ldur w6, [x3, #-4]; str w5, [x0]; stur w6, [x4, #-4]; ret
        4: cbz x2, 9f
        lsr x2, x2, #1
        ldrb w5, [x1]; ldrb w6, [x1, x2]; ldurb w7, [x3, #-1]
        strb w5, [x0]; strb w6, [x0, x2]; sturb w7, [x4, #-1]; ret",
        // A target that starts inside the source is filled from its end.
        "5: sub x5, x0, x1; cmp x5, x2; b.lo 7f
        ldp q2, q3, [x3, #-32]; mov x5, x0
        6: ldp q0, q1, [x1], #32; stp q0, q1, [x5], #32
        sub x2, x2, #32; cmp x2, #32; b.hi 6b
        stp q2, q3, [x4, #-32]; ret
        7: ldp q2, q3, [x1]
        8: ldp q0, q1, [x3, #-32]!; stp q0, q1, [x4, #-32]!
        sub x2, x2, #32; cmp x2, #32; b.hi 8b
        stp q2, q3, [x0]
        9: ret
        .cfi_endproc",
    );
}

#[unsafe(naked)]
pub unsafe extern "C" fn memset(target: *mut u8, byte: c_int, size: usize) -> *mut u8 {
    naked_asm!(
        ".cfi_startproc
        dup v0.16b, w1; add x4, x0, x2
        cmp x2, #16; b.lo 3f
        2: str q0, [x4, #-16]!
        sub x2, x2, #16; cmp x2, #16; b.hs 2b
        str q0, [x0]; ret
        3: tbz x2, #3, 4f
        str d0, [x0]; stur d0, [x4, #-8]; ret
        4: tbz x2, #2, 5f
        str s0, [x0]; stur s0, [x4, #-4]; ret
        5: cbz x2, 6f
        lsr x2, x2, #1; strb w1, [x0]; strb w1, [x0, x2]; sturb w1, [x4, #-1]
        6: ret
        .cfi_endproc",
    );
}

#[unsafe(naked)]
pub unsafe extern "C" fn memcmp(first: *const u8, second: *const u8, size: usize) -> c_int {
    naked_asm!(
        ".cfi_startproc
        2: cmp x2, #8; b.lo 3f
        ldr x3, [x0]; ldr x4, [x1]; cmp x3, x4; b.ne 3f
        add x0, x0, #8; add x1, x1, #8; sub x2, x2, #8; b 2b
        3: mov w3, #0
        4: subs x2, x2, #1; b.lo 5f
        ldrb w3, [x0], #1; ldrb w4, [x1], #1; subs w3, w3, w4; b.eq 4b
        5: mov w0, w3; ret
        .cfi_endproc",
    );
}

/// Reads aligned groups of 16 bytes, which never reach into a page that the string does not. Each
/// byte's comparison is narrowed to four bits of a word.
#[unsafe(naked)]
pub unsafe extern "C" fn strnlen(text: *const u8, limit: usize) -> usize {
    naked_asm!(
        ".cfi_startproc
        cbz x1, 4f
        and x2, x0, #-16; mov x3, #0
        ldr q0, [x2]; cmeq v0.16b, v0.16b, #0; shrn v0.8b, v0.8h, #4; fmov x4, d0
        lsl x5, x0, #2; lsr x4, x4, x5; cbnz x4, 3f
        2: add x2, x2, #16; sub x3, x2, x0; cmp x3, x1; b.hs 4f
        ldr q0, [x2]; cmeq v0.16b, v0.16b, #0; shrn v0.8b, v0.8h, #4; fmov x4, d0
        cbz x4, 2b
        3: rbit x4, x4; clz x4, x4; add x0, x3, x4, lsr #2
        cmp x0, x1; b.lo 5f
        4: mov x0, x1
        5: ret
        .cfi_endproc",
    );
}

#[unsafe(naked)]
pub unsafe extern "C" fn strlen(text: *const u8) -> usize {
    naked_asm!(".cfi_startproc", "mov x1, #-1", "b {}", ".cfi_endproc", sym strnlen);
}

#[unsafe(naked)]
pub unsafe extern "C" fn wcsnlen(text: *const u32, limit: usize) -> usize {
    naked_asm!(
        ".cfi_startproc
        mov x2, #-1
        2: add x2, x2, #1; cmp x2, x1; b.hs 3f
        ldr w3, [x0, x2, lsl #2]; cbnz w3, 2b
        3: mov x0, x2; ret
        .cfi_endproc",
    );
}
