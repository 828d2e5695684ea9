//! The one pass of the static analyzer over the units, which the built-in static tools share.

use std::env;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use coretrace_analyzer::rules::Rule;
use coretrace_analyzer::{Models, driver};
use coretrace_findings::{Failure, Finding, ToolRun};

use super::Job;
use crate::process;

/// The hidden subcommand by which this program analyzes one unit for itself.
pub const WORKER: &str = "analyze-unit";

/// The options of the static analyzer.
pub struct Analyzer<'a> {
    pub full_parse: bool,
    pub jobs: usize,
    pub cache: Option<&'a driver::CacheOptions>,
}

/// Each tool adds what it wants, and the first that runs does the work for all.
#[derive(Default)]
pub struct Parse {
    pub rules: Vec<&'static Rule>,
    pub models: Models,
    /// These say what is wrong with the model files.
    pub model_warnings: Vec<String>,
    analysis: OnceLock<driver::Analysis>,
}

impl Analyzer<'_> {
    /// Returns what all the tools' rules find in the job's units.
    pub fn analysis<'job>(&self, job: &'job Job) -> Result<&'job driver::Analysis> {
        let Job { units, tally, parse, .. } = job;
        if let Some(analysis) = parse.analysis.get() {
            return Ok(analysis);
        }
        let program = env::current_exe().context("cannot find this program's own file")?;
        let options = driver::Options {
            rules: parse.rules.clone(),
            models: parse.models.clone(),
            headers: job.headers.clone(),
            full_parse: self.full_parse,
            jobs: self.jobs,
            cache: self.cache.cloned(),
            timeout: job.settings.timeout,
            scratch_root: process::scratch_root,
            worker: vec![program.into(), WORKER.into()],
        };
        tally.add(0, units.len());
        let analysis = driver::analyze(units, &options, &|| tally.add(1, 0))?;
        Ok(parse.analysis.get_or_init(|| analysis))
    }

    /// The summary mentions a cache that the user did not ask for only once it has been of use.
    pub fn cached_units(&self, hits: usize) -> Option<usize> {
        self.cache.filter(|cache| cache.is_required || hits > 0).map(|_| hits)
    }

    /// Returns the part of the analysis that belongs to the job's tool, without its list of rules.
    pub fn run(&self, job: &Job) -> Result<ToolRun> {
        let analysis = self.analysis(job)?;
        let own = analysis.diagnostics.iter().filter(|found| found.tool == job.name);
        let failure = |driver::Failure { file, reason, details }: &driver::Failure| Failure {
            file: Some(file.clone()),
            reason: reason.clone(),
            details: details.clone(),
        };
        Ok(ToolRun {
            version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            findings: own.cloned().map(Finding::from).collect(),
            failures: analysis.failures.iter().map(failure).collect(),
            covered_files: analysis.covered_files.clone(),
            units: job.units.len(),
            cached_units: self.cached_units(analysis.cache_hits),
            ..ToolRun::default()
        })
    }
}
