//! Which expressions name a pointer that can be followed.

use super::super::search::key;
use super::super::syntax::container;
use crate::tree::{Expr, ExprKind, Function, Type, Usage};

#[derive(Clone, Copy)]
pub struct Pointer<'a> {
    /// Equal for all mentions of one pointer.
    pub key: u64,
    pub place: &'a Expr,
}

pub fn is_pointer(ty: &Type) -> bool {
    ty.referent().is_pointer() || is_owner(ty)
}

pub fn is_owner(ty: &Type) -> bool {
    ty.referent().is_std(&["unique_ptr", "shared_ptr"])
}

/// Looks through what gives the same pointer in another form.
pub fn unwrapped(value: &Expr) -> &Expr {
    match &value.without_casts().kind {
        ExprKind::Assign(target, _) => unwrapped(target),
        ExprKind::Call(call) if call.is_std(&["get", "operator->", "operator bool"]) => {
            let owner = call.object().map(Expr::without_casts).filter(|it| is_owner(&it.ty));
            owner.unwrap_or(value.without_casts())
        }
        _ => value.without_casts(),
    }
}

impl<'a> Pointer<'a> {
    /// The variable, member or element whose value this is.
    pub fn of(value: &'a Expr) -> Option<Pointer<'a>> {
        let place = unwrapped(value);
        let is_followed = is_pointer(&place.ty)
            && !place.ty.is_volatile
            && !matches!(place.kind, ExprKind::This | ExprKind::Address(_) | ExprKind::Call(_))
            && is_place(place);
        is_followed.then(|| place.spelling()).flatten().map(|key| Pointer { key, place })
    }

    /// A result that is used without being stored.
    pub fn temporary(call: &'a Expr) -> Pointer<'a> {
        Pointer { key: key(call) as u64, place: call }
    }

    /// The spellings of what selects it. A change to any of them makes it another pointer.
    pub fn inputs(&self) -> Vec<u64> {
        let mut inputs = Vec::new();
        if self.place.call().is_none() {
            self.place.each_part(Usage::Read, &mut |part, _| inputs.extend(part.spelling()));
        }
        inputs
    }

    /// Whether it is a variable of the function, or a part of one.
    pub fn is_local(&self, function: &Function) -> bool {
        let whole = std::iter::successors(Some(self.place), |part| container(part)).last();
        self.place.call().is_some()
            || whole
                .and_then(Expr::variable)
                .is_some_and(|variable| function.declares(variable) && !variable.ty.is_reference())
    }
}

fn is_place(value: &Expr) -> bool {
    match &value.without_casts().kind {
        ExprKind::Variable(_) | ExprKind::This => true,
        ExprKind::Member(inner, _)
        | ExprKind::Dereference(inner)
        | ExprKind::Address(inner)
        | ExprKind::Index(inner, _) => is_place(inner),
        ExprKind::Call(call) => call.is_std(&["operator->"]) && call.object().is_some_and(is_place),
        _ => false,
    }
}
