//! Attributes of functions and calls. A name is one of LLVM's keywords, or else a string key.

use llvm_sys::core::*;
use llvm_sys::prelude::LLVMAttributeRef;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMAttributeReturnIndex};

use super::{Call, Function, Type, Value, borrowed};

#[derive(Clone, Copy)]
pub enum Place {
    Function,
    Result,
    Parameter(u32),
}

/// The attributes at one place of one function or call.
#[derive(Clone, Copy)]
pub struct Attributes {
    owner: Value,
    is_call: bool,
    index: u32,
}

impl Function {
    pub fn attributes(self, place: Place) -> Attributes {
        Attributes::new(*self, false, place)
    }

    pub fn has(self, attribute: &str) -> bool {
        self.attributes(Place::Function).has(attribute)
    }
}

impl Call {
    pub fn attributes(self, place: Place) -> Attributes {
        Attributes::new(**self, true, place)
    }

    /// Whether the call or its callee has this function attribute.
    pub fn has(self, attribute: &str) -> bool {
        self.attributes(Place::Function).has(attribute)
            || self.callee().is_some_and(|callee| callee.has(attribute))
    }
}

fn keyword(name: &str) -> Option<u32> {
    let kind = llvm!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()));
    (kind != 0).then_some(kind)
}

impl Attributes {
    fn new(owner: Value, is_call: bool, place: Place) -> Self {
        let index = match place {
            Place::Function => LLVMAttributeFunctionIndex,
            Place::Result => LLVMAttributeReturnIndex,
            Place::Parameter(index) => index + 1,
        };
        Attributes { owner, is_call, index }
    }

    fn find(self, name: &str) -> Option<LLVMAttributeRef> {
        let (owner, key, length) = (self.owner.0, name.as_ptr().cast(), name.len() as u32);
        let found = llvm!(match (keyword(name), self.is_call) {
            (Some(kind), true) => LLVMGetCallSiteEnumAttribute(owner, self.index, kind),
            (Some(kind), false) => LLVMGetEnumAttributeAtIndex(owner, self.index, kind),
            (None, true) => LLVMGetCallSiteStringAttribute(owner, self.index, key, length),
            (None, false) => LLVMGetStringAttributeAtIndex(owner, self.index, key, length),
        });
        (!found.is_null()).then_some(found)
    }

    pub fn has(self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub fn text(self, key: &str) -> Option<&'static str> {
        let attribute = self.find(key).filter(|&found| llvm!(LLVMIsStringAttribute(found)) != 0)?;
        let text = borrowed(|length: &mut _| llvm!(LLVMGetStringAttributeValue(attribute, length)));
        str::from_utf8(text).ok()
    }

    pub fn number(self, name: &str) -> Option<u64> {
        let attribute = self.find(name).filter(|&found| llvm!(LLVMIsEnumAttribute(found)) != 0)?;
        Some(llvm!(LLVMGetEnumAttributeValue(attribute)))
    }

    pub fn ty(self, name: &str) -> Option<Type> {
        let attribute = self.find(name).filter(|&found| llvm!(LLVMIsTypeAttribute(found)) != 0)?;
        Some(Type(llvm!(LLVMGetTypeAttributeValue(attribute))))
    }

    pub fn add(self, name: &str) {
        self.set_number(name, 0);
    }

    /// For a pointer parameter. LLVM 21 replaced the first keyword with `captures(none)`.
    pub fn forbid_capture(self) {
        self.add(if keyword("nocapture").is_some() { "nocapture" } else { "captures" });
    }

    pub fn set_number(self, name: &str, number: u64) {
        let context = llvm!(LLVMGetTypeContext(self.owner.ty().0));
        let kind = keyword(name).expect("one of LLVM's attributes");
        self.attach(llvm!(LLVMCreateEnumAttribute(context, kind, number)));
    }

    pub fn set_text(self, key: &str, text: &str) {
        let context = llvm!(LLVMGetTypeContext(self.owner.ty().0));
        let [(key, key_length), (text, length)] =
            [key, text].map(|part| (part.as_ptr().cast(), part.len() as u32));
        self.attach(llvm!(LLVMCreateStringAttribute(context, key, key_length, text, length)));
    }

    fn attach(self, attribute: LLVMAttributeRef) {
        let attach = if self.is_call { LLVMAddCallSiteAttribute } else { LLVMAddAttributeAtIndex };
        llvm!(attach(self.owner.0, self.index, attribute));
    }

    pub fn remove(self, name: &str) {
        let (owner, key, length) = (self.owner.0, name.as_ptr().cast(), name.len() as u32);
        llvm!(match (keyword(name), self.is_call) {
            (Some(kind), true) => LLVMRemoveCallSiteEnumAttribute(owner, self.index, kind),
            (Some(kind), false) => LLVMRemoveEnumAttributeAtIndex(owner, self.index, kind),
            (None, true) => LLVMRemoveCallSiteStringAttribute(owner, self.index, key, length),
            (None, false) => LLVMRemoveStringAttributeAtIndex(owner, self.index, key, length),
        });
    }
}
