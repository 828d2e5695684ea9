//! Interprets the unwind tables in memory, with no lock and no allocation.

use addr2line::gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameOffset, EndianSlice, Evaluation, EvaluationResult,
    EvaluationStorage, FrameDescriptionEntry, LittleEndian, Location, Piece, Pointer, Register,
    RegisterRule, UnwindContext, UnwindContextStorage, UnwindExpression, UnwindSection,
    UnwindTableRow, Value,
};

use super::rule::Rule;
use super::stack_reader::AnyMemory;
use crate::sys::cpu::dwarf::{
    FRAME_POINTER, MOST_SAVED_BY_CONTEXT, MOST_SAVED_BY_FUNCTION, PROGRAM_COUNTER, RETURN_ADDRESS,
    STACK_POINTER, VENDOR,
};
use crate::sys::cpu::{FRAME_RECORD, RETURN_SLOT, Registers, unsigned};
use crate::sys::unwind_tables::{self, Description};

type Bytes = EndianSlice<'static, LittleEndian>;

/// Storage for no more than compiled code needs, as the caller's stack may be small: the registers
/// that a function must preserve, and a row each for the initial, remembered and current state.
struct ForCalls;

impl UnwindContextStorage<usize> for ForCalls {
    type Rules = [(Register, RegisterRule<usize>); MOST_SAVED_BY_FUNCTION];
    type Stack = [UnwindTableRow<usize, Self>; 3];
}

/// The frame of a signal or a change of context holds every register, but remembers no state.
struct ForContexts;

impl UnwindContextStorage<usize> for ForContexts {
    type Rules = [(Register, RegisterRule<usize>); MOST_SAVED_BY_CONTEXT];
    type Stack = [UnwindTableRow<usize, Self>; 1];
}

struct ForExpressions;

impl EvaluationStorage<Bytes> for ForExpressions {
    type Stack = [Value; 8];
    type ExpressionStack = [(Bytes, Bytes); 0];
    type Result = [Piece<Bytes>; 1];
}

/// Ends an expression that loops.
const MOST_OPERATIONS: u32 = 256;

/// A function's entry in the tables. Its code must stay loaded meanwhile.
pub struct Function {
    section: EhFrame<Bytes>,
    bases: BaseAddresses,
    entry: FrameDescriptionEntry<Bytes>,
}

/// The state of a frame's caller.
pub struct Outer {
    pub frame_address: usize,
    /// Where the return address was read from, or zero.
    pub return_slot: usize,
    pub registers: Registers,
}

impl Function {
    /// Finds the function that holds `address`, which may be any number.
    pub fn at(address: usize) -> Option<Function> {
        let Description { section, offset } = unwind_tables::nearest_description(address)?;
        let bases = BaseAddresses::default().set_eh_frame(section.as_ptr() as u64);
        let mut section = EhFrame::new(section, LittleEndian);
        section.set_vendor(VENDOR);
        let entry =
            section.fde_from_offset(&bases, EhFrameOffset(offset), EhFrame::cie_from_offset);
        let entry = entry.ok().filter(|entry| entry.contains(address as u64))?;
        Some(Function { section, bases, entry })
    }

    pub fn start(&self) -> usize {
        self.entry.initial_address() as usize
    }

    /// The address of its table of exception handlers.
    pub fn language_data(&self) -> Option<usize> {
        let Pointer::Direct(address) = self.entry.lsda()? else { return None };
        Some(address as usize)
    }

    pub fn returns_from_signal(&self) -> bool {
        self.entry.is_signal_trampoline()
    }

    /// Runs `body` with the table's row for `address`. It is out of line, so that the rows of one
    /// attempt at most are on the stack.
    #[inline(never)]
    fn with_row<S: UnwindContextStorage<usize>, R>(
        &self,
        address: usize,
        body: impl FnOnce(&UnwindTableRow<usize, S>) -> Option<R>,
    ) -> Option<R> {
        let (Function { section, bases, entry }, mut context) = (self, UnwindContext::new_in());
        body(entry.unwind_info_for_address(section, bases, &mut context, address as u64).ok()?)
    }

    /// Undoes the function's work up to `address`. An outermost frame's caller has no program counter.
    pub fn unwind(
        &self,
        address: usize,
        inner: &Registers,
        memory: &mut AnyMemory,
    ) -> Option<Outer> {
        self.with_row::<ForCalls, _>(address, |row| self.apply(row, inner, memory)).or_else(|| {
            self.with_row::<ForContexts, _>(address, |row| self.apply(row, inner, memory))
        })
    }

