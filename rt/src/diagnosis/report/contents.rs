//! A finding with its backtraces, which is all that a report shows.

use crate::base::depot::BacktraceId;
use crate::diagnosis::finding::Finding;
use crate::diagnosis::symbols::{Backtrace, Symbolizer};
use crate::memory::heap::{Block, State};
use crate::memory::object::Storage;

pub struct Report<'a> {
    pub finding: &'a Finding,
    pub access: Backtrace,
    pub allocation: Backtrace,
    pub release: Backtrace,
    /// The depth and name of each of the thread's latest calls, if those are traced.
    pub latest_calls: &'a [(u32, String)],
}

impl<'a> Report<'a> {
    /// `return_addresses` lead from the faulty operation outwards.
    pub fn new(
        finding: &'a Finding,
        return_addresses: &[usize],
        latest_calls: &'a [(u32, String)],
        symbolizer: &mut Symbolizer,
    ) -> Report<'a> {
        let (made, released) = match finding.object.as_ref().map(|object| &object.storage) {
            Some(Storage::Heap(Block { request, state: State::Released(at), .. })) => {
                (request.backtrace, *at)
            }
            Some(Storage::Heap(block)) => (block.request.backtrace, BacktraceId::EMPTY),
            Some(Storage::Mapping(backtrace)) => (*backtrace, BacktraceId::EMPTY),
            _ => (BacktraceId::EMPTY, BacktraceId::EMPTY),
        };
        let (allocation, release) = (symbolizer.stored(made), symbolizer.stored(released));
        let access = symbolizer.symbolize(return_addresses, None);
        Report { finding, access, allocation, release, latest_calls }
    }
}
