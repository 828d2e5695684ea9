//! The identifiers that type tests take, and that vtables list.

use std::ptr;

use llvm_sys::core::*;

use super::{Global, Value, borrowed};

impl Value {
    /// The text of a metadata string.
    pub fn metadata_text(self) -> Option<&'static str> {
        Value::present(llvm!(LLVMIsAMDString(self.0)))?;
        str::from_utf8(borrowed(|length: &mut _| llvm!(LLVMGetMDString(self.0, length)))).ok()
    }
}

impl Global {
    /// The identifier in each `!type` attachment, which is a pair of an offset and that.
    pub fn type_ids(self) -> Vec<Value> {
        let context = llvm!(LLVMGetTypeContext(self.ty().0));
        let kind = llvm!(LLVMGetMDKindIDInContext(context, c"type".as_ptr(), 4));
        let mut count = 0;
        let entries = llvm!(LLVMGlobalCopyAllMetadata(self.raw(), &mut count));
        let ids = (0..count as u32)
            .filter(|&index| llvm!(LLVMValueMetadataEntriesGetKind(entries, index)) == kind)
            .filter_map(|index| {
                let node = llvm!(LLVMValueMetadataEntriesGetMetadata(entries, index));
                let (node, mut pair) =
                    (llvm!(LLVMMetadataAsValue(context, node)), [ptr::null_mut(); 2]);
                (llvm!(LLVMGetMDNodeNumOperands(node)) == 2).then_some(())?;
                llvm!(LLVMGetMDNodeOperands(node, pair.as_mut_ptr()));
                Value::present(pair[1])
            })
            .collect();
        llvm!(LLVMDisposeValueMetadataEntries(entries));
        ids
    }
}
