//! `coretrace serve`.

use std::process::ExitCode;

use anyhow::Result;
use coretrace_findings::Verdict;

use super::persona::CORETRACE;
use super::settings;
use crate::config::Flags;
use crate::config::subsets::Serve;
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
    let loaded = settings::load(flags)?;
    server::serve(&loaded.documents, &loaded.config)
}

fn exit(outcome: Result<()>) -> ExitCode {
    CORETRACE.exit(outcome.map(|()| Verdict::Clean))
}
