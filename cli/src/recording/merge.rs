//! Puts the events of all threads in order of time, which peaks of memory depend on.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use super::stream::{Stream, Turn};
use super::{Recording, TraceEvent};

/// Which events come in order of time across threads. Each thread's own always do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    All,
    /// Only allocations and releases. Busy threads then need not take turns at every call.
    Blocks,
}

pub fn replay(
    recording: &Recording,
    order: Order,
    after_chunk: &dyn Fn(),
    mut visit: impl FnMut(&TraceEvent) -> io::Result<()>,
) -> io::Result<()> {
    // A thread has a stream only from its first turn to its last.
    let mut threads: Vec<_> = recording.threads.keys().map(|&thread| (thread, None)).collect();
    let starts = recording.threads.values().map(|pieces| recording.time(pieces[0].start_ticks));
    let mut waiting: BinaryHeap<_> = starts.zip(0_usize..).map(Reverse).collect();
    while let Some(Reverse((_, index))) = waiting.pop() {
        // At equal times the lower thread goes first, so that no result depends on whose turn it was.
        let last_before =
            |&Reverse((time, other)): &Reverse<(u64, usize)>| time - u64::from(other < index);
        let ends = waiting.peek().map_or(u64::MAX, last_before);
        let for_calls = if order == Order::All { ends } else { u64::MAX };
        let (thread, slot) = &mut threads[index];
        let stream = slot.get_or_insert_with(|| Stream::new(recording, *thread));
        match stream.advance(Turn { for_calls, for_blocks: ends }, after_chunk, &mut visit)? {
            Some(time) => waiting.push(Reverse((time, index))),
            None => *slot = None,
        }
    }
    Ok(())
}
