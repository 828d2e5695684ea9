//! Runs code with the floating-point state or the vector registers saved, or on another stack.

use std::arch::{asm, naked_asm};
use std::mem::MaybeUninit;

/// Runs `body` with no floating-point trap armed, and keeps it from raising the program's flags.
pub fn keeping_float_state<R>(body: impl FnOnce() -> R) -> R {
    static DEFAULT: u32 = 0x1f80;
    let mut saved = 0u32;
    // SAFETY: the first sets the state that Rust assumes, and the second gives the program its own back.
    unsafe {
        asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut saved, in(reg) &DEFAULT, options(nostack));
        let result = body();
        asm!("ldmxcsr [{}]", in(reg) &saved, options(nostack));
        result
    }
}

/// Runs `body`, which may call the C library, and then restores the AVX and AVX-512 registers.
#[inline(never)]
pub fn keeping_vector_state(body: impl FnOnce()) {
    const X87_SSE_AVX_AVX512: u32 = 0xe7;
    /// The standard `xsave` layout: a header at 512 that must start as zeroes, and 2688 bytes in all.
    #[repr(C, align(64))]
    struct Area(MaybeUninit<[u8; 512]>, [u64; 8], MaybeUninit<[u8; 2112]>);

    if !is_x86_feature_detected!("avx") {
        return body();
    }
    let mut area = Area(MaybeUninit::uninit(), [0; 8], MaybeUninit::uninit());
    // SAFETY: AVX implies `xsave`, and the area fits the components that the mask names.
    unsafe {
        asm!("xsave64 [{}]", in(reg) &raw mut area, in("eax") X87_SSE_AVX_AVX512, in("edx") 0)
    };
    body();
    // SAFETY: the area was filled above, and the registers that change are declared.
    unsafe {
        asm!(
            "xrstor64 [{}]",
            in(reg) &raw const area, in("eax") X87_SSE_AVX_AVX512, in("edx") 0,
            clobber_abi("C"),
        );
    }
}

/// Runs `body` with `stack` as its stack.
pub fn run_on_stack(stack: &mut [MaybeUninit<u8>], mut body: &mut dyn FnMut()) {
    extern "C" fn run(body: &mut &mut dyn FnMut()) {
        body();
    }

    #[unsafe(naked)]
    unsafe extern "C" fn switch(body: &mut &mut dyn FnMut(), top: *mut MaybeUninit<u8>) {
        naked_asm!(
            // Marked as a signal's frame, which is how unwinders know that the stack may change.
            ".cfi_startproc", ".cfi_signal_frame",
            "push rbp", ".cfi_def_cfa_offset 16", ".cfi_offset rbp, -16",
            "mov rbp, rsp", ".cfi_def_cfa_register rbp",
            "mov rsp, rsi", "and rsp, -16",
            "call {}",
            "leave", ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            sym run,
        );
    }

    // SAFETY: the stack is borrowed exclusively, and `run` aborts rather than unwind out of it.
    unsafe { switch(&mut body, stack.as_mut_ptr_range().end) };
}
