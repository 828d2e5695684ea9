//! The one plain sentence of a report.

use std::ops::Range;

use coretrace_abi::kind::Kind;
use coretrace_abi::symbols::Direction;

use super::{Action, Finding, Release};
use crate::heap::{Block, Family};

pub fn sentence(finding: &Finding) -> String {
    match finding.action {
        Action::Access { direction, size } => of_access(finding, direction, size),
        Action::Release(release) => of_release(finding, release),
    }
}

fn of_access(finding: &Finding, direction: Direction, size: usize) -> String {
    let verb = if direction == Direction::Write { "write" } else { "read" };
    let subject = format!("This {verb} of {}", bytes(size));
    let Some(block) = finding.block else {
        return format!("{subject} is in a part of the heap that holds no block.");
    };
    let freed =
        if finding.kind == Kind::HeapUseAfterFree { " that was already released" } else { "" };
    let place = relation(finding.address, size, block.range());
    format!("{subject} {place} a heap block of {}{freed}.", bytes(block.request.size))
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
    let Some(block) = finding.block else {
        return format!("The pointer given to {function} did not come from the heap.");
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
    let (made, deleted) = match release.size {
        Some(size) if size != block.request.size => (bytes(block.request.size), bytes(size)),
        _ => (aligned(block.request.alignment), aligned(release.alignment)),
    };
    format!(
        "An object with {made} is deleted as one with {deleted}; its base class may lack a virtual destructor."
    )
}

fn bytes(count: usize) -> String {
    if count == 1 { "1 byte".to_owned() } else { format!("{count} bytes") }
}
