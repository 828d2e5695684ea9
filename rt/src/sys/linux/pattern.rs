//! Pages full of one byte, which take no memory of their own wherever they are mapped.
//!
//! Each copy is a private mapping of one file in memory. The file's descriptor is closed at once, as the
//! program may close or count descriptors. Copies are made from a first mapping instead.

use std::fs::File;

use rustix::fs::{CWD, MemfdFlags, Mode, OFlags, memfd_create, openat};
use rustix::io::{Result, write};

use super::memory::{self, PAGE, Pages};
use super::seccomp;
use super::signal::without_write_signals;

pub struct Pattern {
    original: Pages,
}

impl Pattern {
    /// The most that one mapping covers.
    pub const LENGTH: usize = 256 << 10;

    /// It needs Linux 5.13. Call it at start-up, when borrowing a descriptor disturbs nobody.
    pub fn new(page: &[u8; PAGE]) -> Option<Pattern> {
        let file = nameless_file().ok()?;
        let fill = || (0..Pattern::LENGTH / PAGE).map(|_| write(&file, page)).sum();
        if without_write_signals(fill) != Ok(Pattern::LENGTH) {
            return None;
        }
        let original = memory::map_privately(&file, Pattern::LENGTH).ok()?;
        // Earlier kernels cannot copy a file's mapping.
        original.move_out()?.unmap();
        Some(Pattern { original })
    }

    /// Replaces sparse pages. They stay writable, but discarding them now brings the pattern back, not
    /// zeroes. If this fails, each page has the pattern, its old contents, or zeroes.
    pub fn cover(&self, pages: Pages) -> bool {
        pages.range().step_by(Pattern::LENGTH).all(|start| {
            let length = Pattern::LENGTH.min(pages.range().end - start);
            self.original.split_at(length).0.move_onto(Pages { start, length })
        })
    }
}

/// An inherited seccomp filter may kill a process for `memfd_create`, since such a file can hold code.
/// The loader has already been allowed to open files.
fn nameless_file() -> Result<File> {
    let descriptor = if seccomp::has_filter() {
        openat(CWD, c"/dev/shm", OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())
    } else {
        memfd_create(c"coretrace", MemfdFlags::CLOEXEC)
    };
    descriptor.map(File::from)
}
