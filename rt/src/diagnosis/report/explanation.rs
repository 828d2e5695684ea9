//! The one plain sentence of a report.

use std::ops::Range;

use coretrace_abi::kind::Kind;
use coretrace_abi::symbols::Direction;
use coretrace_abi::uninit::Purpose;
use coretrace_abi::variable::Variable;

use crate::base::depot::BacktraceId;
use crate::base::log::printable;
use crate::base::modules;
use crate::base::settings::{self, Layout};
use crate::diagnosis::finding::{Action, Doubt, Finding, Release};
use crate::diagnosis::symbols::demangle;
use crate::memory::heap::{Block, Family, State};
use crate::memory::object::{Object, Storage};
use crate::memory::ranges::overlap;
use crate::memory::{lookup, shadow};
use crate::sys::fault::Touch;

pub fn sentence(finding: &Finding) -> String {
    match finding.action {
        Action::Access { direction, size, lands_in_another, .. } => {
            let verb = if direction == Direction::Write { "write" } else { "read" };
            let landing = if lands_in_another { ", and lands in other memory" } else { "" };
            format!("This {verb} of {} {}{landing}.", bytes(size), place(finding, size))
        }
        Action::Copy { source, size } => {
            let apart = bytes(source.abs_diff(finding.address));
            let prints = finding.library_function.is_some_and(|name| name.ends_with("printf"));
            let advice = if prints { "print to another buffer" } else { "use memmove" };
            format!(
                "This copy of {} overlaps its source, which starts {apart} away; {advice}.",
                bytes(size)
            )
        }
        Action::Use(purpose) => of_use(finding, purpose),
        Action::Definition { other, variable } => of_definition(finding, other, variable),
        Action::Release(release) => of_release(finding, release),
        Action::Call(refusal) => super::refusal::sentence(finding, refusal),
        Action::Fault { touch, .. } => of_fault(finding, touch),
    }
}

/// What to do if the program meant it.
pub fn advice(finding: &Finding) -> Option<String> {
    if let Action::Call(refusal) = finding.action {
        return super::refusal::advice(refusal);
    }
    if finding.kind == Kind::ContainerOverflow {
        return Some(format!(
            "  If code that is not checked also changes this container, its annotations are out of date and the access\n  \
             may be innocent. Check that code too, or run with {}.",
            setting("CT_CONTAINER_OVERFLOW=0", "ASAN_OPTIONS=detect_container_overflow=0")
        ));
    }
    if let Some(Object { storage: Storage::Heap(block), .. }) = &finding.object
        && block.state == State::Released(BacktraceId::COLLECTED)
    {
        return Some(
            "  CT_AUTOFREE_SCAN released the block, as it saw no pointer to it. If the program keeps one in disguise\n  \
             or in the kernel, call coretrace_ignore_leak on the block, or run without the scan."
                .to_owned(),
        );
    }
    finding.doubt().map(|doubt| match doubt {
        Doubt::FrameMayBeDead => "  This is only a warning: the local is on the stack of another fiber or thread. If its function was\n  \
             abandoned, and that stack is in use for something else, the access is innocent."
            .to_owned(),
        Doubt::MayBeMeant => format!(
            "  This is only a warning: a stored distance between two objects, or a base that unchecked code shifted,\n  \
             would look the same. CT_PROVENANCE=strict makes it an error. If the program means it, build with\n  \
             --ct-no-provenance, run with CT_PROVENANCE=0, or suppress {}:FUNCTION.",
            finding.kind.name()
        ),
    })
}

/// The spelling of a setting that the user of this run knows.
pub fn setting(own: &'static str, sanitizers: &'static str) -> &'static str {
    if settings::get().layout == Layout::AddressSanitizer { sanitizers } else { own }
}

pub fn of_address(address: usize) -> String {
    match lookup::object_near(address) {
        Some(object) => {
            format!("{address:#x} {} {}", relation(address, 0, object.range.clone()), name(&object))
        }
        None => format!("{address:#x} is in no object that CoreTrace knows"),
    }
}

fn place(finding: &Finding, size: usize) -> String {
    let Some(object) = &finding.object else {
        let bytes = finding.address..finding.address.saturating_add(size);
        return match finding.kind {
            Kind::UseAfterPoison => "is in memory that the program poisoned",
            Kind::ContainerOverflow => "is in a container's storage, outside its elements",
            Kind::WildAccess if size > u32::MAX as usize => {
                "is longer than any object; its size may be negative"
            }
            Kind::WildAccess if overlap(&bytes, &shadow::whole()) => {
                "reaches memory that is not the program's"
            }
            Kind::WildAccess => "is one that the program itself reported as bad",
            _ => "is in memory that holds no live object",
        }
        .to_owned();
    };
    let condition = match finding.kind {
        Kind::HeapUseAfterFree => " that was already released",
        Kind::InitializationOrderFiasco => ", whose initializer in another file may run later",
        Kind::StackUseAfterScope => ", whose scope has ended",
        Kind::StackUseAfterReturn => ", which has returned",
        Kind::UseAfterPoison => ", in a part that the program poisoned",
        Kind::ContainerOverflow => ", outside the elements that its container now has",
        _ => "",
    };
    format!("{} {}{condition}", relation(finding.address, size, object.range.clone()), name(object))
}

