//! Single instructions that Rust has no portable name for.

use std::arch::asm;
use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

#[inline(always)]
pub fn stack_pointer() -> usize {
    let address;
    // SAFETY: this only copies a register.
    unsafe { asm!("mov {}, rsp", out(reg) address, options(nomem, nostack, preserves_flags)) };
    address
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) };
}

/// Prefetches a cache line and takes it from other cores. Processors without the instruction ignore it.
#[inline(always)]
pub fn prefetch_to_write(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("prefetchw [{}]", in(reg) address, options(nomem, nostack, preserves_flags)) };
}

/// A clock that rises steadily, at a rate that must be measured.
#[inline(always)]
pub fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the counter.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// Clears the word's lowest bit and returns whether it was set, atomically for this thread's signal
/// handlers but not for other threads.
///
/// # Safety
/// The word is writable, and no other thread uses it meanwhile.
#[inline(always)]
pub unsafe fn take_lowest_bit_unlocked(word: *mut u64) -> bool {
    // SAFETY: the caller promises that the word is writable.
    unsafe {
        asm!("btr qword ptr [{}], 0", "jc {}", in(reg) word, label { return true }, options(nostack))
    };
    false
}

/// Whether the function at `address` plainly does nothing but return, with zero if with a result.
///
/// # Safety
/// Its code can be read.
pub unsafe fn is_empty_function(address: usize) -> bool {
    const END_BRANCH: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    const CLEAR_RESULT: &[u8] = &[0x31, 0xc0];
    const RETURN: &[u8] = &[0xc3];
    let skip = |at: usize, instruction: &[u8]| {
        let mut pairs = (at..).zip(instruction);
        // SAFETY: the comparison ends at the first difference, and so inside an instruction.
        let is_there = pairs.all(|(at, &byte)| unsafe { (at as *const u8).read() } == byte);
        if is_there { at + instruction.len() } else { at }
    };
    let last = skip(skip(address, END_BRANCH), CLEAR_RESULT);
    skip(last, RETURN) != last
}

/// A return address without its signature. This processor signs none.
#[inline(always)]
pub fn unsigned(return_address: usize) -> usize {
    return_address
}

/// A pointer without the bits that loads and stores ignore. This processor ignores none.
#[inline(always)]
pub fn untagged(pointer: usize) -> usize {
    pointer
}

/// Calls preserve no vector register.
#[inline(always)]
pub fn preserved_vector_words() -> [usize; 0] {
    []
}
