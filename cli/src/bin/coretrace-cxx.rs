//! Stands in for `clang++`.

use std::process::ExitCode;

use coretrace_driver_shim::Driver;

fn main() -> ExitCode {
    coretrace::shim::main(Driver::Cxx)
}
