//! Where `bridge/plugin.cpp` enters Rust.

use std::panic;

use llvm_sys::prelude::LLVMModuleRef;

use super::Module;

#[unsafe(no_mangle)]
extern "C" fn coretrace_prepare(module: LLVMModuleRef) {
    run(Module(module), crate::prepare);
}

#[unsafe(no_mangle)]
extern "C" fn coretrace_instrument(module: LLVMModuleRef) {
    run(Module(module), crate::instrument);
}

fn run(module: Module, pass: fn(Module) -> Result<(), crate::Error>) {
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
