//! The fast path before a virtual call, and the pushes that `coretrace_abi::virtual_calls` describes.

use coretrace_abi::shadow::{GRANULE_SHIFT, MAX_SPAN};
use coretrace_abi::slow_path::IS_IN_STUB;
use coretrace_abi::symbols::{GOOD_VIRTUAL_CALLS, VIRTUAL_CALL};
use coretrace_abi::target::Target;
use coretrace_abi::virtual_calls::{
    JUMP_BEFORE_READ, LANDING, NULL_LIMIT, SET_MASK, SLOT_FACTOR, key,
};

use super::assembly::{DONE, RETRY, SLOW, immediate, return_from_stub, uses_stubs};
use crate::backend::VirtualCallCheck;
use crate::ir::Builder;

// The statement's operands.
const THIS: &str = "${0}";
const SLOT: &str = "${1}";
const STATIC_TYPE: &str = "${2:c}";
/// Neither register holds an argument, so both are free before a call.
const CLOBBERS: &str = "~{r10},~{r11},~{flags}";

pub fn check(target: &Target, builder: &Builder, check: &VirtualCallCheck) {
    let text = if check.site.traces() {
        call_slow_path(check, 0)
    } else if uses_stubs(builder) {
        let (fast, slow) = (fast_path(target, check), call_slow_path(check, IS_IN_STUB));
        let stub = format!("{RETRY}:\n{}\n{slow}\n{}", retry(), return_from_stub());
        format!("{fast}\njne {RETRY}\n{DONE}:\n.subsection 1\n{stub}")
    } else {
        let (fast, slow) = (fast_path(target, check), call_slow_path(check, 0));
        format!("{fast}\nje {DONE}\n{}\n{slow}\n{DONE}:", retry())
    };
    let slot = if immediate(check.slot).is_some() { 'i' } else { 'r' };
    let (constraints, void) = (format!("r,{slot},i,{CLOBBERS}"), builder.module.void_type());
    builder.assembly(&text, &constraints, void, &[check.this, check.slot, check.static_type]);
}

/// Sends a null or dead object to the slow path. Otherwise compares the call's key, left in `r11`, with
/// the first of its set, whose address is left in `r10`.
fn fast_path(target: &Target, check: &VirtualCallCheck) -> String {
    let (fixed_slot, varying_part) = match immediate(check.slot) {
        Some(slot) => (slot as u64, String::new()),
        None => (0, format!("imulq $${SLOT_FACTOR}, {SLOT}, %r10\naddq %r10, %r11")),
    };
    [
        format!("movabsq $${}, %r11", key(check.salt, 0, fixed_slot) as i64),
        varying_part,
        format!("cmpq $${}, {THIS}", NULL_LIMIT - 1),
        format!("{}\n.long {SLOW} - . - 4", bytes(&JUMP_BEFORE_READ)),
        format!("addq ({THIS}), %r11"),
        format!("movq {THIS}, %r10\nshrq $${GRANULE_SHIFT}, %r10"),
        format!("cmpb $${MAX_SPAN}, {}(%r10)\nja {SLOW}", target.shadow_offset),
        format!("movl %r11d, %r10d\nandl $${SET_MASK}, %r10d"),
        format!("addq {GOOD_VIRTUAL_CALLS}@GOTPCREL(%rip), %r10"),
        "cmpq %r11, (%r10)".to_owned(),
    ]
    .join("\n")
}

/// Tries the second key of the set.
fn retry() -> String {
    format!("cmpq %r11, 8(%r10)\nje {DONE}\n{SLOW}:\n{}", bytes(&LANDING))
}

fn call_slow_path(check: &VirtualCallCheck, flags: i32) -> String {
    [
        format!("movabsq $${}, %r11\npushq %r11", check.salt as i64),
        format!("leaq {STATIC_TYPE}(%rip), %r11\npushq %r11"),
        format!("pushq {SLOT}\npushq {THIS}\npushq $${}", check.site.encode() | flags),
        format!("callq *{VIRTUAL_CALL}@GOTPCREL(%rip)"),
    ]
    .join("\n")
}

fn bytes(code: &[u8]) -> String {
    format!(".byte {}", code.iter().map(u8::to_string).collect::<Vec<_>>().join(", "))
}
