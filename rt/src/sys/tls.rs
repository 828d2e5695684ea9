//! Thread-local state, in fixed slots of one block.
//!
//! The block is static TLS, so reaching it takes no call, but a library that is loaded late gets
//! little of that. A module declares a [`ThreadLocal`] for its own slot, and alone knows the type.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use coretrace_abi::variable::frame::CLASS_COUNT;

use super::cpu;

const WORD: usize = size_of::<usize>();

macro_rules! slots {
    ($($(#[$doc:meta])* $name:ident: $size:expr,)*) => {
        /// The parts of the block, in the order of their addresses.
        #[derive(Clone, Copy)]
        pub enum Slot { $($(#[$doc])* $name,)* }

        const SIZES: &[usize] = &[$($size,)*];
    };
}

// Each row has the size in bytes, which `ThreadLocal::new` checks. Those that `malloc` reads come
// early, so that they share a cache line.
slots! {
    /// This one is first, since checked code writes it through the block's symbol.
    UserAllocation: 1,
    HeldLocks: 2,
    DefersSignals: 1,
    LeakCheckDisabled: 4,
    LibraryCaller: 2 * WORD,
    HeapCache: 2 * WORD,
    KnownStack: 3 * WORD,
    FakeStackRings: (CLASS_COUNT * (WORD + 4) + 2 + 4).next_multiple_of(WORD),
    Fiber: 4 * WORD,
    StackPoisonOwners: 21 * WORD,
    Tracer: 2 * WORD,
    SignalStack: WORD,
    IsSymbolizing: 1,
    IsExiting: 1,
}

const fn offset_of(slot: usize) -> usize {
    if slot == 0 { 0 } else { offset_of(slot - 1) + SIZES[slot - 1] }
}

pub const BLOCK_SIZE: usize = offset_of(SIZES.len());

define_tls_block!(BLOCK_SIZE);

/// The calling thread's value in one slot. Declare it as a `const`, so that its offset is one.
pub struct ThreadLocal<T> {
    offset: usize,
    value: PhantomData<T>,
}

impl<T> ThreadLocal<T> {
    /// # Safety
    /// Nothing else is declared for this slot, and all zeroes are a valid `T`. `T` is not `Sync`, so
    /// that no reference to it can leave its thread.
    pub const unsafe fn new(slot: Slot) -> Self {
        let offset = offset_of(slot as usize);
        assert!(size_of::<T>() == SIZES[slot as usize] && offset.is_multiple_of(align_of::<T>()));
        ThreadLocal { offset, value: PhantomData }
    }

    /// The value of the thread that has this block.
    ///
    /// # Safety
    /// That thread is the caller's, or stays stopped while the reference is in use.
    #[inline(always)]
    pub unsafe fn of(&self, thread: Block) -> &T {
        // SAFETY: the slot lies in the block and holds a `T`, as `new` was promised.
        unsafe { &*thread.0.add(self.offset).cast() }
    }
}

impl<T> Deref for ThreadLocal<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the block is the calling thread's.
        unsafe { self.of(Block::own()) }
    }
}

/// Where one thread has its slots.
#[derive(Clone, Copy)]
pub struct Block(*const u8);

impl Block {
    #[inline(always)]
    pub fn own() -> Block {
        #[cfg(test)]
        if let Some(block) = crate::testing::watched::own_tls_block() {
            return Block(block);
        }
        Block(cpu::tls_block())
    }

    /// The block of another thread. Static thread-locals are equally far from each thread pointer.
    pub(super) fn at_thread_pointer(pointer: usize) -> Block {
        Block(cpu::tls_block().wrapping_sub(cpu::thread_pointer()).wrapping_add(pointer))
    }

    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.0 as usize + BLOCK_SIZE
    }
}
