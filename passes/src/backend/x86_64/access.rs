//! The fast path of an access, and the pushes that `coretrace_abi::slow_path` describes.

use coretrace_abi::shadow::{GRANULE, GRANULE_SHIFT};
use coretrace_abi::target::Target;

use super::assembly::{
    Assembly, DONE, RETRY, Register, SLOW, immediate, return_from_stub, uses_stubs,
};
use crate::backend::pushed::{PushedCall, with_short_offset};
use crate::backend::{Bound, InlineCheck, Sum};
use crate::ir::{Builder, Value};

pub fn call(builder: &Builder, call: &PushedCall) {
    let mut code = Assembly::new(false);
    push_and_call(&mut code, call);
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
    push_and_call(&mut code, &PushedCall::of_access(builder, access, is_in_stub));
    if is_in_stub {
        writeln!(code, "{}", return_from_stub());
    } else {
        writeln!(code, "{DONE}:");
    }
    Some(code.emit(builder)).filter(|_| loads)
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

fn push_and_call(code: &mut Assembly, call: &PushedCall) {
    for &word in call.words.iter().rev() {
        let operand = code.operand(word);
        writeln!(code, "pushq {operand}");
    }
    // Not through the PLT, whose lazy binder would clobber registers.
    writeln!(code, "pushq $${}\ncallq *{}@GOTPCREL(%rip)", call.info, call.hook);
}
