//! An LLVM module, reduced to calls, branches and what decides the size of an `alloca`.

use coretrace_findings::Location;

use crate::facts::{Alias, Linkage};

pub struct Module {
    pub triple: String,
    /// The symbols of all variables, functions and aliases, whether defined or declared.
    pub globals: Vec<String>,
    /// The definitions, without those that are there only to be inlined.
    pub functions: Vec<Function>,
    pub aliases: Vec<Alias>,
    /// Whether there is any assembly, at file scope or in a function.
    pub has_inline_assembly: bool,
}

pub struct Function {
    pub symbol: String,
    pub linkage: Linkage,
    pub location: Option<Location>,
    /// The basic blocks in their order, each of which ends with its terminator.
    pub instructions: Vec<Instruction>,
}

pub struct Instruction {
    pub opcode: Opcode,
    /// At least those operands that can be pointers, and all that [`Opcode`] describes.
    pub operands: Vec<Value>,
    /// For a terminator, the blocks that can follow without an exception.
    pub successors: Option<Vec<usize>>,
    /// The place in the source, which is kept only for a call or an `alloca`.
    pub location: Option<Location>,
    /// The name of the result, which is kept only for an `alloca`.
    pub name: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opcode {
    /// A `call`, `invoke` or `callbr`. The operands are the callee and then the arguments.
    Call,
    /// An `alloca` of one object of a fixed size, as for an ordinary local variable.
    Variable,
    /// An `alloca` whose operand is a number of elements.
    Array {
        is_of_bytes: bool,
    },
    /// A load that is neither volatile nor atomic. The operand is the address.
    Load,
    /// A store that is neither volatile nor atomic. The operands are the address and the value.
    Store,
    /// A `zext` or `sext` of the operand.
    Extend,
    Add,
    Multiply,
    IndirectBranch,
    Unreachable,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    /// An index into [`Module::globals`].
    Global(usize),
    Integer(i64),
    InlineAssembly,
    /// The result of the instruction with this index in [`Function::instructions`].
    Result(usize),
    /// An argument, another kind of constant, or a result that is defined further down.
    Other,
}

impl Module {
    /// The symbol that a direct call names. It is `None` for any other instruction.
    pub fn callee(&self, instruction: &Instruction) -> Option<&str> {
        match (instruction.opcode, instruction.operands.first()) {
            (Opcode::Call, Some(&Value::Global(index))) => Some(&self.globals[index]),
            _ => None,
        }
    }
}
