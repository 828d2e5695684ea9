//! Runs code with the floating-point state saved, or on another stack.

use std::arch::{asm, naked_asm};
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicBool;

/// Only the system can tell. It says so before any checked code runs.
pub static HAS_SCALABLE_VECTORS: AtomicBool = AtomicBool::new(false);

/// Runs `body` with no floating-point trap armed, and keeps it from raising the program's flags.
pub fn keeping_float_state<R>(body: impl FnOnce() -> R) -> R {
    let (control, status): (u64, u64);
    // SAFETY: the first sets the state that Rust assumes, and the second gives the program its own back.
    unsafe {
        asm!("mrs {}, fpcr", "mrs {}, fpsr", "msr fpcr, xzr", out(reg) control, out(reg) status, options(nostack));
        let result = body();
        asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) control, in(reg) status, options(nostack));
        result
    }
}

/// Runs `body`, which may call the C library. The slow paths have already saved every vector register.
#[inline(never)]
pub fn keeping_vector_state(body: impl FnOnce()) {
    body();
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
            enter!(),
            "and sp, x1, #-16",
            "bl {}",
            leave!(),
            "ret",
            ".cfi_endproc",
            sym run,
        );
    }

    // SAFETY: the stack is borrowed exclusively, and `run` aborts rather than unwind out of it.
    unsafe { switch(&mut body, stack.as_mut_ptr_range().end) };
}
