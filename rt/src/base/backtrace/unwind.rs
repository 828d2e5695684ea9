//! Walks the live stack by its unwind tables.
//!
//! The system's unwinder takes locks, and faults on a wild return address or on tables that lie.
//! This one allocates nothing, and reads a page only once the kernel has confirmed it. It may call
//! `memcpy`, so a hook that keeps every register must save the vector state first.

use super::eh_frame::{Function, Outer};
use super::stack_reader::AnyMemory;
use super::walk::Frames;
use crate::base::settings::MAX_DEPTH;
use crate::sys::cpu::dwarf::{
    CALLEE_SAVED, FRAME_POINTER, PROGRAM_COUNTER, RETURN_ADDRESS, STACK_POINTER,
};
use crate::sys::cpu::{Caller, FRAME_RECORD, RETURN_SLOT, Registers, unsigned};
use crate::sys::memory::is_readable;
use crate::sys::unwind_tables;

const WORD: usize = size_of::<usize>();

/// Only a change of stack leads downwards. Bounding those steps makes every walk end.
const MOST_STACK_CHANGES: u32 = 64;

/// A frame pointer that is further than this above the stack pointer is taken for garbage.
const LARGEST_GUESSED_FRAME: usize = 1 << 20;

pub struct Frame<'a> {
    /// Readers step back from a return address, so an interrupted instruction is made one.
    pub return_address: usize,
    /// The start of the function, or zero if no table covers it.
    pub function: usize,
    /// As it was when this frame made its call. The frame starts here.
    pub stack_pointer: usize,
    /// The caller's stack pointer before its call, and so the frame's end. For a signal's frame it is
    /// the interrupted stack pointer, which may be on another stack.
    pub canonical_frame_address: Option<usize>,
    /// Where it keeps its own return address, or zero.
    pub return_slot: usize,
    /// A signal's frame, or the runtime's own change of stack. It owns nothing between its two ends.
    pub joins_stacks: bool,
    registers: &'a Registers,
}

impl Frame<'_> {
    pub fn callee_saved_registers(&self) -> Vec<usize> {
        CALLEE_SAVED.into_iter().filter_map(|register| self.registers.get(register.0)).collect()
    }
}

/// Why a walk ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// Every frame of the thread or fiber was visited.
    Outermost,
    /// The visitor had seen enough.
    Stopped,
    /// The last frame has no table, or its table leads to unreadable memory. There may be more.
    Lost,
}

/// Visits frames from the calling function's outwards, for as long as `visit` returns true.
#[inline(always)]
pub fn walk(mut visit: impl FnMut(&Frame) -> bool) -> End {
    Cursor::at(Registers::here()).follow_tables(&mut visit)
}

/// The frames from `caller` outwards, without the runtime's own. Where there is no table, it guesses.
pub fn from(caller: Caller, frames: &mut Frames) {
    let mut cursor = Cursor::at(Registers::here());
    let mut has_arrived = false;
    let mut visit = |frame: &Frame| {
        has_arrived |= frame.return_address == caller.return_address;
        if has_arrived {
            frames.push(frame.return_address);
        }
        !frames.is_full()
    };
    for _ in 0..MAX_DEPTH {
        if cursor.follow_tables(&mut visit) != End::Lost || cursor.guess().is_none() {
            break;
        }
    }
}

struct Cursor {
    registers: Registers,
    /// A signal stopped this frame, so its program counter is no return address.
    was_interrupted: bool,
    stack_changes: u32,
    memory: AnyMemory,
}

impl Cursor {
    fn at(registers: Registers) -> Cursor {
        Cursor { registers, was_interrupted: false, stack_changes: 0, memory: AnyMemory::new() }
    }

