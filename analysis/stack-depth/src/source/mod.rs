//! Takes the facts about the source from its IR before optimization: each function's control flow,
//! its calls, and the stack that it allocates while it runs.

mod constants;

use std::mem;

use crate::bitcode::{Function, Instruction, Module, Opcode, Value};
use crate::facts::{
    Allocation, AllocationKind, Block, Call, Callees, Definition, Source, add_aliases,
};

/// The intrinsics that do not return. All others are left out, as they call no code of the program.
const TRAPS: [&str; 2] = ["llvm.trap", "llvm.debugtrap"];

pub fn definitions(module: &Module) -> Vec<Definition<Source>> {
    let mut definitions = Vec::from_iter(module.functions.iter().map(|it| definition(module, it)));
    add_aliases(&mut definitions, &module.aliases);
    definitions
}

fn definition(module: &Module, function: &Function) -> Definition<Source> {
    let (mut body, mut block, mut callees) =
        (Source::default(), Block::default(), Callees::default());
    for instruction in &function.instructions {
        match instruction.opcode {
            Opcode::Call => block.calls.extend(call(module, instruction, &mut callees)),
            Opcode::Array { is_of_bytes } => {
                body.allocations.extend(allocation(module, function, instruction, is_of_bytes));
            }
            Opcode::Unreachable => body.has_abrupt_exit = true,
            _ => {}
        }
        if let Some(successors) = &instruction.successors {
            block.successors.clone_from(successors);
            body.blocks.push(mem::take(&mut block));
        }
    }
    Definition {
        symbol: function.symbol.clone(),
        linkage: function.linkage,
        location: function.location.clone(),
        callees: callees.symbols,
        body,
    }
}

fn call(module: &Module, instruction: &Instruction, callees: &mut Callees) -> Option<Call> {
    let callee = match module.callee(instruction) {
        Some(symbol) if TRAPS.contains(&symbol) => None,
        Some(symbol) if symbol.starts_with("llvm.") => return None,
        Some(symbol) => Some(callees.index(symbol)),
        None => None,
    };
    Some(Call { callee, location: instruction.location.clone() })
}

fn allocation(
    module: &Module,
    function: &Function,
    instruction: &Instruction,
    is_of_bytes: bool,
) -> Option<Allocation> {
    let count = instruction.operands[0];
    // Both become the same instruction, so only the name that clang gives a variable-length array
    // tells it from a call of `alloca`.
    let kind = match (instruction.name.starts_with("vla"), count) {
        (true, Value::Integer(_)) => return None,
        (true, _) => AllocationKind::VariableLengthArray,
        (false, _) if is_of_bytes => {
            AllocationKind::Alloca(constants::evaluate(module, function, count))
        }
        (false, _) => return None,
    };
    Some(Allocation { kind, location: instruction.location.clone()? })
}
