//! The text and operands of one statement of x86-64 inline assembly.

use std::fmt::{Arguments, Write};

use crate::ir::{Builder, Value};

// The labels of one statement. `uid` differs even between the copies that code generation makes of it.
/// Where a failed fast path takes a second, closer look.
pub const RETRY: &str = ".Lcoretrace_retry${:uid}";
/// Where the slow path is called.
pub const SLOW: &str = ".Lcoretrace_ask${:uid}";
/// Where the program goes on.
pub const DONE: &str = ".Lcoretrace_done${:uid}";

/// Whether cold code goes in a stub outside the function. Unoptimized code keeps it inline, since a
/// debugger that steps into a stub finds no line there, and stops.
pub fn uses_stubs(builder: &Builder) -> bool {
    !builder.block().function().has("optnone")
}

/// Ends a stub. The runtime reads the site from this jump, so it is spelt out: the assembler might
/// choose a shorter one.
pub fn return_from_stub() -> String {
    format!(".byte 0xe9\n.long {DONE} - . - 4\n.previous")
}

/// Names a register in the text.
#[derive(Clone, Copy)]
pub struct Register(usize);

impl std::fmt::Display for Register {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "${{{}}}", self.0)
    }
}

impl Register {
    /// Holds the result of a statement that has one.
    pub const RESULT: Register = Register(0);

    pub fn low_byte(self) -> String {
        format!("${{{}:b}}", self.0)
    }

    pub fn low_half(self) -> String {
        format!("${{{}:k}}", self.0)
    }
}

pub struct Assembly {
    text: String,
    inputs: Vec<Value>,
    has_result: bool,
}

/// The value of a constant that an instruction can hold.
pub fn immediate(value: Value) -> Option<i32> {
    value.as_constant()?.try_into().ok()
}

impl Assembly {
    pub fn new(has_result: bool) -> Assembly {
        Assembly { text: String::new(), inputs: Vec::new(), has_result }
    }

    /// Lets `writeln!` add a line.
    pub fn write_fmt(&mut self, line: Arguments) {
        self.text.write_fmt(line).expect("a string takes any text");
    }

    /// The register that holds `value`, which must be a word or a pointer.
    pub fn register(&mut self, value: Value) -> Register {
        let position = self.inputs.iter().position(|&input| input == value).unwrap_or_else(|| {
            self.inputs.push(value);
            self.inputs.len() - 1
        });
        Register(position + usize::from(self.has_result))
    }

    pub fn operand(&mut self, value: Value) -> String {
        immediate(value).map_or_else(|| self.register(value).to_string(), |n| format!("$${n}"))
    }

    /// The result, if there is one, is a word, in a register that no input shares.
    pub fn emit(self, builder: &Builder) -> Value {
        let (result, ty) = match self.has_result {
            true => ("=&r,", builder.module.int_type(64)),
            false => ("", builder.module.void_type()),
        };
        let constraints = format!("{result}{}~{{flags}}", "r,".repeat(self.inputs.len()));
        **builder.assembly(&self.text, &constraints, ty, &self.inputs)
    }
}
