//! The log of the blocks that a scan released, of which there can be millions.

use std::fmt::Write;

use crate::base::log::{self, Level};
use crate::diagnosis::symbols::site_of;
use crate::memory::heap::Block;

/// A pipe keeps a write of up to this size in one piece.
const BATCH_BYTES: usize = 4096;

/// Returns how many there were.
pub fn log(blocks: impl Iterator<Item = Block>) -> usize {
    let Some(output) = log::Output::open(Level::Warning) else { return blocks.count() };
    let prefix = log::prefix(Level::Warning, output.style);
    let (mut batch, mut count) = (String::new(), 0);
    for Block { start, request, .. } in blocks {
        let site = site_of(request.backtrace);
        let kind = request.family.name();
        let (earlier, size) = (batch.len(), request.size);
        let _ = writeln!(
            batch,
            "{prefix}auto-free(scan) kind={kind} ptr={start:#x} size={size} site={site}"
        );
        if batch.len() > BATCH_BYTES {
            output.write(batch.drain(..earlier).as_str());
        }
        count += 1;
    }
    output.write(&batch);
    count
}
