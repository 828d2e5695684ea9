//! Lets the user choose at run time whether a `memcmp` is checked past its first difference.

use coretrace_abi::symbols::{COMPARE, COMPARED_MASK};

use crate::analysis::access::Extent;
use crate::backend::cold::ColdBlocks;
use crate::backend::runtime;
use crate::ir::{Builder, Inst, Predicate};

/// The extent to check inline on each side of the comparison. It is empty in a run that leaves the
/// check to the runtime, which this calls then.
pub fn inline_extent(comparison: Inst, cold_blocks: &mut ColdBlocks) -> Extent {
    let builder = Builder::before(comparison);
    let [left, right, size] = [0, 1, 2].map(|index| builder.to_word(comparison.operand(index)));
    let mask = runtime::load_word(&builder, runtime::data(&builder, COMPARED_MASK));
    let cold = cold_blocks.add(builder.compare(mask, Predicate::Equal, builder.word(0)));
    runtime::call(&cold.builder, COMPARE, builder.module.void_type(), &[left, right, size]);
    Extent::Long(builder.and(size, mask))
}
