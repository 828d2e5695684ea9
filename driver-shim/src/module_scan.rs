//! Runs `clang-scan-deps` on a command of ours, as CMake does for each C++20 source.
//!
//! The scanner runs no compiler: it reads the command with its own copy of clang's driver, and finds
//! the built-in headers from the compiler's path. So it is given the command that we would run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::clang::{Clang, programs_named};
use crate::{Action, Driver, Environment, Error, Invocation, invocation, llvm};

/// As the shim's first argument, it makes the others those of the scanner.
pub const FLAG: &str = "--ct-scan-deps";

const SCANNER: &str = "clang-scan-deps";

pub(crate) fn plan(arguments: &[OsString], environment: &Environment) -> Result<Action, Error> {
    let scanner = scanner(&Clang::choose(environment)?, environment)?;
    let own_count = arguments.iter().position(|word| word == "--").map_or(0, |at| at + 1);
    let (own, command) = arguments.split_at(own_count);
    let Some((driver, rest)) = shim_command(command).filter(|_| own_count > 0) else {
        return Ok(Action::Run(Invocation::new(scanner, arguments.to_vec())));
    };
    Ok(match invocation::plan(driver, rest.to_vec(), environment)? {
        Action::Run(compile) => {
            // The scanner follows no link to find clang's folder, but a link's name may give the mode.
            let mode = invocation::driver_mode(driver).into();
            let clang = compile.clang.canonicalize().unwrap_or(compile.clang).into();
            let arguments = [own, &[clang, mode], &compile.arguments].concat();
            Action::Run(Invocation::new(scanner, arguments))
        }
        help => help,
    })
}

fn shim_command(command: &[OsString]) -> Option<(Driver, &[OsString])> {
    let (program, rest) = command.split_first()?;
    let is_named = |driver: &Driver| Path::new(program).ends_with(driver.command_name());
    Some(([Driver::C, Driver::Cxx].into_iter().find(is_named)?, rest))
}

fn scanner(clang: &Clang, environment: &Environment) -> Result<PathBuf, Error> {
    let beside = clang.path.canonicalize().map(|path| path.with_file_name(SCANNER));
    let versioned = clang.major().into_iter().flat_map(|major| llvm::candidates(SCANNER, major));
    let mut names = beside.into_iter().chain(versioned);
    let found =
        names.find_map(|name| programs_named(name.as_ref(), environment).into_iter().next());
    found.map(|program| program.path).ok_or_else(|| Error::NoScanner(clang.path.clone()))
}
