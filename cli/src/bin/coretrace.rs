//! Everything but compiling.

use std::process::ExitCode;

fn main() -> ExitCode {
    coretrace::command::main()
}
