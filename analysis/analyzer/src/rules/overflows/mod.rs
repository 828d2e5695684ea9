//! The rules for accesses that leave their buffers. There is one for each place where a buffer can lie.

pub(super) mod global_buffer_overflow;
pub(super) mod heap_buffer_overflow;
pub(super) mod member_buffer_overflow;
pub(super) mod negative_stack_index;
pub(super) mod stack_buffer_overflow;

use super::Finding;
use crate::memory::Context;
use crate::memory::bounds::{self, Extent, Overrun};
use crate::tree::Function;

fn findings(context: &Context, function: &Function, is_own: fn(&Overrun) -> bool) -> Vec<Finding> {
    let finding = |overrun: &Overrun| {
        let cwe = match (overrun.is_before_start(), overrun.is_write) {
            (true, true) => Some(124),
            (true, false) => Some(127),
            (false, true) => None,
            (false, false) => Some(125),
        };
        let at = context.unit.location(overrun.site);
        let finding = Finding::new(at, &function.symbol().name, message(overrun));
        let finding = finding.with_cwe(cwe).with_trace(&overrun.trace);
        match overrun.buffer.declared.clone() {
            Some(declared) => finding.with_note(declared, "it is declared here"),
            None => finding,
        }
    };
    bounds::find(context, function).iter().filter(|it| is_own(it)).map(finding).collect()
}

fn message(Overrun { buffer, function, is_write, extent, .. }: &Overrun) -> String {
    let buffer = &buffer.name;
    let within = function.as_ref().map_or(String::new(), |function| format!(", in '{function}'"));
    let actor = function.as_ref().map_or("this".into(), |function| format!("'{function}'"));
    let (verb, towards) = if *is_write { ("write", "to") } else { ("read", "from") };
    match *extent {
        Extent::Before { index } => {
            format!("index {index} is before the start of '{buffer}'{within}")
        }
        Extent::Index { index, length } => {
            let length =
                if length == 1 { "1 element".into() } else { format!("{length} elements") };
            format!("index {index} is past the end of '{buffer}', which has {length}{within}")
        }
        Extent::Bytes { bytes, room } => {
            let bytes = bytes.map_or("any number of".into(), |bytes| bytes.to_string());
            format!(
                "{actor} can {verb} {bytes} bytes {towards} '{buffer}', which has room for {room}"
            )
        }
        Extent::Excess(Some(1)) => format!("{actor} can {verb} 1 byte past the end of '{buffer}'"),
        Extent::Excess(Some(bytes)) => {
            format!("{actor} can {verb} {bytes} bytes past the end of '{buffer}'")
        }
        Extent::Excess(None) => {
            format!("{actor} can {verb} past the end of '{buffer}', whose size grows more slowly")
        }
    }
}
