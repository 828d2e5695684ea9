//! Makes every exception that leaves a function pass one of its `resume` instructions.

use crate::ir::{Block, Builder, Call, Function, Module, Opcode, Type};

/// Runs cleanups for exceptions of any language, and comes with the compiler's own library.
const C_PERSONALITY: &str = "__gcc_personality_v0";

/// The personality routine to give functions that have none yet.
#[derive(Clone, Copy)]
pub struct Personality(Option<Function>);

impl Personality {
    /// Takes a routine that the module already uses, since LLVM does not inline across different ones.
    pub fn of(module: Module) -> Personality {
        Personality(module.defined_functions().find_map(|f| f.personality()?.as_function()))
    }
}

/// Adds the `resume` for calls that have no landing pad, and returns its block for [`connect`].
pub fn add_pad(function: Function, personality: Personality) -> Option<Block> {
    if function.has("nounwind") {
        return None;
    }
    // The unwinder skips a pad that only catches other types. Clang's pads resume what they do not catch.
    let pads = function.instructions().filter(|inst| inst.opcode() == Opcode::LandingPad);
    pads.for_each(|pad| pad.make_cleanup());

    if !function.calls().any(unwinds_past_caller) {
        return None;
    }
    if function.personality().is_none() {
        let module = function.module();
        let declare = || module.function(C_PERSONALITY, Type::function(module.int_type(32), &[]));
        function.set_personality(personality.0.unwrap_or_else(declare));
    }
    let pad = function.append_block();
    Builder::at_end(pad).clean_up_and_resume();
    Some(pad)
}

/// This replaces the calls, and so comes after every other change.
pub fn connect(pad: Block) {
    let throwing: Vec<Call> = pad.function().calls().filter(|&c| unwinds_past_caller(c)).collect();
    // Last first, so that each split moves only the instructions up to the previous one.
    throwing.into_iter().rev().for_each(|call| call.unwind_to(pad));
}

fn unwinds_past_caller(call: Call) -> bool {
    call.opcode() == Opcode::Call
        && !call.has("nounwind")
        && !call.is_must_tail()
        && !call.is_assembly()
        && !call.callee().is_some_and(Function::is_intrinsic)
}
