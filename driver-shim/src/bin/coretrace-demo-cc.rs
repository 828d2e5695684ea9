//! `coretrace-cc` for `make demo`, which builds in seconds because it needs nothing from `cli`.

use std::process::ExitCode;

use coretrace_driver_shim::{Driver, command};

fn main() -> ExitCode {
    command::main(Driver::C, |_| Ok(()))
}
