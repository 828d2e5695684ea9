//! Loads the library, and parses a unit.

use std::any::Any;
use std::ffi::{CStr, CString, c_uint, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::ptr;

use anyhow::{Result, anyhow, ensure};
use clang_sys::*;

use super::diagnostics::Errors;
use super::exports::{self, StandIn};
use super::{Cursor, File};
use crate::input::modules;

pub struct TranslationUnit {
    /// Null if there are errors, and libclang kept no unit, as when it cannot read a module.
    raw: CXTranslationUnit,
    errors: Errors,
    /// What stood between the quotes or brackets of each `#include`.
    pub include_names: Vec<String>,
}

/// What the indexer's callbacks share.
struct Indexing<'a> {
    include_names: Vec<String>,
    /// The unit, which is known from the first use of a name outside system headers.
    unit: Option<CXTranslationUnit>,
    errors: Errors,
    visit: &'a mut dyn FnMut(Cursor),
    panic: Option<Box<dyn Any + Send>>,
}

/// Calls `visit` with the root of the tree, unless the unit has errors or declares nothing. If the
/// unit has to be parsed again, the last call counts.
pub fn parse(
    command: &[String],
    full_parse: bool,
    visit: &mut dyn FnMut(Cursor),
) -> Result<TranslationUnit> {
    File::forget_kept();
    let mut attempt = |stand_ins: &[StandIn]| {
        let unit = index(command, stand_ins, full_parse, visit)?;
        if !unit.errors.is_stopped_by_warnings {
            return Ok(unit);
        }
        index(&[command, &["-w".to_owned()]].concat(), stand_ins, full_parse, visit)
    };
    if command.iter().any(|word| word == modules::INTERFACE)
        && let Ok(outline) = without_bodies(command, CXTranslationUnit_None)
    {
        let unit = attempt(&exports::stand_ins(root(outline.raw), &outline.files()))?;
        // Errors are reported of the real text only.
        if unit.errors().is_empty() {
            return Ok(unit);
        }
    }
    attempt(&[])
}

/// Only the indexer can skip the function bodies of system headers while it keeps those of the
/// project's. The visit has to happen before the indexer returns: afterwards, reading from a
/// precompiled header calls into its dead stack frame.
fn index(
    command: &[String],
    stand_ins: &[StandIn],
    full_parse: bool,
    visit: &mut dyn FnMut(Cursor),
) -> Result<TranslationUnit> {
    let mut unsaved =
        Vec::from_iter(stand_ins.iter().map(|StandIn { name, text }| CXUnsavedFile {
            Filename: name.as_ptr(),
            Contents: text.as_ptr().cast(),
            Length: text.len() as _,
        }));
    let words = prepare(command)?;
    let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
    let skipping = if full_parse { 0 } else { CXIndexOptSkipParsedBodiesInSession };
    // Without the last, function templates are never instantiated.
    let options = skipping
        | CXIndexOptIndexFunctionLocalSymbols
        | CXIndexOptIndexImplicitTemplateInstantiations;
    let mut callbacks = IndexerCallbacks {
        ppIncludedFile: Some(note_include),
        indexEntityReference: Some(note_unit),
        diagnostic: Some(finish),
        ..Default::default()
    };
    let mut indexing = Indexing {
        include_names: Vec::new(),
        unit: None,
        errors: Errors::default(),
        visit,
        panic: None,
    };
    let mut raw = ptr::null_mut();
    let status = loop {
        // SAFETY: every pointer outlives the call, and each count is that of its array.
        let status = unsafe {
            clang_indexSourceFileFullArgv(
                clang_IndexAction_create(clang_createIndex(0, 0)),
                (&raw mut indexing).cast(),
                &mut callbacks,
                size_of::<IndexerCallbacks>() as c_uint,
                options,
                ptr::null(),
                pointers.as_ptr(),
                pointers.len().try_into()?,
                unsaved.as_mut_ptr(),
                unsaved.len().try_into()?,
                &mut raw,
                CXTranslationUnit_None,
            )
        };
        if indexing.unit.is_some() || callbacks.indexDeclaration.is_some() {
            break status;
        }
        // A file of stubs uses no name. Hearing of declarations would slow all other files down.
        callbacks.indexDeclaration = Some(note_declaration);
        indexing.include_names.clear();
    };
    if let Some(panic) = indexing.panic {
        panic::resume_unwind(panic);
    }
    TranslationUnit::new(status, raw, indexing.errors, indexing.include_names)
}

extern "C" fn note_include(
    indexing: CXClientData,
    info: *const CXIdxIncludedFileInfo,
) -> CXIdxClientFile {
    // SAFETY: `indexing` is that of `index`, which waits meanwhile; `info` is valid in a callback.
    let (indexing, name) =
        unsafe { (&mut *indexing.cast::<Indexing>(), CStr::from_ptr((*info).filename)) };
    indexing.include_names.push(name.to_string_lossy().into());
    ptr::null_mut()
}

