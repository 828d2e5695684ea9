//! Reads a frame's rule from the unwind tables in memory, with no lock and no allocation.

use addr2line::gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameOffset, LittleEndian, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindSection, UnwindTableRow,
};

use super::rule::Rule;
use super::stack_reader::FRAME_RECORD;
use crate::cpu::dwarf::{FRAME_POINTER, RETURN_ADDRESS, STACK_POINTER};
use crate::os::unwind_tables::{self, Description};

/// No more than compiled code needs, as the caller's stack may be small: the registers that a
/// function must preserve, and a row each for the initial, remembered and current state.
struct OnStack;

impl UnwindContextStorage<usize> for OnStack {
    type Rules = [(Register, RegisterRule<usize>); 8];
    type Stack = [UnwindTableRow<usize, Self>; 3];
}

/// The code at `address` must stay loaded meanwhile.
pub fn rule_at(address: usize) -> Rule {
    unwind_tables::nearest_description(address)
        .and_then(|description| evaluate(description, address as u64))
        .unwrap_or(Rule::Unknown)
}

fn evaluate(Description { section, offset }: Description, address: u64) -> Option<Rule> {
    let bases = BaseAddresses::default().set_eh_frame(section.as_ptr() as u64);
    let section = EhFrame::new(section, LittleEndian);
    let function =
        section.fde_from_offset(&bases, EhFrameOffset(offset), EhFrame::cie_from_offset).ok()?;
    let mut context = UnwindContext::<usize, OnStack>::new_in();
    simplify(function.unwind_info_for_address(&section, &bases, &mut context, address).ok()?)
}

fn simplify(row: &UnwindTableRow<usize, OnStack>) -> Option<Rule> {
    match row.register(RETURN_ADDRESS)? {
        RegisterRule::Offset(offset) if offset == -(size_of::<usize>() as i64) => {}
        RegisterRule::Undefined => return Some(Rule::Outermost),
        _ => return None,
    }
    let saved_at = match row.register(FRAME_POINTER) {
        None | Some(RegisterRule::SameValue) => 0,
        Some(RegisterRule::Offset(offset)) => offset.checked_neg()?.try_into().ok()?,
        Some(_) => return None,
    };
    let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
    match (register, offset.try_into().ok()?, saved_at) {
        (STACK_POINTER, bytes, _) => Some(Rule::Sized { bytes, saved_at }),
        (FRAME_POINTER, FRAME_RECORD, FRAME_RECORD) => Some(Rule::FramePointer),
        _ => None,
    }
}
