//! Recognizes a stack that was recorded lately by a hash of its return addresses, which takes a few
//! instructions a frame and stores nothing.
//!
//! The walks here cover every frame that the recording ones would, and may go on into nonsense where
//! those stop. Equal fingerprints therefore mean equal backtraces.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::library_walk::{Frame, MOST_LIBRARY_FRAMES};
use super::rule::Rule;
use super::rule_cache::{known_as_checked, known_rule};
use super::stack_reader::Window;
use crate::base::depot::{self, BacktraceId, mix};
use crate::base::sync::AtomicUsize;
use crate::sys::cpu::{Caller, FRAME_RECORD, RETURN_SLOT, unsigned};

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

#[derive(Clone, Copy)]
pub struct Fingerprint(usize);

impl Fingerprint {
    #[inline(always)]
    pub fn by_frame_pointers(stack: Window, mut caller: Caller, depth: usize) -> Fingerprint {
        let mut hash = mix(depot::cache_seed(), caller.return_address);
        for _ in 1..depth {
            let Some(outer) = stack.frame_record(caller.frame_pointer) else { break };
            (caller, hash) = (outer, mix(hash, outer.return_address));
        }
        Fingerprint(hash)
    }

    /// There is none unless each frame's rule is at hand.
    #[inline(always)]
    pub fn by_tables(stack: Window, frame: Frame, depth: usize) -> Option<Fingerprint> {
        let Frame { mut call, mut stack_pointer } = frame;
        // The seed differs here, since the two kinds of walk record different frames of one stack.
        let mut hash = !depot::cache_seed();
        let (mut left, mut has_reached_checked) = (MOST_LIBRARY_FRAMES, false);
        while left > 0 {
            hash = mix(hash, call.return_address);
            let rule = match known_as_checked(call.return_address) {
                Some(rule) => rule,
                None => known_rule(call.return_address)?,
            };
            if rule.is_checked() && !has_reached_checked {
                (left, has_reached_checked) = (depth, true);
            }
            left -= 1;
            match rule {
                Rule::Unknown => return None,
                Rule::Outermost => break,
                Rule::FramePointer { above } | Rule::Checked { above } => {
                    stack_pointer = call.frame_pointer.wrapping_add(FRAME_RECORD + above);
                    call = stack.frame_record(call.frame_pointer)?;
                }
                Rule::Sized { bytes, above, saved_at, .. } => {
                    stack_pointer += bytes;
                    if saved_at != 0 {
                        call.frame_pointer = stack.word(stack_pointer - saved_at)?;
                    }
                    call.return_address = unsigned(stack.word(stack_pointer - RETURN_SLOT)?);
                    stack_pointer += above;
                }
            }
        }
        Some(Fingerprint(hash))
    }

    #[inline(always)]
    fn entry(self) -> &'static Entry {
        &ENTRIES[self.0 >> (usize::BITS - INDEX_BITS)]
    }

    #[inline(always)]
    pub fn backtrace(self) -> Option<BacktraceId> {
        // Acquire pairs with the release below, and so publishes the backtrace's frames.
        let id = self.entry().id.load(Acquire);
        (self.entry().fingerprint_xor_id.load(Relaxed) ^ id == self.0)
            .then_some(BacktraceId(id as u32))
    }

    pub fn remember(self, BacktraceId(id): BacktraceId) {
        self.entry().id.store(id as usize, Release);
        self.entry().fingerprint_xor_id.store(self.0 ^ id as usize, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::races::{Witness, explore, in_parallel};

    #[test]
    fn no_schedule_gives_another_stacks_trace_or_an_unfinished_one() {
        const RACERS: [(Fingerprint, BacktraceId); 2] =
            [(Fingerprint(0x100), BacktraceId(5)), (Fingerprint(0x200), BacktraceId(6))];
        static WRITTEN: [Witness; 2] = [const { Witness::new() }; 2];
        explore(|| {
            in_parallel([0, 1].map(|own| {
                move || {
                    WRITTEN[own].touch();
                    RACERS[own].0.remember(RACERS[own].1);
                    let (fingerprint, backtrace) = RACERS[1 - own];
                    if let Some(found) = fingerprint.backtrace() {
                        assert_eq!(found, backtrace);
                        WRITTEN[1 - own].touch();
                    }
                }
            }));
        });
    }
}
