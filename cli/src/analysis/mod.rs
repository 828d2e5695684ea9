//! From a [`Config`] to a [`Report`]. It prints nothing and never exits, so any front end can call
//! it.

mod change;
mod coverage;
mod full_disk;
mod gate;
mod includers;
mod plan;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::num::NonZero;
use std::thread;

use anyhow::{Context, Result};
use coretrace_findings::{Report, ToolRun};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::config::Config;
use crate::tools::{Progress, Tally};
pub use gate::Gate;
use plan::{Plan, Step};
pub use sources::Sources;

pub fn run(sources: &Sources, config: &Config, progress: Progress) -> Result<Report> {
    let gate = Gate::new(config)?;
    let rules_in_baseline = gate.rules_in_baseline();
    let (mut runs, skipped) = run_tools(sources, config, progress, &rules_in_baseline)?;
    coverage::limit_to_selection(&mut runs, sources, config);
    let withheld = coverage::limit_to_shard(&mut runs, sources);
    let mut report = gate.judge(runs)?;
    // The shards together do vouch for their headers, which a merge learns from their reports.
    for (tool, headers) in withheld {
        if let Some(run) = report.runs.iter_mut().find(|run| run.tool == tool) {
            run.covered_files.extend(headers);
        }
    }
    report.skipped_tools = skipped;
    if let Some(change) = &sources.change {
        let analyze =
            |earlier: &Sources| Ok(run_tools(earlier, config, progress, &rules_in_baseline)?.0);
        change::excuse_earlier_findings(&mut report, change, sources, config, analyze)?;
    }
    Ok(report)
}

/// Also returns the tools that were skipped.
fn run_tools(
    sources: &Sources,
    config: &Config,
    progress: Progress,
    rules_in_baseline: &BTreeSet<String>,
) -> Result<(Vec<ToolRun>, Vec<String>)> {
    let tally = Tally::new(progress);
    let Plan { steps, mut runs, skipped } = Plan::new(config, sources, &tally, rules_in_baseline)?;
    let (built_in, external): (Vec<_>, Vec<_>) = steps.iter().partition(|step| step.is_built_in());
    pool(config)?.install(|| {
        // A built-in tool may fill the cores with threads of its own, so it runs alone.
        for step in built_in {
            runs.push(step.run()?);
        }
        runs.extend(external.into_par_iter().map(Step::run).collect::<Result<Vec<_>>>()?);
        anyhow::Ok(())
    })?;
    Ok((runs, skipped))
}

fn pool(config: &Config) -> Result<ThreadPool> {
    let jobs = NonZero::new(config.jobs).or_else(|| thread::available_parallelism().ok());
    let pool = ThreadPoolBuilder::new().num_threads(jobs.map_or(1, NonZero::get)).build();
    pool.context("cannot start threads; use fewer jobs")
}
