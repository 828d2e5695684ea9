//! Releases the blocks that the plugin proved dead, and logs each.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::base::backtrace;
use crate::base::depot::BacktraceId;
use crate::base::log::{self, Level};
use crate::diagnosis::{symbols, tracing};
use crate::memory::{heap, mappings};
use crate::sys::cpu::Caller;
use crate::sys::memory::{self, Pages};
use crate::tools::collector;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Heap,
    Mapping,
    Break,
    /// The program's own allocator, which may still know of the block.
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Owned {
    pub origin: Origin,
    pub size: usize,
    pub backtrace: BacktraceId,
}

/// What one call of a function has to release, by address. Zero stands for failed allocations.
#[derive(Default)]
pub struct Set(BTreeMap<usize, Owned>);

impl Owned {
    pub const UNKNOWN: Owned =
        Owned { origin: Origin::Unknown, size: 0, backtrace: BacktraceId::EMPTY };
}

impl Set {
    pub fn add(&mut self, address: usize, owned: Owned) {
        self.0.insert(address, owned);
    }

    pub fn remove(&mut self, address: usize) {
        self.0.remove(&address);
    }

    pub fn forget_the_break(&mut self) {
        self.0.retain(|_, owned| owned.origin != Origin::Break);
    }

    /// Releases the set from the highest address down, as lowering the break requires.
    pub fn release(self, may_be_kept: bool, caller: Caller) {
        for (address, owned) in self.0.into_iter().rev() {
            if address == 0 {
                log::warning("auto-free ptr=null");
            } else {
                release(address..address + owned.size, owned, may_be_kept, caller);
            }
        }
    }
}

/// Every auto-free comes through here.
fn release(range: Range<usize>, owned: Owned, may_be_kept: bool, caller: Caller) {
    let (start, size) = (range.start, range.len());
    let outcome =
        collector::permit_release(range.clone(), caller).and_then(|()| match owned.origin {
            _ if may_be_kept => Err("own library function"),
            Origin::Heap => quarantine(start, owned, caller),
            Origin::Mapping => unmap(range),
            Origin::Break => lower_break(range),
            Origin::Unknown => Err("unknown"),
        });
    match outcome {
        Ok(()) => log::write(Level::Warning, |_| {
            format!(
                "auto-free ptr={start:#x} size={size} site={}\n",
                symbols::site_of(owned.backtrace)
            )
        }),
        Err(reason) => {
            if owned.origin == Origin::Heap {
                heap::allow_release(start);
            }
            log::warning(format_args!("auto-free skipped ptr={start:#x} ({reason})"));
        }
    }
}

fn quarantine(start: usize, owned: Owned, caller: Caller) -> Result<(), &'static str> {
    let is_same = |block: &heap::Block| {
        (block.request.backtrace, block.request.size) == (owned.backtrace, owned.size)
    };
    let block = heap::block_holding(start);
    if block.is_some_and(|block| block.is_live_at(start) && is_same(&block))
        && !super::heap_hooks::before_release(start)
    {
        return Ok(());
    }
    if !heap::release(start, backtrace::record(caller), is_same) {
        return Err("already freed");
    }
    if let Some(block) = block {
        tracing::heap::released_by_runtime(&block);
    }
    Ok(())
}

fn unmap(range: Range<usize>) -> Result<(), &'static str> {
    let pages = mappings::whole_pages(range.start, range.len());
    mappings::remove(pages.clone());
    Pages { start: pages.start, length: pages.len() }.unmap();
    Ok(())
}

fn lower_break(range: Range<usize>) -> Result<(), &'static str> {
    if memory::current_break() != range.end {
        return Err("sbrk not top");
    }
    mappings::remove(range.clone());
    // SAFETY: the plugin proved the range dead, and it ends at the break.
    unsafe { memory::lower_break(range.len()) };
    Ok(())
}
