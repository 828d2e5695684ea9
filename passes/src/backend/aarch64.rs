//! What AArch64 does better than the portable back end.
//!
//! The fast paths stay in IR. A call by the C convention, however seldom it is made, keeps the values
//! that live across it in the few registers that a function must save and restore. So the slow paths
//! take their arguments on the stack, and keep every register but `x30`.

use std::fmt::Write;

use coretrace_abi::symbols::RareHook;
use coretrace_abi::target::Target;

use super::pushed::PushedCall;
use super::{Backend, SlowPathArguments, portable};
use crate::ir::{Builder, Value};

pub struct AArch64(pub &'static Target);

impl Backend for AArch64 {
    fn target(&self) -> &'static Target {
        self.0
    }

    fn thread_data(&self) -> Option<fn(&Builder, Value) -> Value> {
        Some(|builder, distance| {
            let pointer = builder.module.pointer_type();
            builder.advance(**builder.assembly("mrs $0, tpidr_el0", "=r", pointer, &[]), distance)
        })
    }

    fn call_slow_path(&self, builder: &Builder, access: SlowPathArguments) {
        match prefers_plain_calls(builder) {
            true => portable::call_slow_path(builder, access),
            false => push_and_call(builder, &PushedCall::of_access(builder, access, false)),
        }
    }

    fn call_rarely(&self, builder: &Builder, hook: RareHook, arguments: &[Value]) {
        match prefers_plain_calls(builder) {
            true => portable::call_rarely(builder, hook, arguments),
            false => push_and_call(builder, &PushedCall::of_rare_hook(hook, arguments)),
        }
    }
}

/// Unoptimized code has spilled its registers before a cold block anyway. Code in streaming mode must
/// leave that mode for the runtime, which the compiler sees to only around a call.
fn prefers_plain_calls(builder: &Builder) -> bool {
    let modes =
        ["aarch64_pstate_sm_enabled", "aarch64_pstate_sm_compatible", "aarch64_pstate_sm_body"];
    let function = builder.block().function();
    function.has("optnone") || modes.iter().any(|mode| function.has(mode))
}

fn push_and_call(builder: &Builder, PushedCall { hook, info, words }: &PushedCall) {
    let mut text = format!("mov w30, #{}\n", *info as u16);
    if info >> 16 != 0 {
        _ = writeln!(text, "movk w30, #{}, lsl #16", (info >> 16) as u16);
    }
    let bytes = (8 + 8 * words.len()).next_multiple_of(16);
    _ = writeln!(text, "stp x30, ${{0:x}}, [sp, #-{bytes}]!");
    match words.len() {
        1 => {}
        2 => text += "str ${1:x}, [sp, #16]\n",
        _ => text += "stp ${1:x}, ${2:x}, [sp, #16]\n",
    }
    // Not through the PLT, whose lazy binder would clobber registers.
    _ = write!(text, "adrp x30, :got:{hook}\nldr x30, [x30, :got_lo12:{hook}]\nblr x30");
    let constraints = format!("{}~{{lr}},~{{cc}}", "r,".repeat(words.len()));
    builder.assembly(&text, &constraints, builder.module.void_type(), words);
}
