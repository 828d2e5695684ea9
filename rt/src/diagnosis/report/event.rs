//! A report as the journal stores it.

use coretrace_abi::journal::{Access, Event, Problem};
use coretrace_abi::symbols::Direction;

use super::contents::Report;
use crate::diagnosis::finding::Action;
use crate::diagnosis::journal::frames;
use crate::diagnosis::symbols::demangle;
use crate::memory::object::Storage;
use crate::sys::fault::Touch;

pub fn of(report: &Report, is_fatal: bool) -> Event {
    let finding = report.finding;
    let access = match finding.action {
        Action::Access { direction: Direction::Read, .. }
        | Action::Fault { touch: Some(Touch::Read), .. } => Some(Access::Read),
        Action::Access { direction: Direction::Write, .. }
        | Action::Fault { touch: Some(Touch::Write), .. } => Some(Access::Write),
        Action::Copy { .. }
        | Action::Use(_)
        | Action::Definition { .. }
        | Action::Release(_)
        | Action::Call(_)
        | Action::Fault { .. } => None,
    };
    let variable = finding.object.as_ref().and_then(|object| match &object.storage {
        Storage::Local { variable, .. } | Storage::Global(variable) => Some(variable.name),
        _ => None,
    });
    Event {
        problem: match finding.doubt() {
            Some(_) => Problem::Suspected(finding.kind),
            None => Problem::Error(finding.kind),
        },
        access,
        variable: variable.filter(|name| !name.is_empty()).map(demangle),
        is_fatal,
        at: frames(&report.access),
        allocation: frames(&report.origins.allocation),
        release: frames(&report.origins.release),
    }
}
