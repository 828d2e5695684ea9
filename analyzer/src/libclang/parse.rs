//! Loads the library, and parses a unit.

use std::ffi::{CStr, CString, c_uint};
use std::ptr;

use anyhow::{Result, anyhow, ensure};
use clang_sys::*;

use super::{Cursor, File, FromRaw};

pub struct TranslationUnit {
    raw: CXTranslationUnit,
    /// What stood between the quotes or brackets of each `#include`.
    pub include_names: Vec<String>,
}

/// Goes through the indexer, because only it can skip the function bodies of system headers while
/// it keeps those of the project's. That halves the time.
pub fn parse(command: &[String], full_parse: bool) -> Result<TranslationUnit> {
    clang_sys::load().map_err(|error| anyhow!(error))?;
    ensure!(
        clang_getCursorBinaryOperatorKind::is_loaded(),
        "this libclang is older than 17; install a newer one, or name one in LIBCLANG_PATH"
    );
    let words = command.iter().map(|word| CString::new(&**word)).collect::<Result<Vec<_>, _>>()?;
    let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
    let skipping = if full_parse { 0 } else { CXIndexOptSkipParsedBodiesInSession };
    // Without the last, function templates are never instantiated.
    let options =
        skipping | CXIndexOptSuppressWarnings | CXIndexOptIndexImplicitTemplateInstantiations;
    let mut callbacks =
        IndexerCallbacks { ppIncludedFile: Some(note_include), ..Default::default() };
    let mut include_names = Vec::<String>::new();
    let mut raw = ptr::null_mut();
    // SAFETY: every pointer outlives the call, and each count is that of its array.
    let status = unsafe {
        clang_indexSourceFileFullArgv(
            clang_IndexAction_create(clang_createIndex(0, 0)),
            (&raw mut include_names).cast(),
            &mut callbacks,
            size_of::<IndexerCallbacks>() as c_uint,
            options,
            ptr::null(),
            pointers.as_ptr(),
            pointers.len().try_into()?,
            ptr::null_mut(),
            0,
            &mut raw,
            CXTranslationUnit_None,
        )
    };
    ensure!(status != CXError_Crashed, "libclang crashed");
    ensure!(!raw.is_null(), "libclang cannot run the compile command");
    Ok(TranslationUnit { raw, include_names })
}

extern "C" fn note_include(
    names: CXClientData,
    info: *const CXIdxIncludedFileInfo,
) -> CXIdxClientFile {
    // SAFETY: `names` is the vector in `parse`, which waits meanwhile; `info` is valid in a callback.
    let (names, name) =
        unsafe { (&mut *names.cast::<Vec<String>>(), CStr::from_ptr((*info).filename)) };
    names.push(name.to_string_lossy().into());
    ptr::null_mut()
}

impl TranslationUnit {
    pub fn root(&self) -> Cursor {
        // SAFETY: the unit is never freed.
        Cursor(unsafe { clang_getTranslationUnitCursor(self.raw) })
    }

    /// Each as clang prints it.
    pub fn errors(&self) -> Vec<String> {
        // SAFETY: the indexes are below the count, and the diagnostics belong to the unit.
        unsafe {
            let options = clang_defaultDiagnosticDisplayOptions();
            (0..clang_getNumDiagnostics(self.raw))
                .map(|index| clang_getDiagnostic(self.raw, index))
                .filter(|&found| clang_getDiagnosticSeverity(found) >= CXDiagnostic_Error)
                .map(|error| String::from_raw(clang_formatDiagnostic(error, options)))
                .collect()
        }
    }

    /// The source and every header, once for each time that it was entered.
    pub fn files(&self) -> Vec<File> {
        extern "C" fn push(file: CXFile, _: *mut CXSourceLocation, _: c_uint, list: CXClientData) {
            // SAFETY: `list` is the vector below, which nothing else uses meanwhile.
            unsafe { (*list.cast::<Vec<CXFile>>()).push(file) };
        }
        let mut files = Vec::<CXFile>::new();
        // SAFETY: the vector outlives the call.
        unsafe { clang_getInclusions(self.raw, push, (&raw mut files).cast()) };
        files.into_iter().map(|raw| File { unit: self.raw, raw }).collect()
    }
}
