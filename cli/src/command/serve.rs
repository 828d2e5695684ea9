//! `coretrace serve`.

use std::env;
use std::process::ExitCode;

use anyhow::{Context, Result};
use coretrace_findings::Verdict;

use super::analyzer::CORETRACE;
use super::delivery;
use crate::config::subsets::Serve;
use crate::config::{Config, Flags};
use crate::server;

/// Run analyses for clients over HTTP
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    settings: Flags<Serve>,
}

pub fn run(arguments: Arguments) -> ExitCode {
    exit(serve(&arguments.settings))
}

pub fn work() -> ExitCode {
    exit(server::work())
}

fn serve(flags: &Flags<Serve>) -> Result<()> {
    let folder = env::current_dir().context("cannot find the current folder")?;
    let documents = flags.documents(folder.clone())?;
    let config = Config::new(&documents, &folder)?;
    delivery::warn(&config.warnings);
    server::serve(&documents, &config)
}

fn exit(outcome: Result<()>) -> ExitCode {
    CORETRACE.exit(outcome.map(|()| Verdict::Clean))
}
