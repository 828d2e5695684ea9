//! From a [`Config`] to a [`Report`]. It prints nothing and never exits, so any front end can call it.

mod full_disk;
mod gate;
mod includers;
mod plan;
mod sources;

use std::num::NonZero;
use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result};
use coretrace_analyzer::input;
use coretrace_findings::Report;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::config::Config;
use crate::tools::{Progress, Tally};
pub use gate::Gate;
use plan::{Plan, Step};
pub use sources::Sources;

pub fn run(sources: &Sources, config: &Config, progress: Progress) -> Result<Report> {
    let gate = Gate::new(config)?;
    let tally = Tally::new(progress);
    let Plan { steps, mut runs, skipped } = Plan::new(config, sources, &tally)?;

    let (built_in, external): (Vec<_>, Vec<_>) =
        steps.iter().partition(|step| step.tool.is_built_in());
    pool(config)?.install(|| {
        // A built-in tool may fill the cores with threads of its own, so it runs alone.
        for step in built_in {
            runs.push(step.run()?);
        }
        runs.extend(external.into_par_iter().map(Step::run).collect::<Result<Vec<_>>>()?);
        anyhow::Ok(())
    })?;

    if sources.is_part_of_database {
        // A finding in a header may need a unit that was left out, so it is not known to be fixed.
        let is_settled = |file: &PathBuf| {
            input::is_source(file)
                || sources.headers.contains(file)
                || sources.files().any(|input| input == file)
        };
        runs.iter_mut().for_each(|run| run.covered_files.retain(is_settled));
    }
    let mut report = gate.judge(runs)?;
    report.skipped_tools = skipped;
    Ok(report)
}

fn pool(config: &Config) -> Result<ThreadPool> {
    let jobs = NonZero::new(config.jobs).or_else(|| thread::available_parallelism().ok());
    let pool = ThreadPoolBuilder::new().num_threads(jobs.map_or(1, NonZero::get)).build();
    pool.context("cannot start threads; use fewer jobs")
}
