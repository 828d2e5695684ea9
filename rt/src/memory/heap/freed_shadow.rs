//! The shadow of long released ranges. All of it says the same, so it shares the same few pages.
//!
//! Discarding such shadow does not clear it. So it must be replaced before its addresses get a new use.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::shadow::{GRANULE, Mark};

use crate::memory::shadow;
use crate::sys::memory::Pages;
use crate::sys::pattern::Pattern;

/// Less shadow than this is not worth the system calls.
const SMALLEST: usize = 16 << 10;

/// How many of the process's some 65,000 mappings the shadow of large blocks may take.
const MOST_MAPPINGS: usize = 4096;

static PATTERN: OnceLock<Pattern> = OnceLock::new();
static MAPPINGS: AtomicUsize = AtomicUsize::new(0);

/// Where the system cannot share the pages, the shadow is painted as any other.
pub fn map() {
    if let Some(pattern) = Pattern::new(&[Mark::Freed as u8; _]) {
        let _ = PATTERN.set(pattern);
    }
}

pub fn is_available() -> bool {
    PATTERN.get().is_some()
}

/// The whole pages of the range's shadow.
pub fn pages_of(range: &Range<usize>) -> Pages {
    Pages::inside(shadow::address_of(range.start)..shadow::address_of(range.end))
}

/// The parts of the range, which starts on a granule, that [`pages_of`] leaves out.
fn edges_of(range: &Range<usize>) -> [Range<usize>; 2] {
    let pages = pages_of(range);
    if pages.length == 0 {
        return [range.clone(), range.start..range.start];
    }
    let start = range.start + (pages.start - shadow::address_of(range.start)) * GRANULE;
    [range.start..start, start + pages.length * GRANULE..range.end]
}

/// Makes these pages of shadow say that their memory is released, and says whether they are shared.
pub fn cover(pages: Pages) -> bool {
    let is_shared = PATTERN.get().is_some_and(|pattern| pattern.cover(pages));
    if !is_shared {
        paint_pages(pages);
    }
    is_shared
}

/// Like [`cover`], but the pages stay their own.
pub fn paint_pages(pages: Pages) {
    Pages::populate(pages.range());
    pages.fill(Mark::Freed as u8);
}

/// Pages of shadow that may be shared.
pub struct Shared(Pages);

/// Marks a large block as released.
pub fn paint(range: Range<usize>) -> Option<Shared> {
    edges_of(&range).into_iter().for_each(|edge| shadow::paint_mark(edge, Mark::Freed));
    let pages = pages_of(&range);
    let take = |taken| Some(taken + mappings_for(pages)).filter(|&sum| sum <= MOST_MAPPINGS);
    if is_available()
        && pages.length >= SMALLEST
        && MAPPINGS.fetch_update(Relaxed, Relaxed, take).is_ok()
    {
        cover(pages);
        Some(Shared(pages))
    } else {
        paint_pages(pages);
        None
    }
}

/// The first one also splits the mapping that it lies in.
fn mappings_for(pages: Pages) -> usize {
    pages.length.div_ceil(Pattern::LENGTH) + 1
}

impl Shared {
    /// Makes the pages ordinary shadow again, and clear. The kernel may refuse.
    #[must_use]
    pub fn end(self) -> bool {
        MAPPINGS.fetch_sub(mappings_for(self.0), Relaxed);
        self.0.renew()
    }
}

/// Clears the shadow of a large block's mapping, none of which is shared, and brings in no page that
/// it can avoid.
pub fn clear(range: Range<usize>) {
    if pages_of(&range).discard() {
        edges_of(&range).into_iter().for_each(shadow::clear);
    } else {
        shadow::clear(range);
    }
}
