//! How a thread finds a free frame.
//!
//! For each size class it owns a ring of chunks, and a cursor that cycles down through one of them. The
//! cursor moves on to another chunk only when its own is crowded, and the ring grows only when most
//! chunks are. A frame that `longjmp` or an exception skipped is never freed by its function; a ring
//! that has grown large collects those before it grows again.

use std::cell::{Cell, LazyCell};
use std::ops::Range;

use coretrace_abi::variable::frame::{CLASS_COUNT, chunk_size, size as size_of_class};

use super::frame::Frame;
use super::store::Chunk;
use crate::base::{failure_note, log};
use crate::sys::cpu::thread_pointer;
use crate::sys::memory::{self, PAGE, is_readable};
use crate::sys::signal::with_signals_blocked;
use crate::sys::thread;
use crate::sys::tls::{Slot, ThreadLocal};

/// Coroutines that copy their stack away make live frames look abandoned, so collecting waits until
/// a ring has this many bytes and chunks.
const COLLECTED_FROM_BYTES: usize = 4 << 20;
const COLLECTED_FROM_CHUNKS: usize = 4;

/// A thread's ring for each size class. It starts as all zeroes.
pub struct Rings {
    /// Checked code moves these too; see `coretrace_abi::variable::frame::cursors`.
    cursors: [Cell<usize>; CLASS_COUNT],
    chunk_counts: [Cell<u32>; CLASS_COUNT],
    /// The program's destructors may still run, with no promise of another call of ours after them.
    is_retired: Cell<bool>,
    is_closed: Cell<bool>,
    /// How many calls of [`Rings::suppress`] are in force.
    suppressions: Cell<u32>,
}

// SAFETY: the slot is this module's, and all zeroes are its first value.
pub const RINGS: ThreadLocal<Rings> = unsafe { ThreadLocal::new(Slot::FakeStackRings) };

#[inline(always)]
fn following(frame: usize, class: usize) -> usize {
    /// Each class's frame size, and the bits of an address that move within a chunk.
    const SHAPES: [(usize, usize); CLASS_COUNT] = {
        let (mut shapes, mut class) = ([(0, 0); CLASS_COUNT], 0);
        while class < CLASS_COUNT {
            shapes[class] = (size_of_class(class), chunk_size(class) - 1);
            class += 1;
        }
        shapes
    };
    let (size, within_chunk) = SHAPES[class];
    frame ^ (frame ^ frame.wrapping_sub(size)) & within_chunk
}

/// The inverse of [`following`].
fn preceding(frame: usize, class: usize) -> usize {
    frame ^ (frame ^ (frame + size_of_class(class))) & (chunk_size(class) - 1)
}

impl Rings {
    /// How far every thread's cursors are from its thread pointer.
    pub fn distance_to_cursors(&self) -> usize {
        (self.cursors.as_ptr() as usize).wrapping_sub(thread_pointer())
    }

    /// The frame after the cursor, if it is free.
    #[inline(always)]
    pub fn take_next(&self, class: usize) -> Option<Frame> {
        let cursor = self.cursors.get(class)?;
        let frame = Frame::at(following(cursor.get(), class), class);
        if cursor.get() == 0 || !frame.is_free() {
            return None;
        }
        cursor.set(frame.start());
        Some(frame)
    }

    #[cold]
    pub fn move_to_free(&self, class: usize) {
        self.cursors[class].set(preceding(self.search(class), class));
    }

    fn search(&self, class: usize) -> usize {
        loop {
            let mut start = following(self.cursors[class].get(), class);
            for _ in 0..self.chunk_counts[class].get().div_ceil(2) {
                if let Some(free) = free_stretch_from(start, class) {
                    return free;
                }
                start = Chunk::containing(start, class).next().start();
            }
            with_signals_blocked(|| self.grow_or_collect(class));
        }
    }

    fn chunks(&self, class: usize) -> impl Iterator<Item = Chunk> {
        let first = Chunk::containing(self.cursors[class].get(), class);
        // Each link is read before its chunk is yielded, so the chunk can be given away.
        std::iter::successors(Some(first), |chunk| Some(chunk.next()))
            .take(self.chunk_counts[class].get() as usize)
    }

