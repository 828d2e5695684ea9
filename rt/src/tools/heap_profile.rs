//! Prints what the heap holds, when the program or its fuzzer asks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::base::depot::BacktraceId;
use crate::base::log::{self, Level};
use crate::diagnosis::symbols::{self, listing};
use crate::memory::heap;

#[derive(Clone, Copy, Default)]
struct Total {
    bytes: usize,
    blocks: usize,
}

pub fn print_totals() {
    print(0, 0);
}

/// Prints the totals, and then the largest backtraces until they make up `percent` of the bytes.
pub fn print(percent: usize, most_backtraces: usize) {
    let (mut all, mut by_backtrace) = (Total::default(), BTreeMap::<BacktraceId, Total>::new());
    for block in heap::live_blocks() {
        for total in [&mut all, by_backtrace.entry(block.request.backtrace).or_default()] {
            total.bytes += block.request.size;
            total.blocks += 1;
        }
    }
    let mut largest = Vec::from_iter(by_backtrace);
    largest.sort_by_key(|(_, total)| Reverse(total.bytes));
    let (mapped, share) = (heap::mapped_bytes(), |bytes: usize| bytes * 100 / all.bytes.max(1));
    symbols::with_symbolizer(|symbolizer| {
        log::write(Level::Info, |style| {
            let Total { bytes, blocks } = all;
            let mut text =
                format!("ct: heap profile live_bytes={bytes} blocks={blocks} heap_size={mapped}\n");
            let mut shown = 0;
            for &(backtrace, Total { bytes, blocks }) in largest.iter().take(most_backtraces) {
                if share(shown) >= percent {
                    break;
                }
                shown += bytes;
                let frames = listing::frames(&symbolizer.stored(backtrace), style).join("\n");
                text += &format!("  bytes={bytes} ({}%) blocks={blocks}\n{frames}\n", share(bytes));
            }
            text
        });
    });
}
