//! Types, reduced to what the rules ask about.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{SymbolId, shared};

#[derive(Serialize, Deserialize)]
pub struct Type {
    pub kind: TypeKind,
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_unsigned: bool,
    /// The size in bytes, if the type is complete.
    pub size: Option<u64>,
    /// It is an array whose size only a run knows.
    pub has_variable_length: bool,
    /// Equal for types that differ at most in `const` and `volatile`.
    pub identity: usize,
}

#[derive(Serialize, Deserialize)]
pub enum TypeKind {
    Void,
    Bool,
    Number,
    Enum {
        enumerators: usize,
    },
    Pointer(#[serde(with = "shared")] Rc<Type>),
    LvalueReference(Rc<Type>),
    RvalueReference(#[serde(with = "shared")] Rc<Type>),
    Array(Rc<Type>),
    Record(Record),
    /// A type that is not described, such as one that depends on a template parameter.
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// The name without scope or template arguments.
    pub name: String,
    pub is_std: bool,
    pub copying: Copying,
    /// The number of elements of a `std::array`.
    pub length: Option<i64>,
    /// It is plain old data, to which a declaration alone gives no value.
    pub is_plain: bool,
    /// Its destructor does not return, as that of a fatal message in a log does.
    pub is_fatal: bool,
    /// The destructor, if the project declares one.
    pub destructor: Option<SymbolId>,
}

/// What a copy involves. A class has the greatest of its parts' values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Copying {
    /// Moving it copies it too.
    Cheap,
    Costly,
    Unknown,
    Forbidden,
}

impl Type {
    /// The type itself, unless it is a reference.
    pub fn referent(&self) -> &Type {
        match &self.kind {
            TypeKind::LvalueReference(referent) | TypeKind::RvalueReference(referent) => referent,
            _ => self,
        }
    }

    /// What a pointer or reference leads to, or else the type itself.
    pub fn target(&self) -> &Type {
        match &self.referent().kind {
            TypeKind::Pointer(pointee) => pointee,
            _ => self.referent(),
        }
    }

    pub fn is_reference(&self) -> bool {
        matches!(self.kind, TypeKind::LvalueReference(_) | TypeKind::RvalueReference(_))
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.kind, TypeKind::Pointer(_))
    }

    pub fn is_scalar(&self) -> bool {
        use TypeKind::*;
        matches!(self.kind, Bool | Number | Enum { .. } | Pointer(_))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.kind, TypeKind::Unknown)
    }

    pub fn record(&self) -> Option<&Record> {
        match &self.kind {
            TypeKind::Record(record) => Some(record),
            _ => None,
        }
    }

    pub fn is_std(&self, names: &[&str]) -> bool {
        self.record().is_some_and(|record| record.is_std && names.contains(&&*record.name))
    }

    pub fn is_smart_pointer(&self) -> bool {
        self.is_std(&["unique_ptr", "shared_ptr", "weak_ptr"])
    }

    pub fn copying(&self) -> Copying {
        match &self.kind {
            TypeKind::Record(record) => record.copying,
            TypeKind::Array(element) => element.copying(),
            TypeKind::Unknown => Copying::Unknown,
            _ => Copying::Cheap,
        }
    }
}
