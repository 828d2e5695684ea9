//! One frame; `coretrace_abi::variable::frame` has its layout.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::compiler_fence;

use coretrace_abi::shadow::{GRANULE, Mark};
use coretrace_abi::variable::frame::size as size_of_class;

use super::region;
use crate::base::sync::AtomicUsize;
use crate::memory::{frame_shadow, object, shadow};

#[derive(Clone, Copy)]
pub struct Frame {
    start: usize,
    class: usize,
}

#[repr(C)]
pub struct Control {
    owner: AtomicUsize,
    description: AtomicUsize,
    /// Where the variable starts, in a frame that holds a dynamic one.
    pub offset: AtomicUsize,
}

impl Frame {
    /// `start` is that of a frame in the store.
    #[inline(always)]
    pub(super) fn at(start: usize, class: usize) -> Frame {
        Frame { start, class }
    }

    #[inline]
    pub fn containing(address: usize) -> Option<Frame> {
        let class = region::class_at(address)?;
        let start = address & !(size_of_class(class) - 1);
        // A frame starts with a mark. With none, its chunk has yet to be made readable.
        shadow::mark(start).map(|_| Frame { start, class })
    }

    #[inline(always)]
    pub fn start(self) -> usize {
        self.start
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.start + size_of_class(self.class)
    }

    /// The rest of a frame holds what earlier scopes and functions left there.
    pub fn variables_in_scope(self) -> impl Iterator<Item = Range<usize>> {
        let is_live = |at: &usize| shadow::mark(*at).is_none_or(Mark::is_poison);
        let mut granules = self.range().step_by(GRANULE);
        std::iter::from_fn(move || {
            let start = granules.find(is_live)?;
            Some(start..granules.find(|at| !is_live(at)).unwrap_or(self.range().end))
        })
    }

    #[inline(always)]
    pub(super) fn control(self) -> &'static Control {
        // SAFETY: the store is mapped for good, and zeroes are a valid `Control`.
        unsafe { &*(self.start as *const Control) }
    }

    /// The address of the word on the real stack that holds this frame, or zero.
    #[inline(always)]
    pub fn owner(self) -> usize {
        // Acquire pairs with the release that ends a function, after its last use of the frame.
        self.control().owner.load(Acquire)
    }

    #[inline(always)]
    pub fn is_free(self) -> bool {
        self.owner() == 0
    }

    #[inline(always)]
    pub(super) fn occupy(self, owner: &mut usize, description: usize) {
        // The fences order these for a signal handler, which may take or collect frames in between.
        *owner = self.start;
        compiler_fence(SeqCst);
        self.control().owner.store(std::ptr::from_mut(owner) as usize, Relaxed);
        compiler_fence(SeqCst);
        self.control().description.store(description, Relaxed);
    }

    #[inline(always)]
    pub(super) fn release(self) {
        frame_shadow::fill(self.start, size_of_class(self.class), Mark::Returned as u8);
        self.control().owner.store(0, Release);
    }

    pub(super) fn description(self) -> Option<&'static str> {
        object::description_at(self.control().description.load(Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::super::store::Chunk;
    use crate::testing::races::{Witness, explore, in_parallel};

    /// A fiber can end its function on one thread while the frame's own thread looks for a free one.
    #[test]
    fn whoever_finds_a_frame_free_comes_after_its_last_use() {
        static VARIABLES: Witness = Witness::new();
        static FRAME: std::sync::OnceLock<super::Frame> = std::sync::OnceLock::new();
        crate::lifecycle::startup::ensure_memory();
        FRAME.get_or_init(|| Chunk::take(0).unwrap().frames().next().unwrap());
        explore(|| {
            let frame = *FRAME.get().unwrap();
            frame.occupy(&mut 0, 0);
            in_parallel([true, false].map(|ends| {
                move || {
                    if ends {
                        VARIABLES.touch();
                        frame.release();
                    } else if frame.is_free() {
                        VARIABLES.touch();
                    }
                }
            }));
        });
    }
}
