//! The runtime's one block of initial-exec thread-local storage.
//!
//! `thread_local!` in a shared library asks the loader for the address, which can call `malloc`.

use std::arch::asm;

use coretrace_abi::hook;

/// The address of the calling thread's block. The compiler computes it once for all uses in a function.
#[inline(always)]
pub fn tls_block() -> *const u8 {
    let distance: usize;
    // SAFETY: this only reads an entry of the global offset table, which never changes.
    unsafe {
        asm!(
            concat!("adrp {0}, :gottprel:", hook!(user_allocation)),
            concat!("ldr {0}, [{0}, :gottprel_lo12:", hook!(user_allocation), "]"),
            out(reg) distance,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    (thread_pointer() + distance) as _
}

/// The address from which the calling thread's static thread-locals are found.
#[inline]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: this only copies a register, which never changes.
    unsafe {
        asm!("mrs {}, tpidr_el0", out(reg) pointer, options(pure, nomem, nostack, preserves_flags))
    };
    pointer
}
