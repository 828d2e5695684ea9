//! Our own rules, as one tool of a report.

use std::env;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use coretrace_analyzer::input::Unit;
use coretrace_analyzer::{TOOL, driver};
use coretrace_findings::{Failure, Finding, ToolRun};

use super::Progress;
use crate::config::Config;

/// The hidden subcommand by which this program analyzes one unit for itself.
pub const WORKER: &str = "analyze-unit";

pub fn run(units: &[Unit], config: &Config, progress: Progress) -> Result<ToolRun> {
    let program = env::current_exe().context("cannot find this program's own file")?;
    let options = driver::Options {
        rules: config.rules.clone(),
        header_filter: config.header_filter.clone(),
        full_parse: config.full_parse,
        jobs: config.jobs,
        cache_dir: config.cache_dir.clone(),
        timeout: config.timeout,
        worker: vec![program.into(), WORKER.into()],
    };
    progress(0, units.len());
    let done = AtomicUsize::new(0);
    let on_unit_done = |_: &Unit| progress(done.fetch_add(1, Ordering::Relaxed) + 1, units.len());
    let analysis = driver::analyze(units, &options, &on_unit_done)?;

    let failure =
        |driver::Failure { file, reason, details }| Failure { file: Some(file), reason, details };
    Ok(ToolRun {
        tool: TOOL.to_owned(),
        version: Some(env!("CARGO_PKG_VERSION").to_owned()),
        rules: config.rules.iter().map(|rule| (&rule.info).into()).collect(),
        findings: analysis.diagnostics.into_iter().map(Finding::from).collect(),
        failures: analysis.failures.into_iter().map(failure).collect(),
        covered_files: analysis.covered_files,
        units: units.len(),
        cached_units: config.cache_dir.as_ref().map(|_| analysis.cache_hits),
    })
}
