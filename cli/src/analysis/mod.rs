//! From a [`Config`] to a [`Report`]. It prints nothing and never exits, so any front end can call it.

mod gate;
mod plan;
mod sources;

use std::num::NonZero;
use std::thread;

use anyhow::{Context, Result};
use coretrace_findings::Report;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::config::Config;
use crate::tools::{Progress, Tally};
pub use gate::Gate;
use plan::{Plan, Step};
pub use sources::Sources;

pub fn run(config: &Config, progress: Progress) -> Result<Report> {
    run_on(&Sources::find(config)?, config, progress)
}

/// For a caller that looks at the sources first.
pub fn run_on(sources: &Sources, config: &Config, progress: Progress) -> Result<Report> {
    let gate = Gate::new(config)?;
    let tally = Tally::new(progress);
    let Plan { steps, mut runs, skipped } = Plan::new(config, sources, &tally)?;

    let jobs = NonZero::new(config.jobs).or_else(|| thread::available_parallelism().ok());
    let pool = ThreadPoolBuilder::new().num_threads(jobs.map_or(1, NonZero::get)).build();
    let (built_in, external): (Vec<_>, Vec<_>) =
        steps.iter().partition(|step| step.tool.is_built_in());
    pool.context("cannot start threads; use fewer jobs")?.install(|| {
        // A built-in tool may fill the cores with threads of its own, so it runs alone.
        for step in built_in {
            runs.push(step.run()?);
        }
        runs.extend(external.into_par_iter().map(Step::run).collect::<Result<Vec<_>>>()?);
        anyhow::Ok(())
    })?;

    let mut report = gate.judge(runs)?;
    report.skipped_tools = skipped;
    Ok(report)
}
