//! Chooses where and how the bounds of a root are found, so that loops repeat as little as they can.

use super::memo;
use crate::analysis::address::Base;
use crate::analysis::available::AvailableChecks;
use crate::instrument::loops::Versions;
use crate::ir::{Block, Flow, Inst, Opcode, Value};

/// A preheader here is the last block that always runs before a loop.
#[derive(Clone, Copy)]
pub enum Source {
    /// The limit is loaded just before the access.
    LimitAtAccess,
    /// The limit is loaded once, at the end of this preheader.
    LimitInPreheader(Block),
    /// The limit and the addressable extent are found once, at the end of this preheader.
    ExtentInPreheader(Block),
    /// The root is loaded anew in the loop after `preheader`, but seldom changes. That loop remembers
    /// its limit and extent in a memo.
    Memo {
        preheader: Block,
        /// The preheader of an inner loop, if the memo can be read there and not at the access.
        read_in: Option<Block>,
    },
}

impl Source {
    /// The block at whose end the bounds are found, unless that happens at the access.
    pub fn block(self) -> Option<Block> {
        match self {
            Source::LimitAtAccess => None,
            Source::LimitInPreheader(block) | Source::ExtentInPreheader(block) => Some(block),
            Source::Memo { read_in, .. } => read_in,
        }
    }

    pub fn gives_extent(self) -> bool {
        matches!(self, Source::ExtentInPreheader(_) | Source::Memo { .. })
    }
}

/// Chooses the source for an access from `base` in `block`.
pub fn choose(
    base: &Base,
    block: Block,
    flow: &Flow,
    loops: &Versions,
    available: &AvailableChecks,
) -> Source {
    let root = base.root;
    // This list and its prefixes below run from the innermost loop outwards.
    let preheaders: Vec<Block> = flow.before_loops(block).collect();
    // A limit can be loaded wherever the root is already defined.
    let root_defined = prefix(&preheaders, |preheader| is_defined_in(root, preheader, flow));
    // An extent also needs that nothing is freed from there to the access. Unoptimized code uses none,
    // since a compare with it spills more than a shadow load costs.
    let is_optimized = !block.function().has("optnone");
    let nothing_freed = prefix(&preheaders, |preheader| {
        is_optimized && available.epoch_at_terminator(preheader) == available.epoch()
    });
    let (extent_hoistable, root_reloaded) =
        nothing_freed.split_at(root_defined.len().min(nothing_freed.len()));

    let memoizable = prefix(root_reloaded, |preheader| {
        let is_in_loop = |inst: Inst| flow.before_loops(inst.block()).any(|it| it == preheader);
        memo::is_likely_invariant(root, &is_in_loop)
    });
    if let Some(&preheader) = memoizable.last() {
        return Source::Memo { preheader, read_in: extent_hoistable.last().copied() };
    }
    // Calling the runtime for the extent repays a nest of loops or a long one, and any loop whose
    // indexes jump about, since their shadow is seldom in the cache.
    if let Some(&preheader) = extent_hoistable.last()
        && (extent_hoistable.len() > 1
            || loops.long.contains(&block)
            || !loops.short.contains(&block) && is_scattered(base, preheader, flow))
    {
        return Source::ExtentInPreheader(preheader);
    }
    // A function's loops that make calls tend to name many tables, and to use few of them in one run.
    let hoistable = if root.as_global().is_some() { extent_hoistable } else { root_defined };
    hoistable.last().map_or(Source::LimitAtAccess, |&it| Source::LimitInPreheader(it))
}

/// Whether an index is computed from something that the loop after `preheader` loads.
fn is_scattered(base: &Base, preheader: Block, flow: &Flow) -> bool {
    const VALUES_SEARCHED: usize = 16;
    let mut values: Vec<Value> = base.terms.iter().map(|&(index, _)| index).collect();
    for next in 0..VALUES_SEARCHED {
        let Some(&value) = values.get(next) else { break };
        if is_defined_in(value, preheader, flow) {
            continue;
        }
        if value.opcode() == Opcode::Load {
            return true;
        }
        for operand in value.operands().take(VALUES_SEARCHED) {
            if operand.as_inst().is_some() && !values.contains(&operand) {
                values.push(operand);
            }
        }
    }
    false
}

/// The longest prefix of `blocks` that all meet the condition.
fn prefix(blocks: &[Block], condition: impl Fn(Block) -> bool) -> &[Block] {
    &blocks[..blocks.iter().take_while(|&&block| condition(block)).count()]
}

/// Whether `value` can be used just before the terminator of `block`.
fn is_defined_in(value: Value, block: Block, flow: &Flow) -> bool {
    value.as_inst().is_none_or(|definition| {
        definition != block.terminator() && flow.dominates(definition.block(), block)
    })
}
