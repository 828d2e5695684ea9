//! A type, as clang knows it.

use std::ffi::c_int;

use clang_sys::*;

use super::{Cursor, FromRaw};

#[derive(Clone, Copy)]
pub struct Type(CXType);

impl FromRaw<CXType> for Type {
    fn from_raw(raw: CXType) -> Type {
        Type(raw)
    }
}

impl Type {
    getters! {
        spelling -> String = clang_getTypeSpelling;
        canonical -> Type = clang_getCanonicalType;
        pointee -> Type = clang_getPointeeType;
        element -> Type = clang_getArrayElementType;
        declaration -> Option<Cursor> = clang_getTypeDeclaration;
        ref_qualifier -> CXRefQualifierKind = clang_Type_getCXXRefQualifier;
        /// Negative for an incomplete or dependent type.
        size -> i64 = clang_Type_getSizeOf;
        is_plain -> bool = clang_isPODType;
        is_const -> bool = clang_isConstQualifiedType;
        is_volatile -> bool = clang_isVolatileQualifiedType;
        parameter_count -> c_int = clang_getNumArgTypes;
        template_argument_count -> c_int = clang_Type_getNumTemplateArguments;
    }

    pub fn kind(self) -> CXTypeKind {
        self.0.kind
    }

    /// Equal for equal canonical types of one unit.
    pub fn key(self) -> usize {
        self.0.data[0] as usize
    }

    pub fn unqualified(self) -> Type {
        if self.kind() == CXType_Invalid {
            return self;
        }
        // SAFETY: the type is valid, and of a unit that is never freed.
        Type(unsafe { clang_getUnqualifiedType(self.0) })
    }

    pub fn parameters(self) -> Vec<Type> {
        // SAFETY: the index is below the count.
        let parameter = |at| Type(unsafe { clang_getArgType(self.0, at as u32) });
        (0..self.parameter_count()).map(parameter).collect()
    }

    /// Returns the template arguments that are types.
    pub fn template_arguments(self) -> Vec<Type> {
        // SAFETY: the index is below the count.
        let argument =
            |at| Type(unsafe { clang_Type_getTemplateArgumentAsType(self.0, at as u32) });
        let arguments = (0..self.template_argument_count()).map(argument);
        arguments.filter(|argument| argument.kind() != CXType_Invalid).collect()
    }

    /// Unlike a cursor's children, this works for an instantiated class.
    pub fn fields(self) -> Vec<Cursor> {
        extern "C" fn push(field: CXCursor, list: CXClientData) -> CXVisitorResult {
            // SAFETY: `list` is the vector below, which nothing else uses meanwhile.
            unsafe { (*list.cast::<Vec<Cursor>>()).push(Cursor(field)) };
            CXVisit_Continue
        }
        let mut fields = Vec::<Cursor>::new();
        // SAFETY: the vector outlives the call.
        unsafe { clang_Type_visitFields(self.0, push, (&raw mut fields).cast()) };
        fields
    }
}
