//! What an instruction does to memory.

use coretrace_abi::shadow::MAX_SPAN;
use coretrace_abi::symbols::Direction::{self, Read, Write};

use super::aarch64;
use super::vector::{self, Lanes};
use crate::ir::{Call, Inst, Opcode, Place, Value};

#[derive(Clone, Copy)]
pub struct Access {
    pub inst: Inst,
    pub pointer: Value,
    pub direction: Direction,
    pub extent: Extent,
    pub alignment: u64,
}

impl Access {
    pub fn is_checkable(&self) -> bool {
        let ty = self.pointer.ty();
        let pointer = if ty.lane_count().is_some() { ty.element() } else { ty };
        pointer.is_flat_pointer()
            && !self.pointer.is_swift_error()
            && !matches!(self.extent, Extent::Short(0))
            && !self.inst.is_unchecked()
    }
}

#[derive(Clone, Copy)]
pub enum Extent {
    /// So few bytes that one shadow byte can clear them.
    Short(u64),
    /// Any number of bytes, zero included.
    Long(Value),
    Lanes(Lanes),
}

impl Extent {
    pub fn of_length(length: Value, inst: Inst) -> Extent {
        length.as_constant().map_or(Extent::Long(length), |size| Extent::of_size(size as u64, inst))
    }

    pub fn fixed_size(self) -> Option<u64> {
        match self {
            Extent::Short(size) => Some(size),
            Extent::Long(length) => length.as_constant().map(|size| size as u64),
            Extent::Lanes(_) => None,
        }
    }

    pub fn of_size(size: u64, inst: Inst) -> Extent {
        if size <= MAX_SPAN as u64 {
            Extent::Short(size)
        } else {
            Extent::Long(inst.module().int_type(64).constant(size))
        }
    }
}

/// The accesses that `inst` makes, in order.
pub fn of(inst: Inst) -> Vec<Access> {
    let scalar = |pointer, value: Value, direction| {
        let size = vector::strided_size(inst).unwrap_or(inst.module().store_size_of(value.ty()));
        let extent = match vector::scalable_lanes(value.ty(), None, inst.module()) {
            Some(lanes) => Extent::Lanes(lanes),
            None => Extent::of_size(size, inst),
        };
        vec![Access { inst, pointer, direction, extent, alignment: inst.alignment() }]
    };
    let mut accesses = match inst.opcode() {
        Opcode::Load => scalar(inst.operand(0), *inst, Read),
        Opcode::Store => scalar(inst.operand(1), inst.operand(0), Write),
        Opcode::AtomicRmw | Opcode::CompareExchange => {
            scalar(inst.operand(0), inst.operand(1), Write)
        }
        _ => inst.as_call().map(of_call).unwrap_or_default(),
    };
    accesses.retain(Access::is_checkable);
    accesses
}

fn of_call(call: Call) -> Vec<Access> {
    let argument = |index, direction, extent| {
        let alignment = call.attributes(Place::Parameter(index)).number("align").unwrap_or(1);
        Access { inst: *call, pointer: call.operand(index), direction, extent, alignment }
    };
    let length = || Extent::of_length(call.operand(2), *call);
    let Some(intrinsic) = call.callee_name().strip_prefix("llvm.") else {
        let module = call.module();
        let copied = |index| {
            let ty = call.attributes(Place::Parameter(index)).ty("byval")?;
            Some(argument(index, Read, Extent::of_size(module.size_of(ty), *call)))
        };
        return (0..call.argument_count()).filter_map(copied).collect();
    };
    if intrinsic.starts_with("memcpy.") || intrinsic.starts_with("memmove.") {
        vec![argument(1, Read, length()), argument(0, Write, length())]
    } else if intrinsic.starts_with("memset.") {
        vec![argument(0, Write, length())]
    } else if let Some(intrinsic) = intrinsic.strip_prefix("aarch64.") {
        aarch64::access(call, intrinsic).into_iter().collect()
    } else {
        vector::access(call, intrinsic).into_iter().collect()
    }
}

/// The attribute of a function that has killed no available check when it returns; see `nofree`.
pub const NOFREE: &str = "coretrace-quiet";

/// What an instruction means for the checks around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    None,
    /// What follows might not run, or must be seen to run later, so no check moves up past it.
    KeepsOrder,
    /// Memory may be freed or poisoned here, by this thread or by one that it synchronizes with, so no
    /// earlier check is available afterwards.
    Kills,
}

pub fn effect(inst: Inst) -> Effect {
    let Some(call) = inst.as_call() else {
        return match (inst.synchronizes(), inst.is_volatile()) {
            (true, _) => Effect::Kills,
            (false, true) => Effect::KeepsOrder,
            (false, false) => Effect::None,
        };
    };
    let name = call.callee_name();
    let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if is(&["llvm.lifetime."]) && inst.is_unchecked() {
        Effect::None
    } else if is(&["llvm.lifetime.start"]) {
        // Before this, the variable is off limits.
        Effect::KeepsOrder
    } else if is(&["llvm.lifetime.end", "llvm.stackrestore"]) {
        Effect::Kills
    } else if is(&["llvm.memcpy.", "llvm.memmove.", "llvm.memset."]) {
        if inst.is_volatile() { Effect::KeepsOrder } else { Effect::None }
    } else if is_harmless_assembly(call) {
        Effect::KeepsOrder
    } else if !(call.has("nofree") && call.has("nosync")) {
        let is_nofree = call.opcode() == Opcode::Call && call.has(NOFREE);
        if is_nofree { Effect::KeepsOrder } else { Effect::Kills }
    } else if is(&["llvm."]) && call.has("willreturn") {
        Effect::None
    } else {
        Effect::KeepsOrder
    }
}

/// Assembly that only computes a value, or that only labels or aligns the code. A statement that clobbers
/// memory is meant as a barrier, and stays one.
fn is_harmless_assembly(call: Call) -> bool {
    const IDLE: [&[u8]; 5] = [b"#", b"nop", b".p2align", b".balign", b".align"];
    let Some([text, constraints]) = call.assembly() else { return false };
    let is_idle = |line: &[u8]| line.is_empty() || IDLE.iter().any(|idle| line.starts_with(idle));
    let mut statements = text.split(|byte| b"\n;".contains(byte)).map(<[u8]>::trim_ascii);
    // A star marks an operand in memory.
    let names_memory = |constraint: &[u8]| constraint == b"~{memory}" || constraint.contains(&b'*');
    !constraints.split(|&byte| byte == b',').any(names_memory)
        && (!call.is_volatile_assembly() || statements.all(is_idle))
}
