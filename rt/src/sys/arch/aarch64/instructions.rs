//! Single instructions that Rust has no portable name for.

use std::arch::asm;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[inline(always)]
pub fn stack_pointer() -> usize {
    let address;
    // SAFETY: this only copies a register.
    unsafe { asm!("mov {}, sp", out(reg) address, options(nomem, nostack, preserves_flags)) };
    address
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe {
        asm!("prfm pldl1keep, [{}]", in(reg) address, options(nomem, nostack, preserves_flags))
    };
}

/// Prefetches a cache line and takes it from other cores.
#[inline(always)]
pub fn prefetch_to_write(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe {
        asm!("prfm pstl1keep, [{}]", in(reg) address, options(nomem, nostack, preserves_flags))
    };
}

/// A clock that rises steadily, at a rate that must be measured.
#[inline(always)]
pub fn ticks() -> u64 {
    let count;
    // SAFETY: programs may read the virtual counter.
    unsafe { asm!("mrs {}, cntvct_el0", out(reg) count, options(nomem, nostack, preserves_flags)) };
    count
}

/// Clears the word's lowest bit and returns whether it was set, atomically for this thread's signal
/// handlers. No single instruction does less than make it atomic for other threads too.
///
/// # Safety
/// The word is writable, and no other thread uses it meanwhile.
#[inline(always)]
pub unsafe fn take_lowest_bit_unlocked(word: *mut u64) -> bool {
    // SAFETY: the caller promises that the word is writable.
    unsafe { AtomicU64::from_ptr(word) }.fetch_and(!1, Relaxed) & 1 != 0
}

/// Whether the function at `address` plainly does nothing but return, with zero if with a result.
///
/// # Safety
/// Its code can be read.
pub unsafe fn is_empty_function(address: usize) -> bool {
    const LANDING_PAD: u32 = 0xd503_245f;
    const CLEAR_RESULT: [u32; 2] = [0x5280_0000, 0x2a1f_03e0];
    const RETURN: u32 = 0xd65f_03c0;
    // SAFETY: another instruction follows each one that is skipped.
    let mut code = (0..).map(|index| unsafe { (address as *const u32).add(index).read() });
    code.find(|it| *it != LANDING_PAD && !CLEAR_RESULT.contains(it)) == Some(RETURN)
}

/// The words in the vector registers that calls preserve, where compilers also park pointers.
#[inline(always)]
pub fn preserved_vector_words() -> [usize; 8] {
    let mut words = [0; 8];
    // SAFETY: this only fills the array.
    unsafe {
        asm!(
            "stp d8, d9, [{0}]", "stp d10, d11, [{0}, #16]",
            "stp d12, d13, [{0}, #32]", "stp d14, d15, [{0}, #48]",
            in(reg) &raw mut words,
            options(nostack, preserves_flags),
        );
    }
    words
}

/// A return address without its signature.
#[inline(always)]
pub fn unsigned(mut return_address: usize) -> usize {
    // SAFETY: this is `xpaclri`, which a processor that signs nothing ignores.
    unsafe {
        asm!("hint #7", inout("x30") return_address, options(pure, nomem, nostack, preserves_flags))
    };
    return_address
}

/// A pointer without its top byte, which loads and stores ignore.
#[inline(always)]
pub fn untagged(pointer: usize) -> usize {
    pointer & usize::MAX >> 8
}
