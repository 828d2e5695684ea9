//! Where `bridge/plugin.cpp` enters Rust.
//!
//! The IR handles are transparent wrappers of LLVM's own pointers, so the bridge passes them directly.

use std::panic::{self, UnwindSafe};

use crate::ir::{Function, Module};
use crate::pipeline::{self, Error};

#[unsafe(no_mangle)]
extern "C" fn coretrace_prepare(module: Module) {
    run(module, pipeline::prepare);
}

#[unsafe(no_mangle)]
extern "C" fn coretrace_follow(function: Function) {
    run(function.module(), |_| {
        pipeline::follow(function);
        Ok(())
    });
}

/// # Safety
/// `name` points to `length` readable bytes, unless `length` is zero.
#[unsafe(no_mangle)]
unsafe extern "C" fn coretrace_allows_pass(name: *const u8, length: usize) -> bool {
    // SAFETY: the caller promises that many bytes. An empty name may be null, and is not read.
    let name = if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(name, length) } };
    pipeline::allows_pass(name)
}

#[unsafe(no_mangle)]
extern "C" fn coretrace_instrument(module: Module) {
    run(module, pipeline::instrument);
}

/// Runs one pass, and turns its failure or panic into an error of clang's.
fn run(module: Module, pass: impl FnOnce(Module) -> Result<(), Error> + UnwindSafe) {
    let Ok(outcome) = panic::catch_unwind(|| pass(module)) else {
        // The module may be half rewritten, and clang would carry on with it after an error.
        module.emit_error(&format!("coretrace: {}", Error::Panicked));
        std::process::exit(1);
    };
    if let Err(error) = outcome {
        module.emit_error(&format!("coretrace: {error}"));
    }
}
