//! Types.

use std::rc::Rc;

use clang_sys::*;

use super::{Lowering, copying, symbols};
use crate::libclang::{self, Cursor};
use crate::tree::{Record, Type, TypeKind};

impl Lowering<'_> {
    pub(super) fn ty(&mut self, written: libclang::Type) -> Rc<Type> {
        if let Some(known) = self.types.get(&written.key()) {
            return known.clone();
        }
        let canonical = written.canonical();
        let ty = self.types.get(&canonical.key()).cloned().unwrap_or_else(|| {
            Rc::new(Type {
                kind: self.type_kind(canonical),
                is_const: canonical.is_const(),
                is_volatile: canonical.is_volatile(),
                is_unsigned: (CXType_Bool..=CXType_UInt128).contains(&canonical.kind()),
                size: has_size(canonical).then(|| canonical.size().try_into().ok()).flatten(),
                has_variable_length: has_variable_length(canonical),
                identity: canonical.unqualified().key(),
            })
        });
        self.types.extend([written, canonical].map(|spelling| (spelling.key(), ty.clone())));
        ty
    }

    fn type_kind(&mut self, ty: libclang::Type) -> TypeKind {
        match (ty.kind(), ty.declaration()) {
            (CXType_Void, _) => TypeKind::Void,
            (CXType_Bool, _) => TypeKind::Bool,
            (CXType_Char_U..=CXType_NullPtr | CXType_MemberPointer, _) => TypeKind::Number,
            (CXType_Pointer, _) => TypeKind::Pointer(self.ty(ty.pointee())),
            (CXType_LValueReference, _) => TypeKind::LvalueReference(self.ty(ty.pointee())),
            (CXType_RValueReference, _) => TypeKind::RvalueReference(self.ty(ty.pointee())),
            (CXType_ConstantArray | CXType_IncompleteArray | CXType_VariableArray, _) => {
                TypeKind::Array(self.ty(ty.element()))
            }
            (CXType_Enum, Some(declaration)) => {
                TypeKind::Enum { enumerators: declaration.children().len() }
            }
            (CXType_Record, Some(declaration)) => {
                let destructor = destructor(declaration);
                TypeKind::Record(Record {
                    name: symbols::plain_name(declaration),
                    is_std: symbols::is_std(declaration),
                    is_plain: ty.is_plain(),
                    copying: self.copyings.of(ty),
                    length: array_length(ty, declaration),
                    is_fatal: destructor.is_some_and(|it| self.callee(it).is_noreturn.get()),
                    destructor: destructor
                        .filter(|it| !it.is_in_system_header())
                        .map(|it| self.symbol_id(it)),
                })
            }
            _ => TypeKind::Unknown,
        }
    }
}

/// The standard library's are of no interest, and take long to find.
fn destructor(class: Cursor) -> Option<Cursor> {
    let members = copying::members(Some(class).filter(|&class| !symbols::is_std(class))?)?;
    members.into_iter().find(|member| member.kind() == CXCursor_Destructor)
}

fn has_variable_length(ty: libclang::Type) -> bool {
    ty.kind() == CXType_VariableArray
        || ty.kind() == CXType_ConstantArray && has_variable_length(ty.element())
}

fn array_length(ty: libclang::Type, class: Cursor) -> Option<i64> {
    let is_array = symbols::plain_name(class) == "array" && symbols::is_std(class);
    let spelling = is_array.then(|| ty.spelling())?;
    spelling.rsplit_once(", ")?.1.trim_end_matches(|it: char| !it.is_ascii_digit()).parse().ok()
}

/// libclang crashes when it is asked the size of some other types, such as placeholders.
fn has_size(ty: libclang::Type) -> bool {
    match ty.kind() {
        CXType_ConstantArray => has_size(ty.element()),
        CXType_Complex | CXType_Vector | CXType_ExtVector | CXType_Atomic
        | CXType_MemberPointer => true,
        kind => matches!(
            kind,
            CXType_Bool..=CXType_NullPtr | CXType_Pointer | CXType_Enum | CXType_Record
        ),
    }
}