    fn follow_tables(&mut self, visit: &mut dyn FnMut(&Frame) -> bool) -> End {
        loop {
            let Some(stack_pointer) = self.registers.get(STACK_POINTER.0) else { return End::Lost };
            let return_address = match self.registers.get(PROGRAM_COUNTER.0) {
                Some(counter) if self.was_interrupted => counter.wrapping_add(1),
                None | Some(0) => return End::Outermost,
                Some(address) => address,
            };
            let call = return_address.wrapping_sub(1);
            let function = Function::at(call);
            let is_marked = function.as_ref().is_some_and(Function::returns_from_signal);
            let signalled =
                (is_marked || function.is_none()).then(|| self.out_of_signal()).flatten();
            let joins_stacks = is_marked || signalled.is_some();
            let outer = signalled
                .or_else(|| function.as_ref()?.unwind(call, &self.registers, &mut self.memory));
            let frame = Frame {
                return_address,
                function: function.as_ref().map_or(0, Function::start),
                stack_pointer,
                canonical_frame_address: outer.as_ref().map(|outer| outer.frame_address),
                return_slot: outer.as_ref().map_or(0, |outer| outer.return_slot),
                joins_stacks,
                registers: &self.registers,
            };
            if !visit(&frame) {
                return End::Stopped;
            }
            let Some(Outer { frame_address, registers, .. }) = outer else {
                // No call returns to a function's start; `makecontext` ends its stacks that way.
                let is_planted = !self.was_interrupted
                    && Function::at(return_address).is_some_and(|f| f.start() == return_address);
                return if is_planted { End::Outermost } else { End::Lost };
            };
            self.stack_changes += u32::from(frame_address <= stack_pointer);
            if self.stack_changes > MOST_STACK_CHANGES {
                return End::Lost;
            }
            (self.registers, self.was_interrupted) = (registers, joins_stacks);
        }
    }

    fn out_of_signal(&self) -> Option<Outer> {
        let registers = unwind_tables::interrupted_registers(&self.registers)?;
        Some(Outer { frame_address: registers.get(STACK_POINTER.0)?, return_slot: 0, registers })
    }

    /// The return address of a call that has just been made, and the bytes that it has pushed.
    fn return_address_on_entry(&mut self, stack_pointer: usize) -> Option<(usize, usize)> {
        match RETURN_ADDRESS == PROGRAM_COUNTER {
            true => Some((self.memory.word(stack_pointer)?, RETURN_SLOT)),
            false => Some((unsigned(self.registers.get(RETURN_ADDRESS.0)?), 0)),
        }
    }

    /// Steps out of a frame that has no table.
    fn guess(&mut self) -> Option<()> {
        let stack_pointer = self.registers.get(STACK_POINTER.0)?;
        if std::mem::take(&mut self.was_interrupted)
            && let Some((top, pushed)) = self.return_address_on_entry(stack_pointer)
            && (!is_readable(self.registers.get(PROGRAM_COUNTER.0)?)
                || Function::at(top.wrapping_sub(1)).is_some())
        {
            // A call to where there is no code has done nothing but leave its return address.
            self.registers.set(RETURN_ADDRESS.0, None);
            self.registers.set(PROGRAM_COUNTER.0, Some(top));
            self.registers.set(STACK_POINTER.0, Some(stack_pointer + pushed));
            return Some(());
        }
        let record = self.registers.get(FRAME_POINTER.0)?;
        if record.wrapping_sub(stack_pointer) >= LARGEST_GUESSED_FRAME {
            return None;
        }
        let caller = Caller::from_frame_record([
            self.memory.word(record)?,
            self.memory.word(record + WORD)?,
        ]);
        self.registers.set(FRAME_POINTER.0, Some(caller.frame_pointer));
        self.registers.set(PROGRAM_COUNTER.0, Some(caller.return_address));
        self.registers.set(STACK_POINTER.0, Some(record + FRAME_RECORD));
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_covers_the_stack_without_gaps_and_ends_cleanly() {
        let local = 0u8;
        let mut frames = Vec::new();
        let end = walk(|frame| {
            frames.push(frame.stack_pointer..frame.canonical_frame_address.unwrap());
            true
        });
        assert_eq!(end, End::Outermost);
        assert!(frames[0].contains(&(std::hint::black_box(&raw const local) as usize)));
        assert!(frames.len() > 2 && frames.windows(2).all(|pair| pair[0].end == pair[1].start));
    }

    #[test]
    fn a_walk_from_nonsense_is_lost() {
        for (counter, stack_pointer) in
            [(0xdead_beef_dead_beef, 0x1000), (Cursor::guess as *const () as usize + 1, 0x1000)]
        {
            let mut registers = Registers::here();
            registers.set(PROGRAM_COUNTER.0, Some(counter));
            registers.set(STACK_POINTER.0, Some(stack_pointer));
            assert_eq!(Cursor::at(registers).follow_tables(&mut |_| true), End::Lost);
        }
    }
}
