//! The instructions that matter to the stack, on each machine that is known.

use crate::facts::Transfer;

#[derive(Clone, Copy)]
pub enum Machine {
    X86 { word: u64 },
    AArch64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Effect<'a> {
    Direct(&'a str, Transfer),
    Indirect,
    /// Negative when the stack shrinks.
    Grow(i64),
    /// The stack pointer is rounded down to a multiple of this.
    Align(u64),
}

impl Machine {
    pub fn of(triple: &str) -> Option<Machine> {
        match triple.split('-').next()? {
            "x86_64" => Some(Machine::X86 { word: 8 }),
            "i386" | "i486" | "i586" | "i686" => Some(Machine::X86 { word: 4 }),
            "aarch64" | "aarch64_be" => Some(Machine::AArch64),
            _ => None,
        }
    }

    /// These make clang print what [`Machine::effect`] reads.
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Machine::X86 { .. } => &["-mllvm", "-x86-asm-syntax=att"],
            Machine::AArch64 => &[],
        }
    }

    /// What a call puts on the stack.
    pub fn return_address(self) -> u64 {
        match self {
            Machine::X86 { word } => word,
            Machine::AArch64 => 0,
        }
    }

    pub fn effect(self, line: &str) -> Option<Effect<'_>> {
        let (mnemonic, operands) = line.trim().split_once(char::is_whitespace)?;
        match self {
            Machine::X86 { word } => x86(mnemonic, operands.trim_start(), word as i64),
            Machine::AArch64 => aarch64(mnemonic, operands.trim_start()),
        }
    }
}

fn x86<'a>(mnemonic: &str, rest: &'a str, word: i64) -> Option<Effect<'a>> {
    let (operands, comment) = rest.split_once('#').unwrap_or((rest, ""));
    let operands = operands.trim_end();
    let transfer = |kind| match operands.strip_prefix('*') {
        // With `-fno-plt`, a direct call goes through the global offset table.
        Some(slot) if !slot.contains("@GOT") => Some(Effect::Indirect),
        Some(slot) => direct(slot, kind),
        None => direct(operands, kind),
    };
    let applied_to_stack_pointer = || {
        let (amount, register) = operands.strip_prefix('$')?.split_once(", ")?;
        amount.parse::<i64>().ok().filter(|_| matches!(register, "%rsp" | "%esp"))
    };
    match mnemonic {
        "call" | "calll" | "callq" => transfer(Transfer::Call),
        _ if comment.contains("TAILCALL") => transfer(Transfer::TailCall),
        "pushl" | "pushq" => Some(Effect::Grow(word)),
        "popl" | "popq" => Some(Effect::Grow(-word)),
        "subl" | "subq" => applied_to_stack_pointer().map(Effect::Grow),
        "addl" | "addq" => {
            applied_to_stack_pointer().map(|bytes| Effect::Grow(bytes.saturating_neg()))
        }
        "leal" | "leaq" => {
            let (offset, registers) = operands.split_once('(')?;
            let is_step = matches!(registers, "%rsp), %rsp" | "%esp), %esp" | "%rsp), %esp");
            offset
                .parse::<i64>()
                .ok()
                .filter(|_| is_step)
                .map(|bytes| Effect::Grow(bytes.saturating_neg()))
        }
        "andl" | "andq" => applied_to_stack_pointer().map(|it| Effect::Align(it.unsigned_abs())),
        "notrack" | "cs" => {
            let (mnemonic, rest) = rest.split_once(char::is_whitespace)?;
            x86(mnemonic, rest.trim_start(), word)
        }
        _ => None,
    }
}

/// Clang's figure for a frame has the outgoing arguments here, so only alignment is left to add.
fn aarch64<'a>(mnemonic: &str, rest: &'a str) -> Option<Effect<'a>> {
    let operands = rest.split("//").next()?.trim_end();
    match mnemonic {
        "bl" => direct(operands, Transfer::Call),
        "b" => direct(operands, Transfer::TailCall),
        "and" => {
            let mask = operands.strip_prefix("sp, ")?.split_once("#0x")?.1;
            Some(Effect::Align(u64::from_str_radix(mask, 16).ok()?.wrapping_neg()))
        }
        "brk" => None,
        // Nothing tells a jump table from a tail call through a pointer.
        _ if mnemonic.starts_with("blr") || mnemonic.starts_with("br") => Some(Effect::Indirect),
        _ => None,
    }
}

fn direct(operand: &str, transfer: Transfer) -> Option<Effect<'_>> {
    let name = operand.split('@').next()?.trim_matches(['"', '(', ')']);
    // With `-fno-semantic-interposition`, a function has a second, local label.
    let name = name.strip_suffix("$local").and_then(|it| it.strip_prefix(".L")).unwrap_or(name);
    if name.starts_with("__llvm_retpoline") || name.starts_with("__x86_indirect_thunk") {
        return Some(Effect::Indirect);
    }
    let is_label = name.starts_with(".L") || name.starts_with(|it: char| it.is_ascii_digit());
    (!is_label).then_some(Effect::Direct(name, transfer))
}

#[test]
fn calls_are_told_from_jumps_in_every_spelling() {
    use Effect::{Align, Direct, Grow, Indirect};
    use Transfer::{Call, TailCall};

    let (x86, arm) = (Machine::X86 { word: 8 }, Machine::AArch64);
    for (machine, line, effect) in [
        (x86, "\tcallq\tf@PLT", Some(Direct("f", Call))),
        (x86, "\tcallq\t*f@GOTPCREL(%rip)", Some(Direct("f", Call))),
        (x86, "\tcallq\t.Lf$local", Some(Direct("f", Call))),
        (x86, "\tjne\tf   # TAILCALL", Some(Direct("f", TailCall))),
        (x86, "\tjmpq\t*(%rax)   # TAILCALL", Some(Indirect)),
        (x86, "\tnotrack\t\tcallq\t*%rax", Some(Indirect)),
        (x86, "\tcallq\t__llvm_retpoline_r11", Some(Indirect)),
        (x86, "\tjmpq\t*%rcx", None),
        (x86, "\tcalll\t.L0$pb", None),
        (x86, "\taddq\t$-128, %rsp", Some(Grow(128))),
        (x86, "\tleaq\t-1000(%rsp), %rsp", Some(Grow(1000))),
        (x86, "\tleaq\t8(%rsp), %rdi", None),
        (x86, "\tsubq\t$8, %rax", None),
        (x86, "\tandq\t$-64, %rsp", Some(Align(64))),
        (arm, "\tbl\tf", Some(Direct("f", Call))),
        (arm, "\tb\tf", Some(Direct("f", TailCall))),
        (arm, "\tb\t.LBB0_2", None),
        (arm, "\tblr\tx8", Some(Indirect)),
        (arm, "\tand\tsp, x9, #0xffffffffffffffc0", Some(Align(64))),
    ] {
        assert_eq!(machine.effect(line), effect, "{line}");
    }
}
