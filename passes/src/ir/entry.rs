//! Where `bridge/plugin.cpp` enters Rust.

use std::ffi::c_char;
use std::panic::{self, UnwindSafe};

use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};

use super::{Function, Module, Value, borrowed};

#[unsafe(no_mangle)]
extern "C" fn coretrace_prepare(module: LLVMModuleRef) {
    run(Module(module), crate::prepare);
}

#[unsafe(no_mangle)]
extern "C" fn coretrace_follow(function: LLVMValueRef) {
    let function = Function(Value(function));
    run(function.module(), |_| {
        crate::follow(function);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn coretrace_allows_pass(name: *const c_char, length: usize) -> bool {
    crate::allows_pass(borrowed(|out| {
        *out = length;
        name
    }))
}

#[unsafe(no_mangle)]
extern "C" fn coretrace_instrument(module: LLVMModuleRef) {
    run(Module(module), crate::instrument);
}

fn run(module: Module, pass: impl FnOnce(Module) -> Result<(), crate::Error> + UnwindSafe) {
    match panic::catch_unwind(|| pass(module)) {
        Ok(Ok(())) => {}
        Ok(Err(error)) => module.emit_error(&format!("coretrace: {error}")),
        Err(_) => {
            // The module may be half rewritten, and clang would carry on with it after an error.
            module.emit_error(&format!("coretrace: {}", crate::Error::Panicked));
            std::process::exit(1);
        }
    }
}
