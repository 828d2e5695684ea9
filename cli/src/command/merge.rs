//! `coretrace merge`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use coretrace_findings::Verdict;
use coretrace_findings::render::Format;
use coretrace_findings::sarif::{self, Log};

use super::persona::CORETRACE;
use super::{delivery, settings};
use crate::analysis::Gate;
use crate::config::subsets::Reporting;
use crate::config::{Config, Flags};

/// Join SARIF files from several runs or machines into one report and one verdict
#[derive(clap::Args)]
#[command(after_help = "The exit status is 0 if clean, 2 for findings that fail the run, 1 for a \
    usage error, and 3 if any of the files is from an incomplete run.")]
pub struct Arguments {
    /// SARIF 2.1.0, from CoreTrace or another tool
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    settings: Flags<Reporting>,
}

pub fn run(arguments: Arguments) -> ExitCode {
    CORETRACE.exit(merge(&arguments))
}

fn merge(Arguments { files, settings: flags }: &Arguments) -> Result<Verdict> {
    let config = settings::load(flags)?.config;
    let gate = Gate::new(&config)?;
    let logs = files.iter().map(|file| read(file, &config)).collect::<Result<_>>()?;
    let Log { runs, skipped_tools } = Log::merged(logs);
    let mut report = gate.judge(runs)?;
    report.skipped_tools = skipped_tools;
    delivery::deliver(&report, &config)
}

fn read(file: &Path, config: &Config) -> Result<Log> {
    let name = file.display();
    let bytes = fs::read(file).with_context(|| format!("cannot read {name}"))?;
    // SARIF may replace one of its own inputs, since it holds all that the input did.
    let output = config.report_file.as_ref().and_then(|output| output.canonicalize().ok());
    ensure!(
        config.format == Format::Sarif || output.is_none() || output != file.canonicalize().ok(),
        "the report would overwrite the input {name}; name another file, or add --format sarif"
    );
    let log = sarif::read_log(&bytes, &config.folders.base).map_err(|cause| {
        anyhow!("cannot merge {name}: {cause:#}; give what --format sarif wrote")
    })?;
    ensure!(
        !log.runs.is_empty(),
        "cannot merge {name}: it has no runs, so no tool checked anything"
    );
    Ok(log)
}
