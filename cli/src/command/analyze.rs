//! An analysis as the command line runs it, under any of the program's names.

use anyhow::Result;
use coretrace_findings::Report;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::delivery;
use crate::analysis::Sources;
use crate::config::Config;
use crate::{analysis, process};

/// Runs an analysis with a progress bar. A signal ends it and all its tools.
pub fn analyze(config: &Config) -> Result<Report> {
    process::exit_on_signals()?;
    let _sweep = process::Sweep::begin();
    let sources = Sources::find(config)?;
    delivery::warn(&sources.warnings);
    // The bar shows only on a terminal.
    let style = ProgressStyle::with_template("Analyzing {wide_bar} {pos}/{len} units")?;
    let bar = if config.is_quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    analysis::run(&sources, config, &|done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    })
}
