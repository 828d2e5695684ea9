//! The `coretrace` command. Each subcommand is a module.

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Finds memory bugs in C and C++ programs built with clang
#[derive(Parser)]
#[command(name = "coretrace", version, arg_required_else_help = true)]
struct Arguments {}

/// The whole command line, from which man pages and completions are made.
pub fn definition() -> clap::Command {
    Arguments::command()
}

pub fn main() -> ExitCode {
    let Arguments {} = Arguments::parse();
    ExitCode::SUCCESS
}
