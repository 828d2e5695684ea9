//! `coretrace run`.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::Result;
use coretrace_findings::{Failure, Verdict};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::persona::CORETRACE;
use super::{delivery, settings};
use crate::analysis::Gate;
use crate::checked_run::{self, Collector, Journal, Outcome, Supervised};
use crate::config::Flags;
use crate::config::subsets::Reporting;
use crate::process::Ending;

/// Run a command, and report what the checked programs below it find
///
/// The command may be a program built with --instrument, or a test runner such as `make check` or
/// `ctest`. A checked program goes on after an error, and keeps its own exit status.
#[derive(clap::Args)]
#[command(after_help = "The exit status is 0 if clean, 2 for findings that fail the run, 1 for a \
    usage error, and 3 if the command failed or no checked code ran.")]
pub struct Arguments {
    #[command(flatten)]
    settings: Flags<Reporting>,
    /// Load the runtime into every process, for checked libraries in plain programs
    #[arg(long)]
    preload: bool,
    /// The command and its arguments
    #[arg(trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> ExitCode {
    match report(&arguments) {
        Ok((_, Outcome::Interrupted(signal))) => ExitCode::from(128 + signal as u8),
        outcome => CORETRACE.exit(outcome.map(|(verdict, _)| verdict)),
    }
}

fn report(arguments: &Arguments) -> Result<(Verdict, Outcome)> {
    let config = settings::load(&arguments.settings)?.config;
    let gate = Gate::new(&config)?;

    let [program, rest @ ..] = &arguments.command[..] else { unreachable!("clap requires one") };
    let mut command = Command::new(program);
    command.args(rest);
    if config.report_file.as_deref().is_none_or(is_standard_output) {
        command.stdout(io::stderr());
    }
    if arguments.preload {
        checked_run::preload(&mut command)?;
    }
    let journal = Journal::new()?;
    journal.offer_to(&mut command);
    let locks = Rlimit { current: Some(journal.limit_on_locks()), ..getrlimit(Resource::Locks) };
    if setrlimit(Resource::Locks, locks).is_err() {
        let notice = "a process that starts without CT_JOURNAL will not be heard, as `ulimit -Hx` is not unlimited";
        delivery::warn(&[notice.to_owned()]);
    }
    let Supervised { outcome, leftovers } = checked_run::supervise(&mut command, &journal)?;
    let mut failure = failure(outcome);
    if !leftovers.is_empty() {
        let names = Vec::from_iter(leftovers).join(", ");
        let notice = format!("ended what the command left running: {names}");
        match &mut failure {
            Some(failure) => failure.details.push(notice),
            None => delivery::warn(&[notice]),
        }
    }

    let mut collector = Collector::default();
    collector.add(journal.read(), failure);
    let mut run = collector.into_run(&config.folders.base);
    run.has_only_crashed &= !matches!(outcome, Outcome::Interrupted(_));
    Ok((delivery::conclude(gate, vec![run], &config)?, outcome))
}

fn is_standard_output(path: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(path).is_some_and(|file| Some(file) == identity("/dev/stdout".as_ref()))
}

fn failure(outcome: Outcome) -> Option<Failure> {
    Some(match outcome {
        Outcome::Finished(Ending::Exited(0)) => return None,
        Outcome::Finished(ending) => checked_run::failure(
            &format!("the command {}", ending.describe()),
            "what fails is not checked to its end; fix it, or skip that test",
        ),
        Outcome::Outlived => checked_run::failure(
            "a checked process was still running after the command",
            "have the command wait for it, or stop it",
        ),
        Outcome::Interrupted(_) => {
            checked_run::failure("the command was interrupted", "these are the findings until then")
        }
    })
}
