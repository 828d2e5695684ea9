//! The body of `coretrace-cc` and `coretrace-cxx`.

use std::env;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use crate::{Action, Driver, Environment, Error, module_scan, plan};

/// Chooses the prefix that has the plugins and the runtime, if that is not the one around this program.
pub type ChoosePrefix = fn(&mut Environment) -> Result<(), Error>;

/// Becomes clang, so that its output, signals and exit status reach the caller untouched.
pub fn main(driver: Driver, choose_prefix: ChoosePrefix) -> ExitCode {
    let error = match decide(driver, choose_prefix) {
        Ok(Action::ShowHelp(text)) => {
            let written = io::stdout().write_all(text.as_bytes());
            return if written.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        }
        Ok(Action::Run(invocation)) => {
            eprint!("{}", invocation.warning_lines(driver.command_name()));
            Error::CannotRun { source: invocation.command().exec(), clang: invocation.clang }
        }
        Err(error) => error,
    };
    eprintln!("{}: error: {error}", driver.command_name());
    ExitCode::FAILURE
}

fn decide(driver: Driver, choose_prefix: ChoosePrefix) -> Result<Action, Error> {
    let mut environment = Environment::of_this_process()?;
    let chosen = choose_prefix(&mut environment);
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let action = match arguments.split_first() {
        Some((first, rest)) if first == module_scan::FLAG => module_scan::plan(rest, &environment),
        _ => plan(driver, arguments, &environment),
    };
    match action {
        help @ Ok(Action::ShowHelp(_)) => help,
        action => chosen.and(action),
    }
}
