//! What differs between the program's names, and the analyzer's subcommands that they share.

use std::process::ExitCode;

use clap::Subcommand;
use coretrace_findings::{RuleInfo, Verdict, printable};

use super::{analyze, delivery, fix, rules, settings, streams};
use crate::compat::sentinel;
use crate::config::subsets::Subset;
use crate::config::{self, Config, Flags};
use crate::statuses::Statuses;
use crate::user_cache;

#[derive(Subcommand)]
pub enum AnalyzerTask<S: Subset> {
    /// Find bugs in C and C++ sources without running them
    Analyze {
        #[command(flatten)]
        flags: Flags<S>,
        // It is no setting, so neither a config file nor a request to the server can ask for it.
        /// Edit the sources to fix the findings that have a safe fix, then report what remains
        #[arg(long)]
        fix: bool,
    },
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
    /// The rules that `list-rules` and `explain` know.
    rules: fn() -> Vec<&'static RuleInfo>,
    /// Fits the settings of `analyze` to what this name offers.
    adapt: fn(&mut Config) -> anyhow::Result<()>,
}

pub const CORETRACE: Persona = Persona {
    name: "coretrace",
    statuses: Statuses::CORETRACE,
    rules: config::rules::all,
    adapt: |config| {
        config.cache.default_to(|| user_cache::made("analysis"));
        Ok(())
    },
};
pub const CTRACE: Persona = Persona { name: "ctrace", ..CORETRACE };
pub const SENTINEL: Persona = Persona {
    name: "cpp-sentinel",
    statuses: sentinel::STATUSES,
    rules: config::rules::without_tools,
    adapt: sentinel::restrict,
};

impl Persona {
    pub fn run<S: Subset>(&self, task: AnalyzerTask<S>) -> ExitCode {
        let known = (self.rules)();
        match task {
            AnalyzerTask::Analyze { flags, fix } => self.exit(self.analyze(&flags, fix)),
            AnalyzerTask::ListRules => self.finish(rules::list(&known).map(|()| 0)),
            AnalyzerTask::Explain { rule } => {
                self.finish(rules::explain(&rule, &known).map(|()| 0))
            }
        }
    }

    fn analyze<S: Subset>(&self, flags: &Flags<S>, fixes: bool) -> anyhow::Result<Verdict> {
        let mut config = settings::load(flags)?.config;
        (self.adapt)(&mut config)?;
        let report = analyze::analyze(&config)?;
        let report = if fixes { fix::fix(report, &config)? } else { report };
        delivery::deliver(&report, &config)
    }

    /// Prints the error, if there is one.
    pub fn exit(&self, outcome: anyhow::Result<Verdict>) -> ExitCode {
        self.finish(outcome.map(|verdict| self.statuses.of(verdict)))
    }

    pub fn work(&self) -> ExitCode {
        self.finish(coretrace_analyzer::driver::serve().map(|()| 0))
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
