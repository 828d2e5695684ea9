//! The machine code that tests an access and branches to the runtime, as inline assembly.
//!
//! A branch in the IR would cut the function into a block for each check, which costs compile time
//! and code, and makes `-O0` spill every live value. So a guard is one statement. Its cold part is a
//! stub at the end of the function's own section, which the linker keeps or drops with the function.

use coretrace_abi::shadow::{GRANULE, GRANULE_SHIFT, OFFSET};
use coretrace_abi::slow_path::{AccessInfo, Provenance};
use coretrace_abi::symbols::{CHECK, CHECK_INDEXED, CHECK_RANGE, Direction, NOTE_SHIFT};

use super::assembly::{Assembly, Register, immediate};
use crate::ir::{Builder, Predicate, Value};

// `uid` differs even between the copies that code generation makes of one statement.
const RETRY: &str = ".Lcoretrace_retry${:uid}";
const ASK: &str = ".Lcoretrace_ask${:uid}";
const DONE: &str = ".Lcoretrace_done${:uid}";

/// Holds unless `value` is above `limit`, unsigned.
#[derive(Clone, Copy)]
pub struct Bound {
    pub value: Value,
    pub limit: Value,
}

impl Bound {
    pub fn fails(self, builder: &Builder) -> Value {
        builder.compare(self.value, Predicate::Above, self.limit)
    }
}

/// The address `base + index + offset`.
#[derive(Clone, Copy)]
pub struct Sum {
    pub base: Value,
    pub index: Option<Value>,
    pub offset: i64,
}

/// An access as the runtime is told of it.
#[derive(Clone, Copy)]
pub struct Question {
    pub address: Sum,
    pub size: Value,
    pub direction: Direction,
    pub provenance: Provenance,
}

/// Holds when `shadow + (address & 7) <= limit`.
#[derive(Clone, Copy)]
pub struct ShadowBound {
    /// How far that address lies before the one in the question.
    pub lead: u8,
    /// Its shadow byte, if that is already loaded.
    pub byte: Option<Value>,
    pub limit: u64,
    /// The most that the low bits are expected to add. They are looked at only if that much fails.
    pub slack: u64,
}

/// Asks the runtime.
pub fn ask(builder: &Builder, question: Question) {
    let mut code = Assembly::new(false);
    call(&mut code, with_short_offset(builder, question), builder, false);
    code.emit(builder);
}

/// Asks the runtime unless all bounds hold. Returns the shadow byte, if it loaded one.
pub fn ask_unless(
    builder: &Builder,
    bounds: &[Bound],
    shadow: Option<ShadowBound>,
    question: Question,
) -> Option<Value> {
    let question = with_short_offset(builder, question);
    let loads = shadow.is_some_and(|bound| bound.byte.is_none());
    let mut code = Assembly::new(loads);
    let shadow = shadow.map(|bound| {
        let offset = question.address.offset - i64::from(bound.lead);
        let probed = Sum { offset, ..question.address };
        let byte = bound.byte.map(|byte| code.register(byte));
        (bound, probed, byte.unwrap_or_else(|| load_shadow(&mut code, probed)))
    });
    for &bound in bounds {
        ask_if_above(&mut code, bound);
    }
    if let Some((bound, _, byte)) = shadow {
        writeln!(code, "cmpb $${}, {}", bound.limit - bound.slack, byte.low_byte());
    }
    // A debugger that steps into a stub finds no line there, and stops.
    let is_in_stub = !builder.block().function().has("optnone");
    match (is_in_stub, shadow) {
        (true, Some(_)) => writeln!(code, "ja {RETRY}\n{DONE}:\n.subsection 1\n{RETRY}:"),
        (true, None) => writeln!(code, "{DONE}:\n.subsection 1"),
        (false, Some(_)) => writeln!(code, "jbe {DONE}"),
        (false, None) => writeln!(code, "jmp {DONE}"),
    }
    if let Some((bound, probed, byte)) = shadow.filter(|(bound, ..)| bound.slack > 0) {
        finish_if_exact(&mut code, probed, byte, bound.limit);
    }
    writeln!(code, "{ASK}:");
    call(&mut code, question, builder, is_in_stub);
    if is_in_stub {
        // Spelt out, since the assembler might choose a shorter jump than the runtime reads.
        writeln!(code, ".byte 0xe9\n.long {DONE} - . - 4\n.previous");
    } else {
        writeln!(code, "{DONE}:");
    }
    Some(code.emit(builder)).filter(|_| loads)
}

