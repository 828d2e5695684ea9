//! The fast path of an access, and the pushes that `coretrace_abi::slow_path` describes.

use coretrace_abi::shadow::{GRANULE, GRANULE_SHIFT};
use coretrace_abi::slow_path::AccessInfo;
use coretrace_abi::symbols::{CHECK, CHECK_INDEXED, CHECK_RANGE, RareHook};
use coretrace_abi::target::Target;

use super::assembly::{
    Assembly, DONE, RETRY, Register, SLOW, immediate, return_from_stub, uses_stubs,
};
use crate::backend::{Bound, InlineCheck, SlowPathArguments, Sum};
use crate::ir::{Builder, Value};

pub fn call_slow_path(builder: &Builder, access: SlowPathArguments) {
    let mut code = Assembly::new(false);
    call(&mut code, with_short_offset(builder, access), builder, false);
    code.emit(builder);
}

pub fn check(target: &Target, builder: &Builder, check: &InlineCheck) -> Option<Value> {
    let &InlineCheck { bounds, shadow, access } = check;
    let access = with_short_offset(builder, access);
    let loads = shadow.is_some_and(|bound| bound.byte.is_none());
    let mut code = Assembly::new(loads);
    let shadow = shadow.map(|bound| {
        let probed = access.probed_by(bound);
        let byte = bound.byte.map(|byte| code.register(byte));
        (bound, probed, byte.unwrap_or_else(|| load_shadow(&mut code, target, probed)))
    });
    for &bound in bounds {
        jump_if_above(&mut code, bound);
    }
    if let Some((bound, _, byte)) = shadow {
        writeln!(code, "cmpb $${}, {}", bound.limit - bound.slack, byte.low_byte());
    }
    let is_in_stub = uses_stubs(builder);
    match (is_in_stub, shadow) {
        (true, Some(_)) => writeln!(code, "ja {RETRY}\n{DONE}:\n.subsection 1\n{RETRY}:"),
        (true, None) => writeln!(code, "{DONE}:\n.subsection 1"),
        (false, Some(_)) => writeln!(code, "jbe {DONE}"),
        (false, None) => writeln!(code, "jmp {DONE}"),
    }
    if let Some((bound, probed, byte)) = shadow.filter(|(bound, ..)| bound.slack > 0) {
        finish_if_exact(&mut code, probed, byte, bound.limit);
    }
    writeln!(code, "{SLOW}:");
    call(&mut code, access, builder, is_in_stub);
    if is_in_stub {
        writeln!(code, "{}", return_from_stub());
    } else {
        writeln!(code, "{DONE}:");
    }
    Some(code.emit(builder)).filter(|_| loads)
}

/// Moves an offset that does not fit an [`AccessInfo`] into the index.
fn with_short_offset(builder: &Builder, mut access: SlowPathArguments) -> SlowPathArguments {
    let Sum { index, offset, .. } = &mut access.address;
    if !AccessInfo::fits(*offset) {
        let far = builder.word(std::mem::take(offset) as u64);
        *index = Some(index.map_or(far, |index| builder.add(index, far)));
    }
    access
}

/// The sum as a memory operand, unless it is just its base.
fn memory_operand(code: &mut Assembly, Sum { base, index, offset }: Sum) -> Option<String> {
    let base = code.register(base);
    match index {
        Some(index) => Some(format!("{offset}({base}, {})", code.register(index))),
        None => (offset != 0).then(|| format!("{offset}({base})")),
    }
}

fn load_shadow(code: &mut Assembly, target: &Target, address: Sum) -> Register {
    let (base, byte) = (code.register(address.base), Register::RESULT);
    match memory_operand(code, address) {
        Some(operand) => writeln!(code, "leaq {operand}, {byte}"),
        None => writeln!(code, "movq {base}, {byte}"),
    }
    writeln!(code, "shrq $${GRANULE_SHIFT}, {byte}");
    writeln!(code, "movzbl {}({byte}), {}", target.shadow_offset, byte.low_half());
    byte
}

fn jump_if_above(code: &mut Assembly, Bound { value, limit }: Bound) {
    let (first, second, jump) =
        if immediate(value).is_some() { (value, limit, "jb") } else { (limit, value, "ja") };
    let (first, second) = (code.operand(first), code.register(second));
    writeln!(code, "cmpq {first}, {second}\n{jump} {SLOW}");
}

/// Adds the address's low bits to its shadow byte, and leaves if that passes. It borrows the base's
/// register, so that the fast path need not keep one free.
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

fn call(code: &mut Assembly, access: SlowPathArguments, builder: &Builder, is_in_stub: bool) {
    let SlowPathArguments { address: Sum { base, index, offset }, direction, provenance, .. } =
        access;
    let size = immediate(access.size).and_then(|size| u8::try_from(size).ok());
    let (hook, words) = match (size, index) {
        (Some(_), None) => (CHECK, vec![base]),
        (Some(_), Some(index)) => (CHECK_INDEXED, vec![index, base]),
        (None, _) => (CHECK_RANGE, vec![access.size, index.unwrap_or(builder.word(0)), base]),
    };
    let (size, offset) = (size.unwrap_or(0), offset as i32);
    let info = AccessInfo { size, direction, provenance, is_in_stub, offset };
    push_and_call(code, hook, &words, info.encode());
}

pub fn call_rarely(builder: &Builder, hook: RareHook, arguments: &[Value]) {
    let mut code = Assembly::new(false);
    let last_first: Vec<Value> = arguments.iter().rev().copied().collect();
    push_and_call(&mut code, hook.pushed, &last_first, 0);
    code.emit(builder);
}

fn push_and_call(code: &mut Assembly, hook: &str, words: &[Value], info: i32) {
    for &word in words {
        let operand = code.operand(word);
        writeln!(code, "pushq {operand}");
    }
    // Not through the PLT, whose lazy binder would clobber registers.
    writeln!(code, "pushq $${info}\ncallq *{hook}@GOTPCREL(%rip)");
}
