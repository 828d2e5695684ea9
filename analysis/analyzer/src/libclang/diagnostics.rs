//! What clang says about a unit.

use std::ptr;

use clang_sys::*;

use super::{Cursor, FromRaw, Position};
use crate::input::modules;

pub struct Warning {
    /// The flag of its group, as in `-Wformat`.
    pub flag: String,
    pub text: String,
    pub position: Position,
}

#[derive(Clone, Copy)]
struct Diagnostic(CXDiagnostic);

impl Diagnostic {
    getters! {
        severity -> CXDiagnosticSeverity = clang_getDiagnosticSeverity;
        text -> String = clang_getDiagnosticSpelling;
        location -> CXSourceLocation = clang_getDiagnosticLocation;
    }

    /// `None` unless it is a warning, which a pragma may have given any severity.
    fn warning_flag(self) -> Option<String> {
        // SAFETY: the diagnostic is of a unit that is never freed.
        let flag = String::from_raw(unsafe { clang_getDiagnosticOption(self.0, ptr::null_mut()) });
        flag.starts_with("-W").then_some(flag)
    }

    fn is_error(self) -> bool {
        self.severity() == CXDiagnostic_Fatal
            || self.severity() == CXDiagnostic_Error && self.warning_flag().is_none()
    }

    fn printed(self) -> String {
        // SAFETY: the diagnostic is of a unit that is never freed.
        String::from_raw(unsafe {
            clang_formatDiagnostic(self.0, clang_defaultDiagnosticDisplayOptions())
        })
    }
}

fn all(set: CXDiagnosticSet) -> impl Iterator<Item = Diagnostic> {
    // SAFETY: callers pass a set that libclang has just given them.
    let count = unsafe { clang_getNumDiagnosticsInSet(set) };
    // SAFETY: the index is below the count.
    (0..count).map(move |index| Diagnostic(unsafe { clang_getDiagnosticInSet(set, index) }))
}

fn set_of(unit: CXTranslationUnit) -> CXDiagnosticSet {
    // SAFETY: the unit is never freed, and owns the set.
    unsafe { clang_getDiagnosticSetFromTU(unit) }
}

#[derive(Default)]
pub(super) struct Errors {
    /// Each as clang prints it, followed by our advice if there is any.
    pub lines: Vec<String>,
    /// Clang gave up, and pragmas that make errors of warnings may be why.
    pub is_stopped_by_warnings: bool,
}

impl Errors {
    pub fn of(unit: CXTranslationUnit) -> Errors {
        Errors::among(set_of(unit))
    }

    pub fn among(set: CXDiagnosticSet) -> Errors {
        let with_advice = |error: Diagnostic| {
            let advice = modules::advice(&error.text()).map(|advice| format!("note: {advice}"));
            [error.printed()].into_iter().chain(advice)
        };
        let is_fatal = |found: Diagnostic| found.severity() == CXDiagnostic_Fatal;
        let is_raised = |found: Diagnostic| {
            found.severity() >= CXDiagnostic_Error && found.warning_flag().is_some()
        };
        Errors {
            lines: all(set).filter(|found| found.is_error()).flat_map(with_advice).collect(),
            is_stopped_by_warnings: all(set).any(is_fatal) && all(set).any(is_raised),
        }
    }
}

impl Cursor {
    /// The warnings of its whole unit.
    pub fn warnings(self) -> Vec<Warning> {
        let warning = |found: Diagnostic| {
            let flag = found.warning_flag()?;
            let position = Position::written(self.unit(), found.location())?;
            Some(Warning { flag, text: found.text(), position })
        };
        all(set_of(self.unit())).filter_map(warning).collect()
    }
}
