//! Source locations.

use std::ffi::{OsStr, c_char, c_uint};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use llvm_sys::debuginfo::*;
use llvm_sys::prelude::LLVMMetadataRef;

use super::{Function, Inst, Module, Value, borrowed, bridge};

#[derive(Clone, Copy, PartialEq, Eq)]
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

    /// Whether an instruction of `function` may have it.
    pub fn is_in(self, function: Function) -> bool {
        llvm!(bridge::ct_is_location_in(self.0, function.raw()))
    }
}

impl Inst {
    pub fn location(self) -> Option<Location> {
        let location = llvm!(LLVMInstructionGetDebugLoc(self.raw()));
        (!location.is_null()).then_some(Location(location))
    }

    /// Its location, if that names a line.
    pub fn line_location(self) -> Option<Location> {
        self.location().filter(|location| location.line() != 0)
    }

    pub fn set_location(self, location: Location) {
        llvm!(LLVMInstructionSetDebugLoc(self.raw(), location.0));
    }
}

impl Function {
    pub fn file(self) -> Option<PathBuf> {
        let subprogram = llvm!(LLVMGetSubprogram(self.raw()));
        if subprogram.is_null() { None } else { file_of(subprogram) }
    }
}

/// What debug information says of a variable. Unknown parts are empty.
#[derive(Default)]
pub struct Declaration {
    pub name: String,
    pub function: String,
    /// `file:line`.
    pub site: String,
}

fn declaration(scope: LLVMMetadataRef, file: LLVMMetadataRef, line: u32) -> Declaration {
    let function = borrowed(|length: &mut _| llvm!(bridge::ct_function_name(scope, length)));
    let site = (!file.is_null() && line > 0)
        .then(|| format!("{}:{line}", text(LLVMDIFileGetFilename, file).display()));
    let function = String::from_utf8_lossy(function).into_owned();
    Declaration { name: String::new(), function, site: site.unwrap_or_default() }
}

impl Location {
    pub fn as_declaration(self) -> Declaration {
        let scope = llvm!(LLVMDILocationGetScope(self.0));
        declaration(scope, llvm!(LLVMDIScopeGetFile(scope)), self.line())
    }
}

impl Function {
    pub fn as_declaration(self) -> Option<Declaration> {
        let scope = llvm!(LLVMGetSubprogram(self.raw()));
        (!scope.is_null()).then(|| {
            declaration(
                scope,
                llvm!(LLVMDIScopeGetFile(scope)),
                llvm!(LLVMDISubprogramGetLine(scope)),
            )
        })
    }
}

impl Value {
    /// The source variable that this `alloca`, argument or global holds. Line tables have none.
    pub fn declaration(self) -> Option<Declaration> {
        let variable = llvm!(bridge::ct_debug_variable(self.0));
        (!variable.is_null()).then(|| {
            let name = borrowed(|length: &mut _| llvm!(bridge::ct_variable_name(variable, length)));
            let (scope, file) =
                llvm!((LLVMDIVariableGetScope(variable), LLVMDIVariableGetFile(variable)));
            let found = declaration(scope, file, llvm!(LLVMDIVariableGetLine(variable)));
            Declaration { name: String::from_utf8_lossy(name).into_owned(), ..found }
        })
    }
}

impl Inst {
    /// Tells debuggers that this `alloca`'s variable is at `offset` from the address in `pointer`.
    pub fn describe_as_indirect(self, pointer: Inst, offset: u64) {
        llvm!(bridge::ct_describe_as_indirect(self.raw(), pointer.raw(), offset as i32));
    }
}

/// What debug information says of a member of a struct or class. Offsets and sizes are in bytes.
pub struct DebugMember {
    pub name: String,
    pub offset: u64,
    pub size: u64,
    pub parent: String,
    pub parent_size: u64,
}

impl Module {
    /// The members of every struct. Line tables have none.
    pub fn debug_members(self) -> Vec<DebugMember> {
        let mut members = Vec::new();
        extern "C" fn push(list: &mut Vec<[LLVMMetadataRef; 3]>, nodes: &[LLVMMetadataRef; 3]) {
            list.push(*nodes);
        }
        llvm!(bridge::ct_debug_members(self.0, &mut members, push));
        let name = |node| {
            let name = borrowed(|length: &mut _| llvm!(LLVMDITypeGetName(node, length)));
            String::from_utf8_lossy(name).into_owned()
        };
        let size = |node| llvm!(LLVMDITypeGetSizeInBits(node)) / 8;
        let describe = |[member, parent, named]: [LLVMMetadataRef; 3]| DebugMember {
            name: name(member),
            offset: llvm!(LLVMDITypeGetOffsetInBits(member)) / 8,
            size: size(member),
            parent: name(named),
            parent_size: size(parent),
        };
        members.into_iter().map(describe).collect()
    }
}
