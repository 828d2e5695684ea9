//! Says where an address lies, and where its object was made and released.

use super::super::contents::Origins;
use crate::base::callee::Callee;
use crate::base::log::{Colour, Style, printable};
use crate::diagnosis::finding::{Action, Finding};
use crate::diagnosis::symbols::sanitizer_listing::{address, stack, stripped};
use crate::diagnosis::symbols::{Backtrace, demangle};
use crate::memory::heap::{Block, State};
use crate::memory::object::{Object, Storage};
use crate::sys::thread;

/// No single instruction that checked code uses for a scalar touches more.
const LARGEST_SCALAR: usize = 16;

/// The finding's address, or its object's end if the access runs over that.
pub fn first_byte_outside(finding: &Finding) -> usize {
    match (finding.action, &finding.object) {
        (Action::Access { size, .. }, Some(object @ Object { range, .. }))
            if object.is_live()
                && range.contains(&finding.address)
                && size.cast_signed() > (range.end - finding.address).cast_signed() =>
        {
            range.end
        }
        _ => finding.address,
    }
}

/// The address in the title. For a range of bytes, it is the first bad one.
pub fn reported_address(finding: &Finding) -> usize {
    let is_long = matches!(finding.action, Action::Access { size, .. } if size > LARGEST_SCALAR);
    if is_long || finding.library_function.is_some() {
        first_byte_outside(finding)
    } else {
        finding.address
    }
}

pub fn describe(at: usize, object: &Object, origins: &Origins, style: Style) -> String {
    let Object { range, storage } = object;
    let relation = if at < range.start {
        format!("{} bytes before", range.start - at)
    } else if at >= range.end {
        format!("{} bytes after", at - range.end)
    } else {
        format!("{} bytes inside of", at - range.start)
    };
    let (size, [at, start, end]) = (range.len(), [at, range.start, range.end].map(address));
    let name = |symbol| printable(&demangle(symbol));
    let place = match storage {
        Storage::Heap(_) | Storage::Mapping(_) => {
            format!("{at} is located {relation} {size}-byte region [{start},{end})")
        }
        Storage::Member(member) => format!(
            "{at} is located {relation} {size}-byte region [{start},{end}), the array member {}",
            printable(member),
        ),
        Storage::Global(variable) => format!(
            "{at} is located {relation} global variable '{}' defined in '{}' ({start}) of size {size}",
            if variable.name.is_empty() { "<literal>".to_owned() } else { name(variable.name) },
            stripped(variable.site.as_ref()),
        ),
        Storage::Local { variable, .. } => format!(
            "Address {at} is located in stack of thread {}, {relation} '{}' ({size} bytes) in frame {} {}",
            unrecorded_thread(None),
            name(variable.name),
            name(variable.function),
            stripped(variable.site.as_ref()),
        ),
    };
    let event = |verb: &str, backtrace, callee| {
        let title = format!("{verb} by thread {} here:", unrecorded_thread(Some(backtrace)));
        format!("{}\n{}", style.paint(Colour::Bold, title), stack(backtrace, Some(callee)))
    };
    let history = match storage {
        Storage::Heap(Block { request, state, .. }) => {
            let allocator = request.family.allocator(request.backtrace);
            match state {
                State::Live => event("allocated", &origins.allocation, allocator),
                State::Released(at) => {
                    let releaser = at.callee().map_or(request.family.releaser(), Callee::name);
                    event("freed", &origins.release, releaser)
                        + &event("previously allocated", &origins.allocation, allocator)
                }
            }
        }
        Storage::Mapping(_) => event("allocated", &origins.allocation, "mmap"),
        _ => String::new(),
    };
    format!("{}\n{history}", style.paint(Colour::Cyan, place.trim_end()))
}

/// Objects do not record their thread, so it is known only in a process that has one, or from a
/// backtrace that reaches `main`. Parsers need a number, and allow a thread's name in brackets.
fn unrecorded_thread(backtrace: Option<&Backtrace>) -> &'static str {
    let outermost = backtrace.and_then(|it| it.0.last()?.symbol.as_deref());
    if thread::is_alone() || outermost == Some("main") { "T0" } else { "T0 (or another)" }
}
