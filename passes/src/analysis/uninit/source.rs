//! The values that can be unwritten in their own right, and what their bits would prove.

use coretrace_abi::uninit::{Evidence, WORD};

use crate::analysis::address::Address;
use crate::ir::{Call, Function, Module, Opcode, Place, Type, Value};

/// The name of a template starts with this. Until the optimizer is done, its description follows.
pub const TEMPLATE: &str = "coretrace.unwritten.";

/// The attribute of a function that returns a scalar in its source. A small struct may look like one.
pub const SCALAR_RESULT: &str = "coretrace-scalar-result";
pub const STRUCT_RESULT: &str = "coretrace-struct-result";

/// The bits of a value that can change what a use does. All are set for a vector, or a wider integer.
pub type Demand = u64;

pub fn all_bits(ty: Type) -> Demand {
    match ty.integer_bits() {
        Some(bits @ ..64) => (1 << bits) - 1,
        _ => u64::MAX,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Source {
    pub value: Value,
    pub evidence: Evidence,
    /// The part of the value that is tested, in bytes.
    pub offset: u8,
    pub size: u8,
    /// Whether it is a part of a struct that was passed or returned, and so has no address to report.
    pub is_in_register: bool,
}

impl Source {
    pub fn of(value: Value, demand: Demand, module: Module) -> Option<Source> {
        let root = loaded_root(value, module);
        let is_in_register = root.map_or_else(|| is_struct_part(value), is_passed_by_value);
        let whole = u8::try_from(module.store_size_of(value.ty())).ok();
        let whole = whole.filter(|_| root.is_some() || is_in_register)?;
        let source =
            |evidence, offset, size| Source { value, evidence, offset, size, is_in_register };
        let (ty, word) = (value.ty(), WORD as u8);
        let found = match whole {
            _ if root.is_some_and(is_template) => source(Evidence::Certain, 0, whole),
            _ if root.and_then(Value::as_global).is_some_and(|it| it.is_constant()) => return None,
            _ if ty.lane_count().is_some() => {
                (whole > 2 * word && whole % word == 0 && !is_in_register).then_some(())?;
                source(Evidence::Word, 0, whole)
            }
            _ if !ty.is_scalar() => return None,
            1 if is_bool(value) => source(Evidence::Invalid, 0, 1),
            1 | 2 => source(Evidence::Narrow, 0, whole),
            4 | 8.. if ty.integer_bits().is_none_or(|bits| bits > 64) => {
                let evidence = if whole == word { Evidence::Word } else { Evidence::Wide };
                (demand == u64::MAX).then(|| source(evidence, 0, whole.min(2 * word)))?
            }
            4 | 8 => {
                let evidence =
                    if demand.count_ones() < 32 { Evidence::Narrow } else { Evidence::Word };
                match (demand as u32, demand >> 32) {
                    (_, 0) => source(evidence, 0, word),
                    // Only the low half of a number is watched as it is stored.
                    (0, _) if !is_one_number(value) => source(evidence, word, word),
                    _ => source(evidence, 0, whole),
                }
            }
            _ => return None,
        };
        // No store made the narrow parts of a register, so no honest one was seen.
        (!is_in_register || matches!(found.evidence, Evidence::Word | Evidence::Wide))
            .then_some(found)
    }

    /// Whether it may be a counter.
    pub fn may_drift(self) -> bool {
        self.evidence == Evidence::Word
            && self.offset == 0
            && !self.is_in_register
            && self.value.ty().integer_bits().is_some()
    }

    /// Whether it proves nothing without the memory around it, and so must be tested before that can
    /// change. A word needs that only if it is an element or has drifted.
    pub fn needs_memory(self) -> bool {
        self.evidence != Evidence::Certain && !(WORD..=2 * WORD).contains(&self.size.into())
    }
}

fn loaded_root(value: Value, module: Module) -> Option<Value> {
    let load = value.as_inst().filter(|it| it.opcode() == Opcode::Load)?;
    let pointer = load.operand(0);
    let is_plain = pointer.ty().is_flat_pointer() && !load.is_atomic() && !load.is_unchecked();
    is_plain.then(|| Address::of(pointer, module).base.root)
}

pub fn is_template(root: Value) -> bool {
    root.as_global().is_some() && root.name().starts_with(TEMPLATE)
}

/// Whether a load is the source's own, and not one that the optimizer made for two members.
fn is_one_number(value: Value) -> bool {
    let load = value.as_inst().filter(|it| it.opcode() == Opcode::Load);
    load.is_some_and(|it| it.has_metadata("tbaa") || it.block().function().has("optnone"))
}

fn is_bool(value: Value) -> bool {
    let Some(load) = value.as_inst().filter(|it| it.opcode() == Opcode::Load) else { return false };
    // Unoptimized code has no ranges, but truncates nothing else to a bit.
    let makes_bit =
        |user: Value| user.opcode() == Opcode::Truncate && user.ty().integer_bits() == Some(1);
    load.has_range_of_bool()
        || load.block().function().has("optnone") && load.users().any(makes_bit)
}

fn attributes_of(parameter: Value) -> Option<crate::ir::Attributes> {
    let function = parameter.as_parameter_of()?;
    let index = (0..function.parameter_count()).find(|&it| function.parameter(it) == parameter)?;
    Some(function.attributes(Place::Parameter(index)))
}

fn is_passed_by_value(root: Value) -> bool {
    attributes_of(root).is_some_and(|it| it.has("byval"))
}

/// Whether the value is a parameter or a result that holds some of a struct, unwritten parts included.
pub fn is_struct_part(value: Value) -> bool {
    let whole = if value.opcode() == Opcode::ExtractValue { value.operand(0) } else { value };
    match (whole.as_call(), attributes_of(whole)) {
        (Some(call), _) => returns_struct(call),
        (_, Some(it)) => !["noundef", "sret", "byval"].iter().any(|name| it.has(name)),
        _ => false,
    }
}

fn returns_struct(call: Call) -> bool {
    let is_known = |callee: Function| callee.has(STRUCT_RESULT) || callee.name().starts_with("_Z");
    !call.is_assembly()
        && !call.attributes(Place::Result).has("noundef")
        && !call.callee().is_some_and(|callee| callee.is_intrinsic() || callee.has(SCALAR_RESULT))
        && (call.ty().is_struct() || call.callee().is_some_and(is_known))
}
