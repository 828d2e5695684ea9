//! The targets whose object files can be decoded.

/// A triple with a part that starts with one of these is for another object format than ELF, or for
/// the 16-bit mode of x86.
const UNREADABLE: [&str; 8] =
    ["apple", "darwin", "macos", "macho", "windows", "uefi", "coff", "code16"];

#[derive(Clone, Copy)]
pub enum Machine {
    /// `word` is the size of a return address in bytes.
    X86 {
        word: u64,
    },
    AArch64,
}

impl Machine {
    pub fn of(triple: &str) -> Option<Machine> {
        let is_unreadable = |part: &str| UNREADABLE.iter().any(|it| part.starts_with(it));
        if triple.split('-').any(is_unreadable) && !triple.ends_with("-elf") {
            return None;
        }
        match triple.split('-').next()? {
            "x86_64" => Some(Machine::X86 { word: 8 }),
            "i386" | "i486" | "i586" | "i686" => Some(Machine::X86 { word: 4 }),
            "aarch64" | "aarch64_be" => Some(Machine::AArch64),
            _ => None,
        }
    }

    /// The flags that make clang print the operands of inline assembly in the usual syntax.
    pub fn syntax_flags(self) -> &'static [&'static str] {
        match self {
            Machine::X86 { .. } => &["-mllvm", "-x86-asm-syntax=att"],
            Machine::AArch64 => &[],
        }
    }

    /// The bytes that a call instruction puts on the stack.
    pub fn return_address(self) -> u64 {
        match self {
            Machine::X86 { word } => word,
            Machine::AArch64 => 0,
        }
    }
}