fn with_short_offset(builder: &Builder, mut question: Question) -> Question {
    let Sum { index, offset, .. } = &mut question.address;
    if !AccessInfo::fits(*offset) {
        let far = builder.word(std::mem::take(offset) as u64);
        *index = Some(index.map_or(far, |index| builder.add(index, far)));
    }
    question
}

/// The sum as a memory operand, unless it is just its base.
fn memory_operand(code: &mut Assembly, Sum { base, index, offset }: Sum) -> Option<String> {
    let base = code.register(base);
    match index {
        Some(index) => Some(format!("{offset}({base}, {})", code.register(index))),
        None => (offset != 0).then(|| format!("{offset}({base})")),
    }
}

fn load_shadow(code: &mut Assembly, address: Sum) -> Register {
    let (base, byte) = (code.register(address.base), Register::RESULT);
    match memory_operand(code, address) {
        Some(operand) => writeln!(code, "leaq {operand}, {byte}"),
        None => writeln!(code, "movq {base}, {byte}"),
    }
    writeln!(code, "shrq $${GRANULE_SHIFT}, {byte}\nmovzbl {OFFSET}({byte}), {}", byte.low_half());
    byte
}

fn ask_if_above(code: &mut Assembly, Bound { value, limit }: Bound) {
    let (first, second, jump) =
        if immediate(value).is_some() { (value, limit, "jb") } else { (limit, value, "ja") };
    let (first, second) = (code.operand(first), code.register(second));
    writeln!(code, "cmpq {first}, {second}\n{jump} {ASK}");
}

/// Borrows the base's register, so that the fast path need not keep one free.
fn finish_if_exact(code: &mut Assembly, address: Sum, byte: Register, limit: u64) {
    let base = code.register(address.base);
    let (low, offset) = (base.low_half(), address.offset.rem_euclid(GRANULE as i64));
    writeln!(code, "pushq {base}");
    if let Some(operand) = memory_operand(code, Sum { offset, ..address }) {
        writeln!(code, "leal {operand}, {low}");
    }
    writeln!(code, "andl $${}, {low}\naddl {}, {low}", GRANULE - 1, byte.low_half());
    writeln!(code, "cmpl $${limit}, {low}\npopq {base}\njbe {DONE}");
}

fn call(code: &mut Assembly, question: Question, builder: &Builder, is_in_stub: bool) {
    let Question { address: Sum { base, index, offset }, direction, provenance, .. } = question;
    let size = immediate(question.size).and_then(|size| u8::try_from(size).ok());
    let (hook, words) = match (size, index) {
        (Some(_), None) => (CHECK, vec![base]),
        (Some(_), Some(index)) => (CHECK_INDEXED, vec![index, base]),
        (None, _) => (CHECK_RANGE, vec![question.size, index.unwrap_or(builder.word(0)), base]),
    };
    let (size, offset) = (size.unwrap_or(0), offset as i32);
    let request = AccessInfo { size, direction, provenance, is_in_stub, offset };
    push_and_call(code, hook, &words, request.encode());
}

/// Tells the runtime that the program keeps `shifted`, which it derived from `pointer`.
pub fn note_shift(builder: &Builder, pointer: Value, shifted: Value) {
    let mut code = Assembly::new(false);
    push_and_call(&mut code, NOTE_SHIFT, &[shifted, pointer], 0);
    code.emit(builder);
}

fn push_and_call(code: &mut Assembly, hook: &str, words: &[Value], request: i32) {
    for &word in words {
        let operand = code.operand(word);
        writeln!(code, "pushq {operand}");
    }
    // Not through the PLT, whose lazy binder would clobber registers.
    writeln!(code, "pushq $${request}\ncallq *{hook}@GOTPCREL(%rip)");
}
