//! Decodes x86 and x86-64 code, for its calls and for what it does to the stack pointer.
//!
//! An indirect jump is either a tail call through a pointer or a branch inside the function. It
//! counts as a tail call, which makes the figure a lower bound, unless it is known to be a branch:
//! its target comes from a jump table, or the source has a computed `goto` and no call through a pointer.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use object::elf;

use super::effect::Effect;
use super::elf::{Address, Function, ObjectFile, Relocation, Target};
use crate::facts::Transfer;

/// `word` is the size of a return address in bytes.
pub fn effects<'a>(
    object: &ObjectFile<'a>,
    function: Function<'a>,
    word: u64,
    jumps_only_to_labels: bool,
) -> Vec<Effect<'a>> {
    let (bitness, start) = (8 * word as u32, function.start.offset);
    let decoder = Decoder::with_ip(bitness, function.code, start, DecoderOptions::NONE);
    let instructions = Vec::from_iter(decoder);
    let reader =
        Reader { object, function, word, jumps_only_to_labels, instructions: &instructions };
    (0..instructions.len()).filter_map(|index| reader.effect(index)).collect()
}

struct Reader<'r, 'a> {
    object: &'r ObjectFile<'a>,
    function: Function<'a>,
    word: u64,
    jumps_only_to_labels: bool,
    instructions: &'r [Instruction],
}

impl<'a> Reader<'_, 'a> {
    fn effect(&self, index: usize) -> Option<Effect<'a>> {
        let instruction = &self.instructions[index];
        if instruction.is_invalid() {
            return Some(Effect::Undecodable);
        }
        match instruction.flow_control() {
            FlowControl::Call => self.direct(instruction, Transfer::Call),
            FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
                self.direct(instruction, Transfer::TailCall)
            }
            FlowControl::IndirectCall => Some(self.indirect(instruction, Transfer::Call)),
            FlowControl::IndirectBranch => match self.indirect(instruction, Transfer::TailCall) {
                Effect::Indirect if self.is_local_jump(index) => None,
                effect => Some(effect),
            },
            _ => self.stack_effect(instruction),
        }
    }

    fn direct(&self, instruction: &Instruction, transfer: Transfer) -> Option<Effect<'a>> {
        // The decoder takes `syscall` and its kin for calls too.
        if !matches!(instruction.op0_kind(), OpKind::NearBranch32 | OpKind::NearBranch64) {
            return None;
        }
        let target = match self.relocation(instruction) {
            Some((relocation, bytes_to_end)) => relocation.target.plus(bytes_to_end),
            None => Target::Local(self.address(instruction.near_branch_target())),
        };
        self.object.transfer(self.function, target, transfer)
    }

    /// With `-fno-plt`, a direct call goes through the global offset table.
    fn indirect(&self, instruction: &Instruction, transfer: Transfer) -> Effect<'a> {
        let got_slots = match self.word {
            8 => [elf::R_X86_64_GOTPCREL, elf::R_X86_64_GOTPCRELX],
            _ => [elf::R_386_GOT32, elf::R_386_GOT32X],
        };
        match self.relocation(instruction) {
            Some((Relocation { kind, target: Target::Symbol(name) }, _))
                if got_slots.contains(&kind) =>
            {
                Effect::Direct(name, transfer)
            }
            _ => Effect::Indirect,
        }
    }

    fn stack_effect(&self, instruction: &Instruction) -> Option<Effect<'a>> {
        let sets_stack_pointer = is_stack_pointer(instruction.op0_register());
        let immediate = || signed_immediate(instruction).filter(|_| sets_stack_pointer);
        match instruction.mnemonic() {
            Mnemonic::Push | Mnemonic::Pop => {
                Some(Effect::Grow((-instruction.stack_pointer_increment()).into()))
            }
            Mnemonic::Sub => Some(Effect::Grow(immediate()?)),
            Mnemonic::Add => Some(Effect::Grow(-immediate()?)),
            Mnemonic::And => Some(Effect::Align(immediate()?.unsigned_abs())),
            Mnemonic::Lea
                if sets_stack_pointer
                    && is_stack_pointer(instruction.memory_base())
                    && instruction.memory_index() == Register::None =>
            {
                Some(Effect::Grow(-i64::from(instruction.memory_displacement32() as i32)))
            }
            _ => None,
        }
    }

    /// Whether the indirect jump at `index` is known to stay in the function.
    fn is_local_jump(&self, index: usize) -> bool {
        let jump = &self.instructions[index];
        let straight_line = (self.instructions[..index].iter().rev())
            .take_while(|it| it.flow_control() == FlowControl::Next);
        if self.jumps_only_to_labels {
            return true;
        }
        if jump.op0_kind() == OpKind::Memory {
            return self.refers_to_jump_table(jump);
        }
        let register = jump.op0_register().full_register();
        match straight_line.clone().find(|it| it.op0_register().full_register() == register) {
            // Position-independent tables hold offsets, to which the code adds a base.
            Some(add) if add.mnemonic() == Mnemonic::Add => {
                let summands = [register, add.op1_register().full_register()];
                let loads_entry = |it: &Instruction| {
                    it.memory_index_scale() == 4
                        && summands.contains(&it.op0_register().full_register())
                };
                straight_line.clone().any(loads_entry)
                    && self.instructions.iter().any(|it| self.refers_to_jump_table(it))
            }
            Some(load) => self.refers_to_jump_table(load),
            None => false,
        }
    }

    /// A jump table is data whose first entry is the address of a block of this function.
    fn refers_to_jump_table(&self, instruction: &Instruction) -> bool {
        let Some((relocation, bytes_to_end)) = self.relocation(instruction) else { return false };
        let bias = if instruction.is_ip_rel_memory_operand() { bytes_to_end } else { 0 };
        let Target::Local(table) = relocation.target.plus(bias) else { return false };
        let Some(&Relocation { target: Target::Local(entry), .. }) =
            self.object.relocations.get(&table)
        else {
            return false;
        };
        self.function.start < entry && entry <= self.function.end()
    }

    /// Finds the relocation inside `instruction`, and its distance to the instruction's end. The
    /// addend of a relative operand is short by that distance, as the processor counts from the end.
    fn relocation(&self, instruction: &Instruction) -> Option<(Relocation<'a>, i64)> {
        let end = self.address(instruction.next_ip());
        let mut later = self.object.relocations.range(self.address(instruction.ip())..);
        let (place, &relocation) = later.next().filter(|&(&place, _)| place < end)?;
        Some((relocation, (end.offset - place.offset) as i64))
    }

    fn address(&self, offset: u64) -> Address {
        Address { offset, ..self.function.start }
    }
}

fn is_stack_pointer(register: Register) -> bool {
    matches!(register, Register::RSP | Register::ESP)
}

/// Arithmetic takes an immediate of at most 32 bits, and extends its sign.
fn signed_immediate(instruction: &Instruction) -> Option<i64> {
    Some((instruction.try_immediate(1).ok()? as i32).into())
}
