//! The body of `coretrace-cc` and `coretrace-cxx`.

use std::env;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use coretrace_driver_shim::{Action, Driver, Environment, Error, plan};

/// Becomes clang, so that its output, signals and exit status reach the caller untouched.
pub fn main(driver: Driver) -> ExitCode {
    let action = Environment::of_this_process()
        .and_then(|environment| plan(driver, env::args_os().skip(1), &environment));
    let error = match action {
        Ok(Action::ShowHelp(text)) => {
            let written = io::stdout().write_all(text.as_bytes());
            return if written.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        }
        Ok(Action::Run(invocation)) => {
            Error::CannotRun { source: invocation.command().exec(), clang: invocation.clang }
        }
        Err(error) => error,
    };
    eprintln!("{}: error: {error}", driver.command_name());
    ExitCode::FAILURE
}
