//! `--ct-field-bounds`: checks that an access through an array member stays in that member.
//!
//! It runs before the optimizer, while address computations still name struct types. The last member
//! of a struct, and arrays of at most one element, are spared: C programs allocate past those.

use coretrace_abi::symbols::member_overflow;

use super::member_records::{Field, MemberRecords};
use super::spans;
use crate::analysis::address::Address;
use crate::analysis::libc_calls::Library;
use crate::backend::cold::ColdBlocks;
use crate::backend::runtime;
use crate::ir::{Function, Inst, Module, Opcode, Type, Value};

struct Member {
    start: Value,
    field: Field,
}

pub fn check(function: Function, library: &Library, records: &mut MemberRecords) {
    let module = function.module();
    let mut cold_blocks = ColdBlocks::new(function);
    let members_of = |pointer, user| members_around(pointer, user, module);
    spans::for_each(function, library, members_of, |builder, span, member| {
        let (parent, field) = member.field;
        let leaves = span.leaves(builder, member.start, module.size_of(parent.field(field)));
        let cold = cold_blocks.add(leaves).builder;
        let arguments = [span.pointer, span.size, member.start, records.of(member.field)];
        runtime::call(&cold, member_overflow(span.direction), module.void_type(), &arguments);
    });
    cold_blocks.connect();
}

/// The array members that `pointer` was derived through, by indexing or decay.
fn members_around(pointer: Value, user: Inst, module: Module) -> Vec<Member> {
    let mut members = Vec::new();
    let (mut at, mut is_in_struct) = (pointer, false);
    while at.opcode() == Opcode::Gep {
        let (ty, start) = (at.gep_source_type(), at.operand(0));
        // Byte arithmetic that is then cast to a struct is `container_of`, which means to leave.
        if is_in_struct && ty.integer_bits() == Some(8) {
            break;
        }
        is_in_struct |= ty.is_struct();
        // In a constant, LLVM 16 carries an index that is too large over into the first one.
        let enters_array = ty.is_array()
            && at.operands().count() > 2
            && (at.operand(1).as_constant() == Some(0) || at.as_inst().is_none());
        if enters_array && module.size_of(ty) > module.size_of(ty.element()) {
            let is_entered = |&(parent, field): &Field| match parent.field(field) {
                member if parent.is_named_struct() => member == ty,
                initializer => module.size_of(initializer) == module.size_of(ty),
            };
            let field = array_member_at(start, module).filter(is_entered);
            members.extend(field.map(|field| Member { start, field }));
        }
        at = start;
    }
    // Clang folds a global's member and its decay into one constant. That may also be an offset into
    // the whole struct, which only a string function cannot mean.
    let name = user.as_call().map_or("", |call| call.callee_name().trim_start_matches('_'));
    if members.is_empty() && pointer.as_inst().is_none() && name.starts_with('s') {
        let field = array_member_at(pointer, module).filter(|(parent, _)| parent.is_named_struct());
        members.extend(field.map(|field| Member { start: pointer, field }));
    }
    members
}

/// The checkable array member that `pointer` selects.
fn array_member_at(pointer: Value, module: Module) -> Option<Field> {
    let (parent, field) = if pointer.as_inst().is_some() {
        let is_field = pointer.opcode() == Opcode::Gep && pointer.operands().count() == 3;
        let parent = is_field.then(|| pointer.gep_source_type()).filter(|ty| ty.is_struct())?;
        (parent, pointer.operand(2).as_constant()? as u32)
    } else {
        let address = Address::of(pointer, module);
        let global = address.base.root.as_global().filter(|_| address.base.terms.is_empty())?;
        array_field_at(global.content_type(), u64::try_from(address.offset).ok()?, module)?
    };
    let (ty, followers) = (parent.field(field), parent.field_count() - field - 1);
    let is_checkable = if parent.is_named_struct() {
        ty.is_array() && followers > 0 && module.size_of(ty) > module.size_of(ty.element())
    } else {
        // Bytes at the end of an initializer may be padding, or the rest of a union.
        let is_bytes = |ty: Type| ty.is_array() && ty.element().integer_bits() == Some(8);
        followers > 1 || followers == 1 && !is_bytes(parent.field(field + 1))
    };
    is_checkable.then_some((parent, field))
}

/// The outermost struct inside `ty` that has an array field at `offset`, and that field's number.
fn array_field_at(ty: Type, offset: u64, module: Module) -> Option<Field> {
    if ty.is_array() {
        return array_field_at(
            ty.element(),
            offset.checked_rem(module.size_of(ty.element()))?,
            module,
        );
    }
    let fields = 0..if ty.is_struct() { ty.field_count() } else { 0 };
    let field = fields.rev().find(|&field| module.field_offset(ty, field) <= offset)?;
    match offset - module.field_offset(ty, field) {
        0 if !may_be_array(ty) && may_be_array(ty.field(field)) => Some((ty, field)),
        inside => array_field_at(ty.field(field), inside, module),
    }
}

/// Clang gives an initializer a type of its own where that is shorter. An array is then an unnamed
/// packed struct, and a struct around it is unnamed too.
fn may_be_array(ty: Type) -> bool {
    ty.is_array() || ty.is_packed_struct() && !ty.is_named_struct()
}
