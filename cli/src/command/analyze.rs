//! `coretrace analyze`.

use anyhow::{Result, ensure};
use coretrace_findings::{Report, Verdict};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::delivery;
use crate::analysis::Sources;
use crate::config::subsets::Subset;
use crate::config::{Config, Flags};
use crate::{analysis, process};

pub fn run<S: Subset>(flags: Flags<S>) -> Result<Verdict> {
    let mut config = flags.configure()?;
    if !S::HAS_TOOLS {
        ensure!(
            !config.rules.is_empty(),
            "the settings leave no rule to run; enable one that list-rules prints"
        );
        config.tools.select_only(coretrace_analyzer::TOOL);
    }
    delivery::warn(&config.warnings);
    delivery::deliver(&analyze(&config)?, &config)
}

/// With a progress bar, until a signal.
pub fn analyze(config: &Config) -> Result<Report> {
    process::exit_on_signals()?;
    let _sweep = process::Sweep::begin();
    let sources = Sources::find(config)?;
    delivery::warn(&sources.warnings);
    // It shows only on a terminal.
    let style = ProgressStyle::with_template("Analyzing {wide_bar} {pos}/{len} units")?;
    let bar = if config.is_quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    analysis::run(&sources, config, &|done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    })
}