fn name(object: &Object) -> String {
    let size = bytes(object.range.len());
    let quoted = |name| format!("'{}'", printable(&demangle(name)));
    match &object.storage {
        Storage::Heap(_) => format!("a heap block of {size}"),
        Storage::Mapping(_) => format!("a mapping of {size}"),
        Storage::Member(name) => format!("the array member {} ({size})", printable(name)),
        Storage::Global(variable) if variable.name.is_empty() => format!("a literal of {size}"),
        Storage::Global(variable) => format!("the global {} ({size})", quoted(variable.name)),
        Storage::Local { variable, .. } if variable.name.is_empty() => {
            format!("a local of {size} in {}", quoted(variable.function))
        }
        Storage::Local { variable, .. } => {
            format!("the local {} ({size}) in {}", quoted(variable.name), quoted(variable.function))
        }
    }
}

/// What uses an unwritten value.
pub fn user(finding: &Finding, purpose: Purpose) -> &'static str {
    match purpose {
        Purpose::Branch => "a condition",
        Purpose::Address => "an address",
        Purpose::Divisor => "a divisor",
        Purpose::Argument => "an argument",
        Purpose::Result => "a result",
        Purpose::Output => finding.library_function.unwrap_or_default(),
    }
}

fn of_use(finding: &Finding, purpose: Purpose) -> String {
    let origin = match &finding.object {
        Some(object) => {
            format!("{} {}", relation(finding.address, 0, object.range.clone()), name(object))
        }
        None if finding.address == 0 => {
            "is a part of a struct that was passed or returned".to_owned()
        }
        None => "was in an object that has since gone".to_owned(),
    };
    format!("A value that was never written is used in {}. It {origin}.", user(finding, purpose))
}

fn of_definition(finding: &Finding, other: usize, variable: Variable<&str>) -> String {
    format!(
        "{} defines {}, which {} already defines with {} at {}; only one of them is used.",
        image_name(finding.address),
        finding.object.as_ref().map(name).unwrap_or_default(),
        image_name(other),
        bytes(variable.size as usize),
        printable(variable.site),
    )
}

/// The path of the executable or library that holds `address`.
pub fn image_name(address: usize) -> String {
    let path = modules::image_at(address, None).map(|image| image.display_path());
    printable(&path.unwrap_or_default().to_string_lossy())
}

fn of_fault(finding: &Finding, touch: Option<Touch>) -> String {
    let noun = match touch {
        Some(Touch::Read) => "read",
        Some(Touch::Write) => "write",
        Some(Touch::Execute) => "call or jump",
        Some(Touch::Unknown) | None => "access",
    };
    match finding.kind {
        Kind::ArithmeticFault => {
            "This arithmetic trapped; it may be a division by zero.".to_owned()
        }
        Kind::IllegalInstruction => {
            "This instruction is illegal; it may be a check that failed and trapped.".to_owned()
        }
        Kind::Trap => "The program hit a breakpoint, and no debugger took it.".to_owned(),
        Kind::Abort => "The program aborted; an assertion may have failed.".to_owned(),
        Kind::StackOverflow => {
            "The thread ran out of stack, through deep recursion or large locals.".to_owned()
        }
        Kind::NullDereference => format!("This {noun} goes through a null pointer."),
        _ if touch.is_none() => {
            "This access uses an impossible address, or one that is misaligned for it.".to_owned()
        }
        Kind::WildAccess if finding.object.is_none() => {
            format!("This {noun} is in memory that is not mapped, or that does not allow it.")
        }
        Kind::WildAccess => format!("This {noun} {}, which does not allow it.", place(finding, 0)),
        _ => format!("This {noun} {}.", place(finding, 0)),
    }
}

fn relation(address: usize, size: usize, object: Range<usize>) -> String {
    if address < object.start {
        format!("starts {} before", bytes(object.start - address))
    } else if address == object.end {
        "starts just past the end of".to_owned()
    } else if address > object.end {
        format!("starts {} past the end of", bytes(address - object.end))
    } else if size > object.end - address {
        format!("runs {} past the end of", bytes(size - (object.end - address)))
    } else {
        format!("is at offset {} of", address - object.start)
    }
}

fn of_release(finding: &Finding, release: Release) -> String {
    let function = release.function;
    let block = match &finding.object {
        Some(Object { storage: Storage::Heap(block), .. }) => *block,
        Some(other) => {
            return format!(
                "The pointer given to {function} is into {}, not the heap.",
                name(other)
            );
        }
        None => return format!("The pointer given to {function} did not come from the heap."),
    };
    let size = bytes(block.request.size);
    match finding.kind {
        Kind::DoubleFree => {
            format!("The block of {size} given to {function} was already released.")
        }
        Kind::AllocDeallocMismatch => {
            let (maker, releaser) = match block.request.family {
                Family::Malloc => ("the malloc family", "free"),
                Family::New => ("new", "delete"),
                Family::NewArray => ("new[]", "delete[]"),
            };
            format!("This block came from {maker}, so it needs {releaser}, not {function}.")
        }
        Kind::NewDeleteTypeMismatch => of_wrong_type(&block, release),
        _ => {
            let offset = finding.address.wrapping_sub(block.start) as isize;
            format!(
                "The pointer given to {function} is at offset {offset} of a block of {size}, not at its start."
            )
        }
    }
}

fn of_wrong_type(block: &Block, release: Release) -> String {
    let aligned = |alignment: Option<usize>| {
        alignment.map_or("the default alignment".to_owned(), |n| format!("an alignment of {n}"))
    };
    let (made, deleted, hint) = match release.size {
        Some(size) if size != block.request.size => (
            bytes(block.request.size),
            bytes(size),
            "; its base class may lack a virtual destructor",
        ),
        _ => (aligned(block.request.alignment), aligned(release.alignment), ""),
    };
    format!("An object with {made} is deleted as one with {deleted}{hint}.")
}

pub fn bytes(count: usize) -> String {
    if count == 1 { "1 byte".to_owned() } else { format!("{count} bytes") }
}