    fn grow_or_collect(&self, class: usize) {
        let count = self.chunk_counts[class].get() as usize;
        if count >= COLLECTED_FROM_CHUNKS && count * chunk_size(class) >= COLLECTED_FROM_BYTES {
            collect_abandoned(self.chunks(class).flat_map(Chunk::frames));
            let has_free_stretch =
                |chunk: &Chunk| free_stretch_from(chunk.start(), class).is_some();
            if self.chunks(class).filter(has_free_stretch).count() * 4 >= count
                && let Some(chunk) = self.chunks(class).find(has_free_stretch)
            {
                return self.cursors[class].set(chunk.start());
            }
        }

        thread::arm_exit_hook();
        let mut last = self.chunks(class).next();
        for added in 0..=count / 2 {
            let Some(chunk) = Chunk::take(class) else {
                let reason = &match memory::reservation_obstacle() {
                    Some(obstacle) => format!("the fake stack cannot grow: {obstacle}"),
                    None => "the fake stack is full, or the process has too many mappings; \
                             build any deeply recursive function with --ct-no-use-after-return"
                        .to_owned(),
                };
                failure_note::leave(reason);
                log::error(reason);
                std::process::abort();
            };
            if self.is_retired.get() {
                chunk.give_back_when_thread_has_gone();
            }
            chunk.set_next(last.map_or(chunk, Chunk::next));
            if let Some(previous) = last.replace(chunk) {
                previous.set_next(chunk);
            }
            self.chunk_counts[class].update(|count| count + 1);
            if added == 0 {
                self.cursors[class].set(chunk.start());
            }
        }
    }

    fn classes_in_use(&self) -> impl Iterator<Item = usize> {
        (0..CLASS_COUNT).filter(|&class| self.cursors[class].get() != 0)
    }

    /// Frees the frames that the stack of an exiting thread still owns.
    pub fn release_skipped(&self, own_stack: impl FnOnce() -> Range<usize>) {
        let own_stack = LazyCell::new(own_stack);
        let chunks = self.classes_in_use().flat_map(|class| self.chunks(class));
        for frame in chunks.flat_map(Chunk::frames) {
            if !frame.is_free() && own_stack.contains(&frame.owner()) {
                frame.release();
            }
        }
    }

    /// Keeps the thread's later locals on the real stack.
    pub fn close(&self) {
        self.is_closed.set(true);
        self.retire();
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.get() || self.suppressions.get() > 0
    }

    /// Closes the rings until [`Rings::unsuppress`]. Giving the chunks back spares the fast path a
    /// test.
    pub fn suppress(&self) {
        if self.suppressions.replace(self.suppressions.get() + 1) == 0 {
            with_signals_blocked(|| self.give_up_chunks());
        }
    }

    pub fn unsuppress(&self) {
        self.suppressions.update(|count| count.saturating_sub(1));
    }

    pub fn retire(&self) {
        with_signals_blocked(|| {
            if !self.is_retired.get() {
                self.give_up_chunks();
                self.is_retired.set(true);
            }
        });
    }

    fn give_up_chunks(&self) {
        for class in self.classes_in_use() {
            // A retired thread's chunks go back by themselves.
            if !self.is_retired.get() {
                self.chunks(class).for_each(Chunk::give_back);
            }
            self.cursors[class].set(0);
            self.chunk_counts[class].set(0);
        }
    }
}

/// The next free frame in the chunk, if enough follow it to pay for the search.
fn free_stretch_from(start: usize, class: usize) -> Option<usize> {
    let frame_count = chunk_size(class) / size_of_class(class);
    let onwards =
        || std::iter::successors(Some(start), |&at| Some(following(at, class))).take(frame_count);
    let is_free = |&start: &usize| Frame::at(start, class).is_free();
    let (skipped, first) = onwards().enumerate().find(|(_, start)| is_free(start))?;
    let window = (3 * skipped).min(frame_count);
    (onwards().take(window).filter(is_free).count() * 4 >= window).then_some(first)
}

/// A frame is abandoned when the word on the real stack that owned it holds something else.
fn collect_abandoned(frames: impl Iterator<Item = Frame>) {
    let mut readable_page = 0;
    for frame in frames {
        let owner = frame.owner();
        if owner == 0 {
            continue;
        }
        if owner / PAGE != readable_page && is_readable(owner) {
            readable_page = owner / PAGE;
        }
        // SAFETY: the word is aligned, and its page was just found readable.
        let is_held = owner / PAGE == readable_page
            && unsafe { ((owner & !7) as *const usize).read_volatile() } == frame.start();
        if !is_held {
            frame.release();
        }
    }
    // A fiber may have just ended one of them on another thread. Its last stores to the frame must
    // not arrive after the frame's next use.
    thread::see_stores_of_others();
}