extern "C" fn note_unit(indexing: CXClientData, info: *const CXIdxEntityRefInfo) {
    // SAFETY: as in `note_include`.
    let (indexing, cursor) = unsafe { (&mut *indexing.cast::<Indexing>(), Cursor((*info).cursor)) };
    indexing.unit.get_or_insert_with(|| cursor.unit());
}

extern "C" fn note_declaration(indexing: CXClientData, info: *const CXIdxDeclInfo) {
    // SAFETY: as in `note_include`.
    let (indexing, cursor) = unsafe { (&mut *indexing.cast::<Indexing>(), Cursor((*info).cursor)) };
    indexing.unit.get_or_insert_with(|| cursor.unit());
}

/// The indexer hands over the diagnostics once, when the tree is complete.
extern "C" fn finish(indexing: CXClientData, diagnostics: CXDiagnosticSet, _: *mut c_void) {
    // SAFETY: as in `note_include`.
    let indexing = unsafe { &mut *indexing.cast::<Indexing>() };
    indexing.errors = Errors::among(diagnostics);
    if let Some(raw) = indexing.unit.filter(|_| indexing.errors.lines.is_empty()) {
        indexing.panic =
            panic::catch_unwind(AssertUnwindSafe(|| (indexing.visit)(root(raw)))).err();
    }
}

fn root(unit: CXTranslationUnit) -> Cursor {
    // SAFETY: the unit is never freed.
    Cursor(unsafe { clang_getTranslationUnitCursor(unit) })
}

/// Parses a header without its function bodies, and saves it for `-include-pch`.
pub fn precompile(command: &[String], output: &Path) -> Result<TranslationUnit> {
    File::forget_kept();
    let unit =
        without_bodies(command, CXTranslationUnit_Incomplete | CXTranslationUnit_ForSerialization)?;
    let path = CString::new(output.as_os_str().as_encoded_bytes())?;
    // SAFETY: the unit is valid, and the path outlives the call.
    let status =
        unsafe { clang_saveTranslationUnit(unit.raw, path.as_ptr(), CXSaveTranslationUnit_None) };
    ensure!(status == CXSaveError_None, "libclang cannot write '{}'", output.display());
    Ok(unit)
}

fn without_bodies(command: &[String], options: CXTranslationUnit_Flags) -> Result<TranslationUnit> {
    let words = prepare(command)?;
    let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
    let mut raw = ptr::null_mut();
    // SAFETY: every pointer outlives the call, and the count is that of its array.
    let status = unsafe {
        clang_parseTranslationUnit2FullArgv(
            clang_createIndex(0, 0),
            ptr::null(),
            pointers.as_ptr(),
            pointers.len().try_into()?,
            ptr::null_mut(),
            0,
            options | CXTranslationUnit_SkipFunctionBodies,
            &mut raw,
        )
    };
    TranslationUnit::new(status, raw, Errors::default(), Vec::new())
}

fn prepare(command: &[String]) -> Result<Vec<CString>> {
    if !clang_sys::is_loaded() {
        clang_sys::load().map_err(|error| anyhow!(error))?;
    }
    ensure!(
        clang_getCursorBinaryOperatorKind::is_loaded(),
        "this libclang is older than 17; install a newer one, or name one in LIBCLANG_PATH"
    );
    Ok(command.iter().map(|word| CString::new(&**word)).collect::<Result<_, _>>()?)
}

impl TranslationUnit {
    fn new(
        status: CXErrorCode,
        raw: CXTranslationUnit,
        heard: Errors,
        include_names: Vec<String>,
    ) -> Result<Self> {
        ensure!(status != CXError_Crashed, "libclang crashed");
        ensure!(
            !raw.is_null() || !heard.lines.is_empty(),
            "libclang cannot run the compile command"
        );
        let errors = if raw.is_null() { heard } else { Errors::of(raw) };
        Ok(TranslationUnit { raw, errors, include_names })
    }

    /// Returns the unit's errors, each as clang prints it.
    pub fn errors(&self) -> Vec<String> {
        self.errors.lines.clone()
    }

    /// The source and every header, once for each time that it was entered.
    pub fn files(&self) -> Vec<File> {
        extern "C" fn push(file: CXFile, _: *mut CXSourceLocation, _: c_uint, list: CXClientData) {
            // SAFETY: `list` is the vector below, which nothing else uses meanwhile.
            unsafe { (*list.cast::<Vec<CXFile>>()).push(file) };
        }
        let mut files = Vec::<CXFile>::new();
        // SAFETY: the vector outlives the call, and libclang takes a null unit for an empty one.
        unsafe { clang_getInclusions(self.raw, push, (&raw mut files).cast()) };
        files.into_iter().map(|raw| File { unit: self.raw, raw }).collect()
    }
}