    fn apply<S: UnwindContextStorage<usize>>(
        &self,
        row: &UnwindTableRow<usize, S>,
        inner: &Registers,
        memory: &mut AnyMemory,
    ) -> Option<Outer> {
        let frame_address = match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                inner.get(register.0)?.wrapping_add_signed(offset as isize)
            }
            CfaRule::Expression(code) => self.evaluate(code, None, inner, memory)?,
        };
        let at = |offset: i64| frame_address.wrapping_add_signed(offset as isize);
        let mut registers = inner.clone();
        registers.set(STACK_POINTER.0, Some(frame_address));
        for (register, rule) in row.registers() {
            let value = match *rule {
                RegisterRule::Undefined | RegisterRule::Architectural => None,
                RegisterRule::SameValue => continue,
                RegisterRule::Offset(offset) => Some(memory.word(at(offset))?),
                RegisterRule::ValOffset(offset) => Some(at(offset)),
                RegisterRule::Register(other) => Some(inner.get(other.0)?),
                RegisterRule::Expression(code) => {
                    let place = self.evaluate(code, Some(frame_address), inner, memory)?;
                    Some(memory.word(place)?)
                }
                RegisterRule::ValExpression(code) => {
                    Some(self.evaluate(code, Some(frame_address), inner, memory)?)
                }
                RegisterRule::Constant(value) => Some(value as usize),
            };
            registers.set(register.0, value);
        }
        // Where a call leaves its return address in a register, it stays there until the next call.
        let column = self.entry.cie().return_address_register();
        let return_slot = match row.register(column) {
            Some(RegisterRule::Offset(offset)) => at(offset),
            None if column == PROGRAM_COUNTER || inner.get(column.0).is_none() => return None,
            _ => 0,
        };
        let return_address = registers.get(column.0).map(unsigned);
        registers.set(RETURN_ADDRESS.0, None);
        registers.set(PROGRAM_COUNTER.0, return_address);
        Some(Outer { frame_address, return_slot, registers })
    }

    #[inline(never)]
    fn evaluate(
        &self,
        code: UnwindExpression<usize>,
        pushed: Option<usize>,
        registers: &Registers,
        memory: &mut AnyMemory,
    ) -> Option<usize> {
        let (code, encoding) = (code.get(&self.section).ok()?.0, self.entry.cie().encoding());
        let mut machine = Evaluation::<Bytes, ForExpressions>::new_in(code, encoding);
        machine.set_max_iterations(MOST_OPERATIONS);
        if let Some(value) = pushed {
            machine.set_initial_value(value as u64);
        }
        let mut state = machine.evaluate();
        loop {
            state =
                match state.ok()? {
                    EvaluationResult::Complete => break,
                    EvaluationResult::RequiresMemory { address, size: 8, .. } => machine
                        .resume_with_memory(Value::Generic(memory.word(address as usize)? as _)),
                    EvaluationResult::RequiresRegister { register, .. } => machine
                        .resume_with_register(Value::Generic(registers.get(register.0)? as _)),
                    _ => return None,
                };
        }
        let Location::Address { address } = machine.as_result().first()?.location else {
            return None;
        };
        Some(address as usize)
    }
}

/// The short form of what the tables say about a call at `address`.
pub fn rule_at(address: usize) -> Rule {
    let rule = Function::at(address).and_then(|function| function.with_row(address, simplify));
    rule.unwrap_or(Rule::Unknown)
}

fn simplify(row: &UnwindTableRow<usize, ForCalls>) -> Option<Rule> {
    let depth = |offset: i64| usize::try_from(offset.checked_neg()?).ok();
    let above = match row.register(RETURN_ADDRESS)? {
        RegisterRule::Offset(offset) => depth(offset)?.checked_sub(RETURN_SLOT)?,
        RegisterRule::Undefined => return Some(Rule::Outermost),
        _ => return None,
    };
    let saved_at = match row.register(FRAME_POINTER) {
        None | Some(RegisterRule::SameValue) => 0,
        Some(RegisterRule::Offset(offset)) => depth(offset)?.checked_sub(above)?,
        Some(_) => return None,
    };
    let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
    match (register, usize::try_from(offset).ok()?.checked_sub(above)?, saved_at) {
        (STACK_POINTER, bytes, _) => {
            Some(Rule::Sized { bytes, above, saved_at, is_checked: false })
        }
        (FRAME_POINTER, FRAME_RECORD, FRAME_RECORD) => Some(Rule::FramePointer { above }),
        _ => None,
    }
}
