//! Source locations.

use std::ffi::{OsStr, c_char, c_uint};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use llvm_sys::debuginfo::*;
use llvm_sys::prelude::LLVMMetadataRef;

use super::{Function, Inst, borrowed};

#[derive(Clone, Copy)]
pub struct Location(pub(super) LLVMMetadataRef);

fn text(
    get: unsafe extern "C" fn(LLVMMetadataRef, *mut c_uint) -> *const c_char,
    node: LLVMMetadataRef,
) -> &'static Path {
    Path::new(OsStr::from_bytes(borrowed(|length: &mut _| llvm!(get(node, length)))))
}

fn file_of(scope: LLVMMetadataRef) -> Option<PathBuf> {
    let file = llvm!(LLVMDIScopeGetFile(scope));
    (!file.is_null())
        .then(|| text(LLVMDIFileGetDirectory, file).join(text(LLVMDIFileGetFilename, file)))
}

impl Location {
    /// Zero when the optimizer merged instructions from several lines.
    pub fn line(self) -> u32 {
        llvm!(LLVMDILocationGetLine(self.0))
    }

    /// The file of the innermost inlined function.
    pub fn file(self) -> Option<PathBuf> {
        file_of(llvm!(LLVMDILocationGetScope(self.0)))
    }
}

impl Inst {
    pub fn location(self) -> Option<Location> {
        let location = llvm!(LLVMInstructionGetDebugLoc(self.raw()));
        (!location.is_null()).then_some(Location(location))
    }
}

impl Function {
    pub fn file(self) -> Option<PathBuf> {
        let subprogram = llvm!(LLVMGetSubprogram(self.raw()));
        if subprogram.is_null() { None } else { file_of(subprogram) }
    }
}
