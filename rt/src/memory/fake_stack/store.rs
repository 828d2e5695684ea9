//! Hands the frames of each region out to threads, in chunks.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use coretrace_abi::shadow::Mark;
use coretrace_abi::variable::frame::{
    CLASS_COUNT, SMALLEST_CHUNK, chunk_size, size as size_of_class,
};

use super::frame::Frame;
use super::region::{self, class_at};
use crate::base::lock::{Lock, RawLock};
use crate::memory::shadow;
use crate::sys::memory::Pages;
use crate::sys::{process, thread, thread_list};

fn chunks_per_class() -> usize {
    (1 << region::bits()) / SMALLEST_CHUNK
}

static LINKS: AtomicUsize = AtomicUsize::new(0);

struct Stock {
    /// Chunks that exited threads gave back, chained by their links. Chunk zero is never used.
    returned: u32,
    carved: u32,
    lent: Vec<Loan>,
}

/// A chunk that was taken after its thread's exit hook, and is free once that thread has gone.
struct Loan {
    process: i32,
    thread: i32,
    chunk: Chunk,
}

impl Stock {
    fn put(&mut self, chunk: Chunk) {
        chunk.link().store(std::mem::replace(&mut self.returned, chunk.index), Relaxed);
    }

    fn call_in_loans(&mut self) {
        // In a forked child, the thread may live on under another id.
        let is_over =
            |loan: &mut Loan| loan.process == process::id() && !thread_list::exists(loan.thread);
        let mut lent = std::mem::take(&mut self.lent);
        lent.extract_if(.., is_over).for_each(|loan| self.put(loan.chunk));
        self.lent = lent;
    }
}

/// This lock is taken only with signals blocked.
static STOCKS: Lock<[Stock; CLASS_COUNT]> =
    Lock::new([const { Stock { returned: 0, carved: 0, lent: Vec::new() } }; CLASS_COUNT]);

pub fn lock() -> &'static RawLock {
    STOCKS.raw()
}

pub fn map() -> std::io::Result<()> {
    region::map()?;
    LINKS.store(
        Pages::isolated(CLASS_COUNT * chunks_per_class() * size_of::<u32>())?.start,
        Relaxed,
    );

    Ok(())
}

/// Every frame that has been handed to a thread. This takes no lock, so other threads may be stopped.
pub fn all_frames() -> impl Iterator<Item = Frame> {
    let chunks_of = |class| {
        let chunks = (first_index(class)..).map(move |index| Chunk { class, index });
        chunks.take_while(|chunk| Frame::containing(chunk.start()).is_some())
    };
    (0..CLASS_COUNT).flat_map(chunks_of).flat_map(Chunk::frames)
}

/// The first chunk of a class. If the regions were used from their starts, the busiest frames of
/// all classes, and their shadow, would compete for the same cache sets.
fn first_index(class: usize) -> u32 {
    (1 + class * SMALLEST_CHUNK / chunk_size(class)) as u32
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Chunk {
    class: usize,
    index: u32,
}

impl Chunk {
    pub fn containing(address: usize, class: usize) -> Chunk {
        Chunk { class, index: (address % (1 << region::bits()) / chunk_size(class)) as u32 }
    }

    /// Takes a chunk for the calling thread. Some of its frames may still belong to fibers of the
    /// thread that had it before.
    pub fn take(class: usize) -> Option<Chunk> {
        STOCKS.with(|stocks| {
            let stock = &mut stocks[class];
            if stock.returned == 0 {
                stock.call_in_loans();
            }
            if stock.returned != 0 {
                let chunk = Chunk { class, index: stock.returned };
                stock.returned = chunk.next().index;
                return Some(chunk);
            }
            let chunk = Chunk { class, index: first_index(class) + stock.carved };
            let end = chunk.start() + chunk_size(class);
            // A page can hold several chunks.
            let pages = Pages::around(chunk.start()..end);
            (class_at(end) == Some(class) && pages.commit().is_ok()).then(|| {
                stock.carved += 1;
                shadow::paint_mark(chunk.start()..end, Mark::StackRedzone);
                pages.include_in_core_dumps();
                chunk
            })
        })
    }

    pub fn give_back(self) {
        STOCKS.with(|stocks| stocks[self.class].put(self));
    }

    pub fn give_back_when_thread_has_gone(self) {
        let loan = Loan { process: process::id(), thread: thread::id(), chunk: self };
        STOCKS.with(|stocks| stocks[self.class].lent.push(loan));
    }

    pub fn start(self) -> usize {
        region::start(self.class) + self.index as usize * chunk_size(self.class)
    }

    pub fn frames(self) -> impl Iterator<Item = Frame> {
        let starts = (self.start()..self.start() + chunk_size(self.class))
            .step_by(size_of_class(self.class));
        starts.map(move |start| Frame::at(start, self.class))
    }

    /// The chunk's link to the next. It is kept apart from the frames, where the program cannot
    /// overwrite it.
    fn link(self) -> &'static AtomicU32 {
        let position = self.class * chunks_per_class() + self.index as usize;
        // SAFETY: a chunk exists only after `map`, and lies in its region.
        unsafe { &*(LINKS.load(Relaxed) as *const AtomicU32).add(position) }
    }

    pub fn next(self) -> Chunk {
        Chunk { index: self.link().load(Relaxed), ..self }
    }

    pub fn set_next(self, next: Chunk) {
        self.link().store(next.index, Relaxed);
    }
}
