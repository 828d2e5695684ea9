//! Checks the short accesses of a very long unoptimized function with one call each, to a fast path in
//! the runtime.
//!
//! An inline check takes about ten times as long to compile as a call, and about half as long to run.
//! So calls serve only where the compiler's time would be felt: in the code that tools generate.

use coretrace_abi::outlined::Site;
use coretrace_abi::shadow::{GRANULE, MAX_DISTANCE, MAX_SPAN};
use coretrace_abi::slow_path::AccessInfo;
use coretrace_abi::symbols::{CHECK_OUTLINED, CHECK_OUTLINED_FROM_BASE};
use rustc_hash::{FxHashMap, FxHashSet};

use super::provenance::Provenance;
use crate::analysis::access::Access;
use crate::analysis::address::Address;
use crate::analysis::site;
use crate::backend::runtime;
use crate::ir::{Block, Builder, Flow, Function, Inst, Opcode, Value};

/// With more accesses than this outside its loops, a function has those outlined.
const MOST_OUTSIDE_LOOPS: usize = 256;
/// With more than this in its loops, it has those outlined. An interpreter's main loop stays below it.
const MOST_IN_LOOPS: usize = 8192;

/// The blocks whose checks are outlined.
pub fn choose(function: Function, flow: &Flow) -> FxHashSet<Block> {
    if !function.has("optnone") {
        return FxHashSet::default();
    }
    let (in_loops, outside): (Vec<Block>, _) =
        function.blocks().partition(|&block| flow.before_loops(block).next().is_some());
    let has_too_many = |(blocks, most): &(Vec<Block>, usize)| {
        let instructions = blocks.iter().flat_map(|block| block.instructions());
        instructions.filter(is_through_pointer).count() > *most
    };
    let parts = [(outside, MOST_OUTSIDE_LOOPS), (in_loops, MOST_IN_LOOPS)];
    parts.into_iter().filter(has_too_many).flat_map(|(blocks, _)| blocks).collect()
}

fn is_through_pointer(inst: &Inst) -> bool {
    match inst.opcode() {
        Opcode::Load => is_computed(inst.operand(0)),
        Opcode::Store => is_computed(inst.operand(1)),
        _ => false,
    }
}

/// The address of a variable is not computed: it is at hand anywhere, with no register.
fn is_computed(pointer: Value) -> bool {
    pointer.as_inst().is_some() && pointer.opcode() != Opcode::Alloca
}

pub fn check(access: &Access, size: u64, provenance: &Provenance) {
    let builder = Builder::before(access.inst);
    builder.set_location(site::of(access));
    let address = Address::of(access.pointer, builder.module);
    // The shadow byte of a root that is this near shows every redzone up to the access.
    let is_near = address.base.terms.is_empty()
        && (0..=MAX_SPAN as i64 - size as i64).contains(&address.offset);
    let (pointer, offset, base) = match provenance.origin(&address) {
        None => (access.pointer, 0, None),
        Some(root) if is_near => (root, address.offset as u64, None),
        Some(root) => (access.pointer, 0, Some(root)),
    };
    let alignment = 1 << (access.alignment | offset | GRANULE as u64).trailing_zeros();
    let exact_limit = (MAX_DISTANCE as u64 - offset - size) as u8;
    let info = AccessInfo {
        size: size as u8,
        direction: access.direction,
        provenance: provenance.strength(&address),
        is_in_stub: false,
        offset: offset as i32,
    };
    let site = Site { sure_limit: exact_limit - (GRANULE as u8 - alignment), exact_limit, info };
    let site = builder.word(site.encode());
    match base {
        None => runtime::call(&builder, CHECK_OUTLINED, pointer.ty(), &[pointer, site]),
        Some(base) => {
            runtime::call(&builder, CHECK_OUTLINED_FROM_BASE, pointer.ty(), &[pointer, site, base])
        }
    };
}

/// Has the code after each check use the pointer that the check returns, and so not spill its own. That
/// hides where addresses come from, so it is the last step.
pub fn use_results(function: Function) {
    if !function.has("optnone") {
        return;
    }
    for block in function.blocks() {
        let mut results: FxHashMap<Value, Value> = FxHashMap::default();
        for inst in block.instructions() {
            let checked = checked_pointer(inst).filter(|&pointer| is_computed(pointer));
            if !results.is_empty() {
                for (operand, index) in inst.operands().zip(0..) {
                    if let Some(&result) = results.get(&operand) {
                        inst.set_operand(index, result);
                    }
                }
            }
            results.extend(checked.map(|pointer| (pointer, *inst)));
        }
    }
}

fn checked_pointer(inst: Inst) -> Option<Value> {
    matches!(inst.as_call()?.callee_name(), CHECK_OUTLINED | CHECK_OUTLINED_FROM_BASE)
        .then(|| inst.operand(0))
}
