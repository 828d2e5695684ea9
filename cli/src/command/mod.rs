//! The `coretrace` command, which also answers to `cpp-sentinel` and `ctrace`. Each subcommand is
//! a module.

mod analyze;
mod ct_options;
mod ctrace;
mod delivery;
mod doctor;
mod fix;
mod flags;
mod flags_text;
mod merge;
mod persona;
mod progress;
mod rules;
mod run;
mod serve;
mod settings;
mod streams;
mod trace;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::compat::ctrace::Ctrace;
use crate::compat::sentinel::Sentinel;
use crate::config::Flags;
use crate::config::subsets::Analyze;
use crate::tools::WORKER;
use persona::{CORETRACE, CTRACE, SENTINEL};

/// Finds bugs in C and C++ programs, as they run and in their sources
#[derive(Parser)]
#[command(name = CORETRACE.name, version, arg_required_else_help = true)]
struct Arguments {
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    Flags(flags::Arguments),
    /// Show the clangs and plugins found, try them, and name the fix for each problem
    Doctor,
    Run(run::Arguments),
    Merge(merge::Arguments),
    Serve(serve::Arguments),
    Trace(trace::Arguments),
    #[command(flatten)]
    Analyzer(persona::AnalyzerTask<Analyze>),
}

/// CoreTrace's static analyzer, with the exit statuses of cpp-sentinel
#[derive(Parser)]
#[command(name = SENTINEL.name, version, arg_required_else_help = true)]
struct SentinelArguments {
    #[command(subcommand)]
    task: persona::AnalyzerTask<Sentinel>,
}

/// CoreTrace's tools and server, with the flags of the original ctrace
#[derive(Parser)]
#[command(name = CTRACE.name, version, after_help = CTRACE.statuses.help())]
struct CtraceArguments {
    #[command(flatten)]
    flags: Flags<Ctrace>,
}

/// The whole command line under each name, from which man pages and completions are made.
pub fn definitions() -> [clap::Command; 3] {
    [coretrace_definition(), sentinel_definition(), CtraceArguments::command()]
}

fn coretrace_definition() -> clap::Command {
    CORETRACE.document(Arguments::command())
}

fn sentinel_definition() -> clap::Command {
    SENTINEL.document(SentinelArguments::command())
}

pub fn main() -> ExitCode {
    // Clap is not told of the workers, since completions offer even hidden subcommands.
    if subcommand() == WORKER {
        return CORETRACE.work();
    }
    if subcommand() == crate::server::WORKER {
        return serve::work();
    }
    let program = PathBuf::from(env::args_os().next().unwrap_or_default());
    if program.ends_with(SENTINEL.name) {
        sentinel()
    } else if program.ends_with(CTRACE.name) {
        ctrace()
    } else {
        coretrace()
    }
}

fn coretrace() -> ExitCode {
    let task = match parse(coretrace_definition()) {
        Ok(Arguments { task }) => task,
        // Clap's own status for an error would read as findings.
        Err(reason) if persona::AnalyzerTask::<Analyze>::has_subcommand(&subcommand()) => {
            return CORETRACE.stop(&reason);
        }
        Err(reason) if matches!(subcommand().as_str(), "run" | "merge" | "serve") => {
            return CORETRACE.stop(&reason);
        }
        Err(reason) => reason.exit(),
    };
    let outcome = match task {
        Task::Flags(arguments) => flags::run(arguments),
        Task::Doctor => doctor::run(),
        Task::Run(arguments) => Ok(run::run(arguments)),
        Task::Merge(arguments) => Ok(merge::run(arguments)),
        Task::Serve(arguments) => Ok(serve::run(arguments)),
        Task::Trace(arguments) => trace::run(arguments),
        Task::Analyzer(task) => Ok(CORETRACE.run(task)),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("coretrace: error: {error:#}");
        ExitCode::FAILURE
    })
}

fn sentinel() -> ExitCode {
    match parse(sentinel_definition()) {
        Ok(SentinelArguments { task }) => SENTINEL.run(task),
        Err(reason) => SENTINEL.stop(&reason),
    }
}

fn ctrace() -> ExitCode {
    match parse(CtraceArguments::command()) {
        Ok(CtraceArguments { flags }) => CTRACE.exit(ctrace::run(flags)),
        Err(reason) => CTRACE.stop(&reason),
    }
}

fn parse<T: FromArgMatches>(definition: clap::Command) -> Result<T, clap::Error> {
    T::from_arg_matches(&definition.try_get_matches()?)
}

fn subcommand() -> String {
    env::args_os().nth(1).unwrap_or_default().to_string_lossy().into_owned()
}

#[test]
fn the_definitions_are_consistent() {
    definitions().into_iter().for_each(clap::Command::debug_assert);
}
