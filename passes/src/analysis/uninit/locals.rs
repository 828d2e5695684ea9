//! Finds what the check need not do for the locals that the optimizer has left in memory. Most of those
//! are temporaries, which are written and then passed by value.

use coretrace_abi::symbols::Direction;
use coretrace_abi::uninit::WORD;

use super::source::is_template;
use crate::analysis::access::{self, Access};
use crate::analysis::address::Address;
use crate::analysis::proven::variable_size;
use crate::analysis::variables;
use crate::ir::{Inst, Opcode};

/// How far before a read its writes are looked for.
const MOST_STEPS: usize = 32;

/// Whether the runtime may be asked about a private local. One that ends inside a word needs a frame's
/// padding to look unwritten, even to a copy.
pub fn may_be_judged(local: Inst) -> bool {
    let is_padded = variable_size(*local, local.module()).is_some_and(|it| it % WORD as u64 != 0);
    is_padded
        || accesses_of(local)
            .is_none_or(|all| all.iter().any(|it| it.inst.opcode() == Opcode::Load))
}

/// The copies of a template that no read of this local can see.
pub fn dead_fills(local: Inst) -> Vec<Inst> {
    let all = accesses_of(local).unwrap_or_default();
    let fills = Vec::from_iter(all.iter().map(|it| it.inst).filter(|&it| is_fill(it)));
    let mut reads = all.iter().filter(|it| it.direction == Direction::Read);
    if fills.is_empty() || reads.all(|read| follows_writes(read, local)) {
        fills
    } else {
        Vec::new()
    }
}

/// All accesses of a local, unless its address has another use. An atomic update is listed as a write,
/// but also reads.
fn accesses_of(local: Inst) -> Option<Vec<Access>> {
    let mut all = Vec::new();
    for (user, pointer) in variables::uses(*local) {
        if variables::marker(user).is_none() {
            let known = all.len();
            let inst = user.as_inst().filter(|it| !it.is_atomic())?;
            all.extend(access::of(inst).into_iter().filter(|it| it.pointer == pointer));
            (all.len() - known == user.operands().filter(|&it| it == pointer).count())
                .then_some(())?;
        }
    }
    Some(all)
}

/// Whether it is the copy that marks a local as unwritten.
fn is_fill(inst: Inst) -> bool {
    inst.as_call().is_some_and(|call| call.callee_name().starts_with("llvm.memcpy."))
        && is_template(Address::of(inst.operand(1), inst.module()).base.root)
}

/// Whether the instructions just before a read write all of its bytes.
fn follows_writes(read: &Access, local: Inst) -> bool {
    let before = std::iter::successors(read.inst.previous(), |it| it.previous()).take(MOST_STEPS);
    let writes = before.take_while(|&it| !is_fill(it)).flat_map(access::of);
    let written = (writes.filter(|it| it.direction == Direction::Write))
        .fold(0, |all, write| all | bytes_of(&write, local).unwrap_or(0));
    bytes_of(read, local).is_some_and(|bytes| bytes & !written == 0)
}

/// A bit for each byte of the local that is accessed, if they are known and near its start.
fn bytes_of(access: &Access, local: Inst) -> Option<u128> {
    let Address { base, offset, .. } = Address::of(access.pointer, local.module());
    let start =
        u64::try_from(offset).ok().filter(|_| base.root == *local && base.terms.is_empty())?;
    let size = access.extent.fixed_size()?;
    (start.checked_add(size)? < u128::BITS.into()).then(|| ((1 << size) - 1) << start)
}
