//! Linux and glibc on AArch64.

mod context;
mod system_call;
mod traced;

use std::sync::atomic::Ordering::Relaxed;

pub use context::*;
pub use system_call::*;
pub use traced::Traced;

use crate::sys::cpu::HAS_SCALABLE_VECTORS;

/// How a seccomp filter names this processor's system calls: `AUDIT_ARCH_AARCH64`.
pub const AUDIT_ARCH: u32 = 0xc000_00b7;

/// The size of a page in the second level of the page tables, if the first level's have 4 KB.
pub const HUGE_PAGE: usize = 2 << 20;

/// Tells the processor's layer what only the kernel knows.
pub fn note_features() {
    const SCALABLE_VECTORS: u64 = 1 << 22;
    // SAFETY: the call only answers.
    let features = unsafe { libc::getauxval(libc::AT_HWCAP) };
    HAS_SCALABLE_VECTORS.store(features & SCALABLE_VECTORS != 0, Relaxed);
}

/// Where `makecontext` has made its function return to.
pub fn first_return_address(context: &libc::ucontext_t, _: &[usize]) -> Option<usize> {
    Some(context.uc_mcontext.regs[30] as usize)
}

/// The function that an indirect function's resolver chooses.
///
/// # Safety
/// The address is that of a resolver.
pub unsafe fn resolve(resolver: usize) -> usize {
    const HAS_SECOND_ARGUMENT: u64 = 1 << 62;
    // SAFETY: the caller's promise. The second argument starts with its own size.
    unsafe {
        let features = [24, libc::getauxval(libc::AT_HWCAP), libc::getauxval(libc::AT_HWCAP2)];
        let resolver: extern "C" fn(u64, &[u64; 3]) -> usize = std::mem::transmute(resolver);
        resolver(features[1] | HAS_SECOND_ARGUMENT, &features)
    }
}

/// Offsets in glibc's `struct pthread`.
pub mod control_block_layout {
    /// Whether the thread pointer leads to its end and the thread-locals follow. If not, the thread
    /// pointer leads to its start, and they precede it.
    pub const IS_BELOW_THREAD_LOCALS: bool = true;
    /// The first word points to the second, where the first values of the thread's keys are.
    pub const SELF_REFERENCE: [usize; 2] = [0x310, 0x110];
    /// The pointer to the thread's table of thread-locals is not in it, but just after it.
    pub const HEADER_END: usize = 0;
    pub const CANCEL_HANDLING: usize = 0x108;
}

/// The kinds of dynamic relocation.
pub mod relocation {
    /// A symbol's address in a variable.
    pub const IN_DATA: u32 = 257;
    /// The executable's copy of a library's variable.
    pub const COPY: u32 = 1024;
    /// All that store a symbol's address: in a variable, in the GOT, and for the PLT.
    pub const ADDRESSES: [u32; 3] = [IN_DATA, 1025, 1026];
}
