//! The checks as x86-64 inline assembly, for ELF.
//!
//! A branch in the IR would cut the function into a block for each check, which costs compile time
//! and code, and makes `-O0` spill every live value. So each check here is one statement. Its cold part
//! is a stub at the end of the function's own section, which the linker keeps or drops with the
//! function. The hooks take their arguments on the stack and keep every register.

mod access;
mod assembly;
mod limit;
mod virtual_call;

use coretrace_abi::symbols::RareHook;
use coretrace_abi::target::Target;

use super::cold::ColdBlocks;
use super::pushed::PushedCall;
use super::{Backend, InlineCheck, SlowPathArguments, VirtualCallCheck, portable};
use crate::ir::{Builder, Value};

pub struct X86_64(pub &'static Target);

impl Backend for X86_64 {
    fn target(&self) -> &'static Target {
        self.0
    }

    fn thread_data(&self) -> Option<fn(&Builder, Value) -> Value> {
        /// LLVM's address space for the `fs` segment.
        const FS: u32 = 257;
        Some(|builder, distance| builder.to_pointer_in(FS, distance))
    }

    fn check_access(
        &self,
        builder: &Builder,
        check: &InlineCheck,
        _: &mut ColdBlocks,
    ) -> Option<Value> {
        access::check(self.0, builder, check)
    }

    fn call_slow_path(&self, builder: &Builder, access: SlowPathArguments) {
        access::call(builder, &PushedCall::of_access(builder, access, false));
    }

    fn call_rarely(&self, builder: &Builder, hook: RareHook, arguments: &[Value]) {
        // Unoptimized code has spilled its registers before this cold block, and a call compiles faster.
        if builder.block().function().has("optnone") {
            portable::call_rarely(builder, hook, arguments);
        } else {
            access::call(builder, &PushedCall::of_rare_hook(hook, arguments));
        }
    }

    fn object_limit(&self, builder: &Builder, root: Value) -> Value {
        limit::of_object(self.0, builder, root)
    }

    fn interior_limit(&self, builder: &Builder) -> Value {
        limit::of_interior(builder)
    }

    fn check_virtual_call(&self, builder: &Builder, check: &VirtualCallCheck, _: &mut ColdBlocks) {
        virtual_call::check(self.0, builder, check);
    }
}
