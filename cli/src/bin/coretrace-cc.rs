//! Stands in for `clang`.

use std::process::ExitCode;

use coretrace_driver_shim::{Driver, command};

fn main() -> ExitCode {
    command::main(Driver::C, coretrace::embedded_assets::adopt)
}
