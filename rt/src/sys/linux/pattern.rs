//! Pages full of one byte, which take no memory of their own wherever they are mapped.
//!
//! Each copy is a private mapping of one file in memory. The file's descriptor is closed at once, as the
//! program may close or count descriptors. Copies are made from a first mapping instead.

use std::fs::File;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};

use super::memory::{self, Pages};
use super::signal::without_write_signals;

pub struct Pattern {
    byte: u8,
    /// The file's contents. Most programs never need them, so the first copy writes them.
    contents: &'static [AtomicU64],
    is_written: AtomicBool,
    original: Pages,
}

impl Pattern {
    /// The most that one mapping covers.
    pub const LENGTH: usize = 256 << 10;

    /// It needs Linux 5.13. Call it at start-up, when borrowing a descriptor disturbs nobody.
    pub fn new(byte: u8) -> Option<Pattern> {
        let file = File::from(memfd_create(c"coretrace", MemfdFlags::CLOEXEC).ok()?);
        without_write_signals(|| ftruncate(&file, Pattern::LENGTH as u64)).ok()?;
        let contents = memory::share(&file, Pattern::LENGTH).ok()?;
        let original = memory::map_privately(&file, Pattern::LENGTH).ok()?;
        // Earlier kernels cannot copy a file's mapping.
        original.move_out()?.unmap();
        Some(Pattern { byte, contents, is_written: AtomicBool::new(false), original })
    }

    /// Replaces sparse pages. They stay writable, but discarding them now brings the pattern back, not
    /// zeroes. If this fails, each page has the pattern, its old contents, or zeroes.
    pub fn cover(&self, pages: Pages) -> bool {
        if !self.is_written.load(Acquire) {
            self.write_contents();
        }
        pages.range().step_by(Pattern::LENGTH).all(|start| {
            let length = Pattern::LENGTH.min(pages.range().end - start);
            self.original.split_at(length).0.move_onto(Pages { start, length })
        })
    }

    /// Threads and forked processes may all do this at once, since they write the same.
    #[cold]
    fn write_contents(&self) {
        let pages = Pages { start: self.contents.as_ptr() as usize, length: Pattern::LENGTH };
        Pages::populate(pages.range());
        let word = u64::from_ne_bytes([self.byte; _]);
        self.contents.iter().for_each(|cell| cell.store(word, Relaxed));
        // The file keeps the contents.
        pages.discard();
        self.is_written.store(true, Release);
    }
}
