//! What AddressSanitizer calls our findings, and the functions in which they are made.

use coretrace_abi::kind::Kind;
use coretrace_abi::variable::frame::FIRST_VARIABLE;

use crate::diagnosis::finding::{Action, Finding};
use crate::diagnosis::report::refusal;
use crate::memory::heap::Family;
use crate::memory::object::{Object, Storage};
use crate::sys::signal;

pub fn kind(finding: &Finding) -> String {
    let name = match (finding.kind, finding.action) {
        (Kind::StackOverflow, _) => finding.kind.name(),
        (_, Action::Fault { signal, .. }) => signal::short_name(signal),
        (_, Action::Access { size, .. }) if size.cast_signed() < 0 => "negative-size-param",
        (_, Action::Copy { .. }) => {
            return format!("{}-param-overlap", finding.library_function.unwrap_or("memcpy"));
        }
        (_, Action::Call(refusal)) => return refusal::sanitizer_name(finding, refusal),
        (_, Action::Use(_)) => "use-of-uninitialized-value",
        (Kind::InvalidFree, _) => "bad-free",
        (Kind::WildAccess, _) => "unknown-crash",
        (Kind::StackBufferOverflow, _) => of_stack_overflow(finding),
        (kind, _) => kind.name(),
    };
    name.to_owned()
}

/// A variable with no offset is an `alloca`. Only an access before a frame's first variable is an
/// underflow, since any other may have come from the variable before.
fn of_stack_overflow(finding: &Finding) -> &'static str {
    match &finding.object {
        Some(Object { storage: Storage::Local { variable, .. }, range }) => match variable.offset {
            0 => "dynamic-stack-buffer-overflow",
            FIRST_VARIABLE if finding.address < range.start => "stack-buffer-underflow",
            _ => finding.kind.name(),
        },
        _ => finding.kind.name(),
    }
}

/// The function that the program called, if the error was found in one.
pub fn callee(finding: &Finding) -> Option<&'static str> {
    match finding.action {
        Action::Release(release) if release.family == Family::Malloc => Some(release.function),
        Action::Release(release) => Some(release.family.releaser()),
        _ => finding.library_function,
    }
}
