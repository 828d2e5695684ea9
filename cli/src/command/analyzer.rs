//! The static analyzer's subcommands, under each of the program's names.

use std::process::ExitCode;

use clap::Subcommand;
use coretrace_findings::{Verdict, printable};

use super::{analyze, rules, streams};
use crate::config::subsets::Subset;
use crate::config::{self, Flags};
use crate::statuses::Statuses;

#[derive(Subcommand)]
pub enum Task<S: Subset> {
    /// Find bugs in C and C++ sources without running them
    Analyze(Flags<S>),
    /// List the rules of the static analyzer
    ListRules,
    /// Say what a rule finds, why that matters and how to fix it
    Explain {
        /// An id that list-rules prints
        rule: String,
    },
}

/// A name of the program, with the exit statuses that its users expect.
pub struct Persona {
    pub name: &'static str,
    pub statuses: Statuses,
}

pub const CORETRACE: Persona = Persona { name: "coretrace", statuses: Statuses::CORETRACE };
pub const CTRACE: Persona = Persona { name: "ctrace", ..CORETRACE };
pub const SENTINEL: Persona = Persona { name: "cpp-sentinel", statuses: Statuses::SENTINEL };

impl Persona {
    pub fn run<S: Subset>(&self, task: Task<S>) -> ExitCode {
        let known =
            if S::HAS_TOOLS { config::rules::all() } else { config::rules::without_tools() };
        match task {
            Task::Analyze(flags) => self.exit(analyze::run(flags)),
            Task::ListRules => self.finish(rules::list(&known).map(|()| 0)),
            Task::Explain { rule } => self.finish(rules::explain(&rule, &known).map(|()| 0)),
        }
    }

    /// Prints the error, if there is one.
    pub fn exit(&self, outcome: anyhow::Result<Verdict>) -> ExitCode {
        self.finish(outcome.map(|verdict| self.statuses.of(verdict)))
    }

    pub fn work(&self) -> ExitCode {
        self.finish(coretrace_analyzer::driver::serve_one_unit().map(|()| 0))
    }

    fn finish(&self, outcome: anyhow::Result<u8>) -> ExitCode {
        ExitCode::from(outcome.unwrap_or_else(|error| {
            let message = format!("{}: error: {error:#}", self.name);
            streams::tell(&message.lines().map(|line| printable(line) + "\n").collect::<String>());
            self.statuses.usage
        }))
    }

    /// Ends a run that clap stopped, for an error or to give help.
    pub fn stop(&self, reason: &clap::Error) -> ExitCode {
        let _ = reason.print();
        ExitCode::from(if reason.use_stderr() { self.statuses.usage } else { 0 })
    }

    /// Adds the statuses to the help of `analyze`.
    pub fn document(&self, command: clap::Command) -> clap::Command {
        command.mut_subcommand("analyze", |analyze| analyze.after_help(self.statuses.help()))
    }
}
