use std::ffi::{CStr, CString};
use std::ptr;

use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};

use super::{Function, Type, Value, borrowed, bridge, list};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Module(pub(super) LLVMModuleRef);

pub(super) fn c_name(name: &str) -> CString {
    CString::new(name).expect("a name with no NUL")
}

impl Module {
    pub(super) fn context(self) -> LLVMContextRef {
        llvm!(LLVMGetModuleContext(self.0))
    }

    pub fn triple(self) -> String {
        llvm!(CStr::from_ptr(LLVMGetTarget(self.0))).to_string_lossy().into_owned()
    }

    pub fn source_name(self) -> String {
        let name = borrowed(|length: &mut _| llvm!(LLVMGetSourceFileName(self.0, length)));
        String::from_utf8_lossy(name).into_owned()
    }

    pub fn functions(self) -> impl Iterator<Item = Function> {
        list(llvm!(LLVMGetFirstFunction(self.0)), LLVMGetNextFunction).map(|f| Function(Value(f)))
    }

    pub fn defined_functions(self) -> impl Iterator<Item = Function> {
        self.functions().filter(|function| function.is_defined())
    }

    pub fn ifunc_resolvers(self) -> impl Iterator<Item = Function> {
        list(llvm!(LLVMGetFirstGlobalIFunc(self.0)), LLVMGetNextGlobalIFunc)
            .filter_map(|ifunc| Value(llvm!(LLVMGetGlobalIFuncResolver(ifunc))).as_function())
    }

    /// The function of this name, declared now if the module has none.
    pub fn function(self, name: &str, signature: Type) -> Function {
        let existing = Value::present(llvm!(LLVMGetNamedFunction(self.0, c_name(name).as_ptr())));
        existing.map_or_else(|| self.add_function(name, signature), Function)
    }

    pub fn add_function(self, name: &str, signature: Type) -> Function {
        Function(Value(llvm!(LLVMAddFunction(self.0, c_name(name).as_ptr(), signature.0))))
    }

    pub fn add_constructor(self, function: Function, priority: i32) {
        llvm!(bridge::ct_add_constructor(self.0, function.raw(), priority));
    }

    pub fn add_destructor(self, function: Function, priority: i32) {
        llvm!(bridge::ct_add_destructor(self.0, function.raw(), priority));
    }

    /// Whether the module has a flag of this name that is a number other than zero.
    pub fn has_flag(self, name: &str) -> bool {
        let flag = llvm!(LLVMGetModuleFlag(self.0, name.as_ptr().cast(), name.len()));
        !flag.is_null() && {
            let node = llvm!(LLVMMetadataAsValue(self.context(), flag));
            Value(llvm!(LLVMGetOperand(node, 0))).as_constant().is_some_and(|number| number != 0)
        }
    }

    /// The text that [`Module::add_note`] first stored under this name.
    pub fn note(self, name: &str) -> Option<&'static str> {
        let name = c_name(name);
        let count = llvm!(LLVMGetNamedMetadataNumOperands(self.0, name.as_ptr()));
        let mut nodes = vec![ptr::null_mut(); count as usize];
        llvm!(LLVMGetNamedMetadataOperands(self.0, name.as_ptr(), nodes.as_mut_ptr()));
        let node = *nodes.first().filter(|&&node| llvm!(LLVMGetMDNodeNumOperands(node)) == 1)?;
        let string = llvm!(LLVMGetOperand(node, 0));
        str::from_utf8(borrowed(|length: &mut _| llvm!(LLVMGetMDString(string, length)))).ok()
    }

    pub fn add_note(self, name: &str, text: &str) {
        let node = self.metadata_node(&[self.metadata_string(text)]);
        llvm!(LLVMAddNamedMetadataOperand(self.0, c_name(name).as_ptr(), node.0));
    }

    pub(super) fn metadata_node(self, items: &[Value]) -> Value {
        let mut items: Vec<_> = items.iter().map(|v| llvm!(LLVMValueAsMetadata(v.0))).collect();
        let node = llvm!(LLVMMDNodeInContext2(self.context(), items.as_mut_ptr(), items.len()));
        Value(llvm!(LLVMMetadataAsValue(self.context(), node)))
    }

    pub(super) fn metadata_string(self, text: &str) -> Value {
        let string =
            llvm!(LLVMMDStringInContext2(self.context(), text.as_ptr().cast(), text.len()));
        Value(llvm!(LLVMMetadataAsValue(self.context(), string)))
    }

    pub fn verify(self) -> Result<(), String> {
        let mut message = ptr::null_mut();
        let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
        let broken = llvm!(LLVMVerifyModule(self.0, action, &mut message)) != 0;
        let text = llvm!(CStr::from_ptr(message)).to_string_lossy().into_owned();
        llvm!(LLVMDisposeMessage(message));
        if broken { Err(text) } else { Ok(()) }
    }

    pub fn emit_error(self, message: &str) {
        llvm!(bridge::ct_emit_error(self.0, message.as_ptr().cast(), message.len()));
    }
}
