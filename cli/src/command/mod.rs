//! The `coretrace` command. Each subcommand is a module.

mod analyze;
mod ct_options;
mod doctor;
mod flags;
mod flags_text;
mod trace;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Finds memory bugs in C and C++ programs built with clang
#[derive(Parser)]
#[command(name = "coretrace", version, arg_required_else_help = true)]
struct Arguments {
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    Flags(flags::Arguments),
    /// Show the clangs and plugins found, try them, and name the fix for each problem
    Doctor,
    Trace(trace::Arguments),
    Analyze(analyze::Arguments),
    #[command(name = analyze::WORKER, hide = true)]
    Worker,
}

/// The whole command line, from which man pages and completions are made.
pub fn definition() -> clap::Command {
    Arguments::command()
}

pub fn main() -> ExitCode {
    let outcome = match Arguments::parse().task {
        Task::Flags(arguments) => flags::run(arguments),
        Task::Doctor => doctor::run(),
        Task::Trace(arguments) => trace::run(arguments),
        Task::Analyze(arguments) => analyze::run(arguments),
        Task::Worker => coretrace_analyzer::driver::serve_one_unit().map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("coretrace: error: {error:#}");
        ExitCode::FAILURE
    })
}

#[test]
fn the_definition_is_consistent() {
    definition().debug_assert();
}
