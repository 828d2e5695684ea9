//! Recognizes a stack that was recorded lately by a hash of its chain of frame pointers, which takes
//! a few instructions a frame and stores nothing.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::depot::{TraceId, mix};
use super::stack_reader::{FRAME_RECORD, KnownStack};
use crate::cpu::{Caller, stack_pointer};

const INDEX_BITS: u32 = 12;

/// The words of two racing writers, or of a writer that a signal interrupted, fit no fingerprint.
#[repr(align(16))]
struct Entry {
    id: AtomicUsize,
    fingerprint_xor_id: AtomicUsize,
}

static ENTRIES: [Entry; 1 << INDEX_BITS] =
    [const { Entry { id: AtomicUsize::new(0), fingerprint_xor_id: AtomicUsize::new(0) } };
        1 << INDEX_BITS];

/// Any odd number with bits all over will do. Seeds then differ where addresses cannot make up for it.
const SEED_STEP: usize = 0xd1b5_4a32_d192_ed03;

static SEED: AtomicUsize = AtomicUsize::new(SEED_STEP);

/// Call when the same stack would now give another trace.
pub fn forget_all() {
    SEED.fetch_add(SEED_STEP, Release);
}

#[derive(Clone, Copy)]
pub struct Fingerprint(usize);

impl Fingerprint {
    /// Covers every frame that a walk to this depth would record, and perhaps some nonsense after
    /// them. There is none on a stack other than the thread's own.
    #[inline(always)]
    pub fn of(stack: &KnownStack, caller: Caller, depth: usize) -> Option<Fingerprint> {
        let floor = stack_pointer();
        let reach = stack.bytes_above(floor)?.checked_sub(FRAME_RECORD - 1)?;
        let mut hash = mix(SEED.load(Acquire), caller.return_address);
        let mut record = caller.frame_pointer;
        for _ in 1..depth {
            if record.wrapping_sub(floor) > reach {
                break;
            }
            // SAFETY: the words lie between the stack pointer and the top of its stack.
            let [outer, return_address] = unsafe { (record as *const [usize; 2]).read_unaligned() };
            (record, hash) = (outer, mix(hash, return_address));
        }
        Some(Fingerprint(hash))
    }

    #[inline(always)]
    fn entry(self) -> &'static Entry {
        &ENTRIES[self.0 >> (usize::BITS - INDEX_BITS)]
    }

    #[inline(always)]
    pub fn trace(self) -> Option<TraceId> {
        // Acquire pairs with the release below, and so publishes the trace's frames.
        let id = self.entry().id.load(Acquire);
        (self.entry().fingerprint_xor_id.load(Relaxed) ^ id == self.0).then_some(TraceId(id as u32))
    }

    pub fn remember(self, TraceId(id): TraceId) {
        self.entry().id.store(id as usize, Release);
        self.entry().fingerprint_xor_id.store(self.0 ^ id as usize, Relaxed);
    }
}
