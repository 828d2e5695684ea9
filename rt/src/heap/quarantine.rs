//! Keeps released blocks out of use for a while, first in, first out.
//!
//! The budget counts all the memory that a waiting block keeps: its slot, shadow, record and place
//! in the queue. For the smallest blocks that is twice their slot.

use std::collections::VecDeque;

use coretrace_abi::shadow::GRANULE;

use super::class::Class;
use super::large;
use super::slot::RECORD_SIZE;
use crate::lock::{Lock, RawLock};

const BATCH_LENGTH: usize = 512;

/// A thread keeps at most this share of the budget to itself.
const BATCHES_PER_BUDGET: usize = 64;

#[derive(Clone, Copy)]
pub enum Held {
    Slot { class: Class, index: u32 },
    Mapping(large::Released),
}

const _: () = assert!(size_of::<Held>() == 8);

pub struct Batch {
    blocks: Vec<Held>,
    block_bytes: usize,
}

impl Batch {
    pub const fn new() -> Batch {
        Batch { blocks: Vec::new(), block_bytes: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, held: Held) {
        self.block_bytes += match held {
            Held::Slot { class, .. } => class.slot_size() * (GRANULE + 1) / GRANULE + RECORD_SIZE,
            Held::Mapping(mapping) => large::cost(mapping),
        };
        self.blocks.push(held);
    }

    #[inline(always)]
    pub fn is_full(&self, budget: usize) -> bool {
        self.blocks.len() >= BATCH_LENGTH || self.block_bytes > budget / BATCHES_PER_BUDGET
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Held> {
        self.block_bytes = 0;
        // Last first, so that slots are reused in the order in which they were released.
        self.blocks.drain(..).rev()
    }

    fn bytes(&self) -> usize {
        self.block_bytes + self.blocks.capacity() * size_of::<Held>() + size_of::<Batch>()
    }
}

struct Queue {
    batches: VecDeque<Batch>,
    bytes: usize,
}

static QUEUE: Lock<Queue> = Lock::new(Queue { batches: VecDeque::new(), bytes: 0 });

pub fn lock() -> &'static RawLock {
    QUEUE.raw()
}

pub fn admit(batch: Batch) {
    if !batch.blocks.is_empty() {
        QUEUE.with(|queue| {
            queue.bytes += batch.bytes();
            queue.batches.push_back(batch);
        });
    }
}

/// The oldest batch, while the queue holds more than `budget` bytes.
pub fn evict_over(budget: usize) -> Option<Batch> {
    QUEUE.with(|queue| {
        let oldest = (queue.bytes > budget).then(|| queue.batches.pop_front())??;
        queue.bytes -= oldest.bytes();
        Some(oldest)
    })
}
