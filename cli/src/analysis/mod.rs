//! From a [`Config`] to a [`Report`]. It prints nothing and never exits, so any front end can call it.

mod built_in;
mod units;

use anyhow::Result;
use coretrace_findings::Report;
use coretrace_findings::baseline::Baseline;

use crate::config::{BaselineUse, Config};
pub use built_in::WORKER;

/// Is told how many units are done, and of how many.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

pub fn run(config: &Config, progress: Progress) -> Result<Report> {
    let units = units::find(&config.inputs, &config.folders.current)?;
    // Before the long work, which a bad baseline would waste.
    let baseline = config.baseline.as_ref().map(read_baseline).transpose()?;
    let mut report = Report::new(
        vec![built_in::run(&units, config, progress)?],
        config.folders.clone(),
        config.fail_on,
    );
    match baseline.zip(config.baseline.as_ref()) {
        Some((baseline, usage)) if usage.update => baseline.update(&mut report, &usage.file)?,
        Some((baseline, _)) => baseline.compare(&mut report),
        None => {}
    }
    Ok(report)
}

fn read_baseline(usage: &BaselineUse) -> Result<Baseline> {
    let is_first = usage.update && !usage.file.exists();
    if is_first { Ok(Baseline::default()) } else { Baseline::read(&usage.file) }
}
