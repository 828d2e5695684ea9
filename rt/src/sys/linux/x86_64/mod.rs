//! Linux and glibc on x86-64.

mod context;
mod system_call;
mod traced;

pub use context::*;
pub use system_call::*;
pub use traced::Traced;

/// How a seccomp filter names this processor's system calls: `AUDIT_ARCH_X86_64`.
pub const AUDIT_ARCH: u32 = 0xc000_003e;

/// The size of a page in the second level of the page tables.
pub const HUGE_PAGE: usize = 2 << 20;

/// Tells the processor's layer what only the kernel knows. Here it can find out all by itself.
pub fn note_features() {}

/// Where `makecontext`, given a stack of zeroes, has made its function return to.
pub fn first_return_address(_: &libc::ucontext_t, stack: &[usize]) -> Option<usize> {
    stack.iter().copied().find(|&word| word != 0)
}

/// The function that an indirect function's resolver chooses.
///
/// # Safety
/// The address is that of a resolver.
pub unsafe fn resolve(resolver: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(resolver)() }
}

/// Offsets in glibc's `struct pthread`.
pub mod control_block_layout {
    /// Whether the thread pointer leads to its end and the thread-locals follow. If not, the thread
    /// pointer leads to its start, and they precede it.
    pub const IS_BELOW_THREAD_LOCALS: bool = false;
    /// The first word points to the second.
    pub const SELF_REFERENCE: [usize; 2] = [0, 0];
    /// Up to here it holds only pointers to itself and to the thread's table of thread-locals.
    pub const HEADER_END: usize = 24;
    pub const CANCEL_HANDLING: usize = 0x308;
}

/// The kinds of dynamic relocation.
pub mod relocation {
    /// A symbol's address in a variable.
    pub const IN_DATA: u32 = 1;
    /// The executable's copy of a library's variable.
    pub const COPY: u32 = 5;
    /// All that store a symbol's address: in a variable, in the GOT, and for the PLT.
    pub const ADDRESSES: [u32; 3] = [IN_DATA, 6, 7];
}
