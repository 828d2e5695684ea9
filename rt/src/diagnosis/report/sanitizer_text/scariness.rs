//! The score by which fuzzing services rank crashes. Its numbers are AddressSanitizer's.

use coretrace_abi::kind::Kind;

use super::names;
use crate::diagnosis::finding::{Action, Finding};
use crate::sys::fault::Touch;

pub fn line(finding: &Finding) -> String {
    let kind = names::kind(finding);
    let (score, label) = match (finding.action, finding.kind) {
        (Action::Access { size, .. }, _) if size.cast_signed() >= 0 => {
            let (of_size, width) =
                if size < 10 { (size + size / 2, size.to_string()) } else { (15, "multi".into()) };
            let (of_direction, verb) = if finding.is_write() { (20, "write") } else { (1, "read") };
            (of_size + of_direction + of_access(finding), format!("{width}-byte-{verb}-{kind}"))
        }
        (_, Kind::DoubleFree) => (42, kind),
        (_, Kind::InvalidFree) => (40, kind),
        (Action::Fault { touch, .. }, ours) if ours != Kind::StackOverflow => {
            let (score, label) = of_fault(ours, touch);
            (score, label.to_owned())
        }
        _ => (10, kind),
    };
    format!("SCARINESS: {score} ({label})")
}

fn of_access(finding: &Finding) -> usize {
    // A read of dead memory is almost as grave as a write.
    let of_stale_read = if finding.is_write() { 0 } else { 18 };
    match finding.kind {
        Kind::HeapUseAfterFree => 20 + of_stale_read,
        Kind::StackUseAfterReturn => 30 + of_stale_read,
        Kind::StackBufferOverflow => 25,
        Kind::UseAfterPoison => 20,
        Kind::InitializationOrderFiasco => 1,
        Kind::WildAccess => 0,
        _ => 10,
    }
}

fn of_fault(kind: Kind, touch: Option<Touch>) -> (usize, &'static str) {
    match (kind, touch) {
        (Kind::ArithmeticFault | Kind::IllegalInstruction | Kind::Trap | Kind::Abort, _) => {
            (10, "signal")
        }
        (Kind::NullDereference, _) => (10, "null-deref"),
        (_, Some(Touch::Execute)) => (60, "wild-jump"),
        (_, Some(Touch::Write)) => (30, "wild-addr-write"),
        (_, Some(Touch::Read) | None) => (20, "wild-addr-read"),
        (_, Some(Touch::Unknown)) => (25, "wild-addr"),
    }
}
