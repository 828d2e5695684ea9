//! Compiling from inside another program: runs what [`plan`] decides, and collects the results.

mod memory;
mod prefix;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::thread;

pub use prefix::suggest_prefix;

use crate::{Action, Driver, Environment, plan};

/// The work has a thread of its own, because the caller's stack may be as small as 16 KB.
const STACK_SIZE: usize = 8 << 20;

/// Where the result goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// The result goes where the arguments say, as with clang itself. `--in-mem` among them means
    /// [`Mode::Ir`].
    #[default]
    File,
    /// Textual LLVM IR, in [`Compilation::output`].
    Ir,
    /// LLVM bitcode, in [`Compilation::output`].
    Bitcode,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The arguments of `coretrace-cc`, without the program's name.
    pub arguments: Vec<OsString>,
    pub mode: Mode,
    /// Whether to add checks, as `--instrument` among the arguments does.
    pub instrument: bool,
    /// The installation to use, instead of searching for one.
    pub prefix: Option<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct Compilation {
    pub success: bool,
    /// The errors and warnings as clang prints them, which need not be UTF-8.
    pub diagnostics: Vec<u8>,
    /// The IR or bitcode. Empty on failure, and for [`Mode::File`].
    pub output: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Shim(#[from] crate::Error),

    #[error("no input files")]
    NoArguments,

    #[error("'{0}' leaves no LLVM IR to return; remove it, or compile to a file")]
    StopsBeforeIr(String),

    #[error(
        "found no CoreTrace installation to instrument with; name its prefix in the call, or put \
         its bin folder on PATH"
    )]
    NoPrefix,

    #[error("cannot learn how clang ended: {0}; the program must not ignore SIGCHLD or reap clang")]
    LostChild(io::Error),

    #[error("clang was ended by {0}")]
    Killed(std::process::ExitStatus),

    #[error("clang made no LLVM IR; give it one C, C++ or IR source, and no flag that only prints")]
    NoIr,

    #[error("cannot start a thread: {0}")]
    NoThread(io::Error),

    #[error("internal error; please report it with the arguments")]
    Panicked,
}

impl Compilation {
    /// A failure that never reached clang.
    pub fn failed(reason: impl std::fmt::Display) -> Compilation {
        Compilation::default().with_error(reason)
    }

    fn with_error(self, reason: impl std::fmt::Display) -> Compilation {
        let mut diagnostics = self.diagnostics;
        diagnostics.extend(format!("coretrace: error: {reason}\n").bytes());
        Compilation { success: false, diagnostics, output: Vec::new() }
    }
}

/// Runs clang and waits for it. Any thread may call this at any time; it does not panic.
///
/// ```no_run
/// use coretrace_driver_shim::embed::{Mode, Request, compile};
///
/// let arguments = vec!["-O2".into(), "grid.c".into()];
/// let done = compile(&Request { arguments, mode: Mode::Ir, instrument: true, prefix: None });
/// assert!(done.success, "{}", String::from_utf8_lossy(&done.diagnostics));
/// ```
pub fn compile(request: &Request) -> Compilation {
    contained(|| run(request))
}

fn contained(work: impl FnOnce() -> Result<Compilation, Failure> + Send) -> Compilation {
    let work = || work().unwrap_or_else(Compilation::failed);
    // A scope passes on only the panics of threads that were not joined.
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("coretrace".into()).stack_size(STACK_SIZE);
        match builder.spawn_scoped(scope, work) {
            Ok(worker) => worker.join().unwrap_or_else(|_| Compilation::failed(Failure::Panicked)),
            Err(error) => Compilation::failed(Failure::NoThread(error)),
        }
    })
}

fn run(request: &Request) -> Result<Compilation, Failure> {
    if request.arguments.is_empty() {
        return Err(Failure::NoArguments);
    }
    let (mode, mut arguments) = memory::arguments(request.mode, &request.arguments)?;
    if request.instrument {
        arguments.insert(0, "--instrument".into());
    }
    let prefix = request.prefix.clone().filter(|path| path != Path::new("")).or_else(prefix::find);
    let has_prefix = prefix.is_some();
    let prefix = prefix.unwrap_or_else(|| prefix::NOWHERE.into());
    let environment = Environment { prefix, ..Environment::of_this_process()? };

    let invocation = match plan(Driver::C, arguments, &environment) {
        Ok(Action::Run(invocation)) => invocation,
        Ok(Action::ShowHelp(text)) => {
            return Ok(Compilation { success: true, diagnostics: text.into(), output: Vec::new() });
        }
        Err(crate::Error::NoPlugin { .. } | crate::Error::NoRuntime(_)) if !has_prefix => {
            return Err(Failure::NoPrefix);
        }
        Err(error) => return Err(error.into()),
    };

    let mut command = invocation.command();
    command.stdout(if mode == Mode::File { Stdio::inherit() } else { Stdio::piped() });
    let child = (command.stderr(Stdio::piped()).spawn())
        .map_err(|source| crate::Error::CannotRun { clang: invocation.clang.clone(), source })?;
    let ended = child.wait_with_output().map_err(Failure::LostChild)?;

    let diagnostics = [invocation.warning_lines("coretrace").into_bytes(), ended.stderr].concat();
    let done = Compilation { success: true, diagnostics, output: ended.stdout };
    Ok(match ended.status.code() {
        None => done.with_error(Failure::Killed(ended.status)),
        Some(0) if memory::is_product(mode, &done.output) => done,
        Some(0) => done.with_error(Failure::NoIr),
        Some(_) => Compilation { diagnostics: done.diagnostics, ..Compilation::default() },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_failure() {
        let done = contained(|| panic!("on purpose"));
        assert!(!done.success && done.diagnostics.starts_with(b"coretrace: error: internal"));
    }
}
