//! The source location that a report gives for an access.

use std::iter::successors;

use super::access::Access;
use crate::ir::{Inst, Location, Opcode};

const NEIGHBOURS_SEARCHED: usize = 8;

/// The optimizer drops the line of an access that it merges. The address computation, the
/// use of the loaded value and the neighbouring instructions then tell it best, in that order.
pub fn of(access: &Access) -> Option<Location> {
    let inst = access.inst;
    let address = access.pointer.as_inst().filter(|i| i.opcode() == Opcode::Gep);
    let users = inst.users().filter_map(|user| user.as_inst());
    let later = successors(inst.next(), |i| i.next());
    let earlier = successors(inst.previous(), |i| i.previous());
    ([inst].into_iter().chain(address))
        .chain(users.take(NEIGHBOURS_SEARCHED))
        .chain(earlier.take(NEIGHBOURS_SEARCHED))
        .chain(later.take(NEIGHBOURS_SEARCHED))
        .find_map(Inst::line_location)
        .or(inst.location())
}
