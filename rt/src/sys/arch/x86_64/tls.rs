//! The runtime's one block of initial-exec thread-local storage.
//!
//! `thread_local!` in a shared library calls `__tls_get_addr`, which can call `malloc`.

use std::arch::asm;

use coretrace_abi::hook;

/// The address of the calling thread's block. The compiler computes it once for all uses in a function.
#[inline(always)]
pub fn tls_block() -> *const u8 {
    let block;
    // SAFETY: `fs:0` holds the thread pointer, and neither word that is read ever changes.
    unsafe {
        asm!(
            "mov {0}, fs:[0]",
            concat!("add {0}, [rip + ", hook!(user_allocation), "@GOTTPOFF]"),
            out(reg) block,
            options(pure, nomem, nostack),
        );
    }
    block
}

/// The address from which the calling thread's static thread-locals are found.
#[inline]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: `fs:0` holds the thread pointer, which never changes.
    unsafe {
        asm!("mov {}, fs:[0]", out(reg) pointer, options(pure, nomem, nostack, preserves_flags))
    };
    pointer
}
