//! Puts the events of all threads in order of time, which peaks of memory depend on.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use super::stream::Stream;
use super::{Recording, TraceEvent};

pub fn replay(
    recording: &Recording,
    after_chunk: &dyn Fn(),
    mut visit: impl FnMut(&TraceEvent) -> io::Result<()>,
) -> io::Result<()> {
    let mut threads: Vec<_> = (recording.threads.iter())
        .map(|(&thread, pieces)| Some((Stream::new(recording, thread), pieces.iter())))
        .collect();
    let starts = recording.threads.values().map(|pieces| recording.time(pieces[0].start_ticks));
    let mut waiting: BinaryHeap<_> = starts.zip(0..).map(Reverse).collect();
    while let Some(Reverse((_, index))) = waiting.pop() {
        let turn_ends = waiting.peek().map_or(u64::MAX, |&Reverse((time, _))| time);
        let slot: &mut Option<_> = &mut threads[index];
        while let Some((stream, pieces)) = slot {
            if let Some(event) = stream.decoded.front() {
                if event.time > turn_ends {
                    waiting.push(Reverse((event.time, index)));
                    break;
                }
                visit(event)?;
                stream.decoded.pop_front();
            } else if let Some(&piece) = pieces.next() {
                recording.words(piece)?.inspect(|words| stream.decode(words));
                after_chunk();
            } else {
                stream.finish();
                if stream.decoded.is_empty() {
                    *slot = None;
                }
            }
        }
    }
    Ok(())
}
