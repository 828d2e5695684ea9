//! Where a pointer's value comes from.

use crate::tree::{Expr, ExprKind};

/// The standard containers whose elements end with them.
pub const OWNERS: &[&str] =
    &["array", "basic_string", "deque", "list", "map", "unordered_map", "vector"];

#[derive(Clone, Copy)]
pub enum Origin<'tree> {
    /// It is this value, or points into what this points to.
    Value(&'tree Expr),
    /// It points into this object, which is reached through no pointer.
    Object(&'tree Expr),
}

pub fn of_value(value: &Expr) -> Vec<Origin<'_>> {
    match &value.kind {
        ExprKind::Cast(inner)
        | ExprKind::DynamicCast(inner)
        | ExprKind::Move(inner)
        | ExprKind::Comma(_, inner) => of_value(inner),
        ExprKind::Address(object) => of_address(object),
        ExprKind::Conditional(_, then, otherwise) => [of_value(then), of_value(otherwise)].concat(),
        ExprKind::Arithmetic(_, operands) if value.ty.is_pointer() => {
            operands.iter().filter(|operand| operand.ty.is_pointer()).flat_map(of_value).collect()
        }
        ExprKind::Call(call) if call.is_std(&["c_str", "data"]) => {
            let container = call.object().filter(|container| container.ty.is_std(OWNERS));
            container.map_or(Vec::new(), of_address)
        }
        _ => vec![Origin::Value(value)],
    }
}

pub fn of_address(object: &Expr) -> Vec<Origin<'_>> {
    match &object.kind {
        ExprKind::Member(whole, field) if !field.ty.is_reference() => of_address(whole),
        ExprKind::Cast(whole) => of_address(whole),
        ExprKind::Dereference(pointer) | ExprKind::Index(pointer, _) => of_value(pointer),
        ExprKind::Call(call) if call.is_std(&["at", "back", "front", "operator[]"]) => {
            let container = call.object().filter(|container| container.ty.is_std(OWNERS));
            container.map_or_else(|| vec![Origin::Object(object)], of_address)
        }
        _ => vec![Origin::Object(object)],
    }
}
