//! Recognizes a header's function in the units that include it.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use rustc_hash::FxHasher;

use super::{Calls, Fingerprint};
use crate::tree::{ExprKind, Function, Origin, Type, Unit};

/// Returns one for each function. It differs where macros or template arguments have made the
/// function, or one that it reaches in the unit, mean something else.
pub fn fingerprints(unit: &Unit, calls: &Calls, roots: &[usize]) -> Vec<Fingerprint> {
    let mut all = vec![0; unit.functions.len()];
    for index in calls.reach(roots.iter().copied()) {
        let mut hasher = FxHasher::default();
        hash_function(unit, &unit.functions[index], &mut hasher);
        // The order of the callees is that of the unit's `#include`s, and must not count.
        let callees = calls.callees(index).iter().map(|&callee| all[callee]);
        callees.fold(0, u64::wrapping_add).hash(&mut hasher);
        all[index] = hasher.finish();
    }
    all
}

/// Names stand in for ids, since what is `static` has another id in each unit.
fn hash_function(unit: &Unit, function: &Function, hasher: &mut FxHasher) {
    let Function { site, declaration, .. } = function;
    (unit.files.get(site.file as usize), site.line, site.column, unit.predates_cxx11).hash(hasher);
    (&declaration.full_name, unit.address_taken.contains(&declaration.symbol.id)).hash(hasher);
    if function.origin == Origin::Instantiation {
        declaration.symbol.id.hash(hasher);
    }
    function.parameters.iter().for_each(|parameter| hash_type(&parameter.ty, hasher));
    function.body.each_statement(&mut |statement| discriminant(statement).hash(hasher));
    function.body.each_expression(&mut |expression, _| {
        (discriminant(&expression.kind), expression.site.line, expression.site.column).hash(hasher);
        hash_type(&expression.ty, hasher);
        match &expression.kind {
            ExprKind::Constant(value) => value.hash(hasher),
            ExprKind::String(text) => text.hash(hasher),
            ExprKind::Function(callee) => callee.name.hash(hasher),
            ExprKind::Variable(variable) => variable.symbol.name.hash(hasher),
            ExprKind::Member(_, field) => field.symbol.name.hash(hasher),
            ExprKind::Call(call) => call.name.hash(hasher),
            ExprKind::Compare(comparison, ..) => comparison.hash(hasher),
            ExprKind::Arithmetic(operator, ..) | ExprKind::Update(_, operator, ..) => {
                operator.hash(hasher)
            }
            _ => {}
        }
    });
}

fn hash_type(ty: &Type, hasher: &mut FxHasher) {
    (discriminant(&ty.kind), ty.size, ty.is_const, ty.is_unsigned).hash(hasher);
}
