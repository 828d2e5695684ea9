//! The parts of variables that are set and read.

use std::sync::Arc;

use super::super::syntax::{addressed, container, without_offset};
use crate::tree::{Expr, ExprKind, Storage, Variable};

/// The names of the members that lead to a part, from the outermost in.
pub type Members = Vec<Arc<str>>;

/// A local or what a parameter leads to, or a member of either. All the elements of an array are one
/// object, and so are all the members of a union.
#[derive(Clone)]
pub struct Object<'a> {
    pub variable: &'a Variable,
    pub members: Members,
    /// It stands for one member of a union, inside which nothing more is told apart.
    is_opaque: bool,
}

impl<'a> Object<'a> {
    pub fn whole(variable: &'a Variable) -> Object<'a> {
        Object { variable, members: Vec::new(), is_opaque: false }
    }

    /// Returns the object that `place` is, and the mention of its variable.
    pub fn of(place: &'a Expr) -> Option<(Object<'a>, &'a Expr)> {
        match &place.kind {
            ExprKind::Variable(variable) if !is_pointer_parameter(variable) => {
                Some((Object::whole(variable), place))
            }
            ExprKind::Member(_, field) => {
                let (mut object, mention) = Object::of(container(place)?)?;
                object.is_opaque |= field.is_in_union;
                Some((object.part(&[field.symbol.short_name().into()]), mention))
            }
            ExprKind::Dereference(pointer) | ExprKind::Index(pointer, _) => Object::behind(pointer),
            _ => None,
        }
    }

    /// The same for the object that a pointer leads into.
    pub fn behind(pointer: &'a Expr) -> Option<(Object<'a>, &'a Expr)> {
        let mention = without_offset(pointer);
        let (mut object, mention) = match mention.variable() {
            Some(variable) if is_pointer_parameter(variable) => (Object::whole(variable), mention),
            _ => Object::of(addressed(pointer)?)?,
        };
        // Through another type, the members have other names.
        let (seen, real) = (pointer.ty.target(), without_offset(pointer).ty.target());
        object.is_opaque |= seen.identity != real.identity;
        Some((object, mention))
    }

    pub fn part(&self, members: &[Arc<str>]) -> Object<'a> {
        let mut part = self.clone();
        part.members.extend(members.iter().filter(|_| !self.is_opaque).cloned());
        part
    }

    pub fn is(&self, other: &Object) -> bool {
        self.variable.id() == other.variable.id() && self.members == other.members
    }

    pub fn overlaps(&self, other: &Object) -> bool {
        self.variable.id() == other.variable.id()
            && self.members.iter().zip(&other.members).all(|(a, b)| a == b)
    }

    pub fn name(&self) -> String {
        let named = self.members.iter().filter(|member| !member.is_empty());
        named.fold(self.variable.symbol.name.to_string(), |whole, name| whole + "." + name)
    }
}

fn is_pointer_parameter(variable: &Variable) -> bool {
    variable.storage == Storage::Parameter && variable.ty.is_pointer()
}
