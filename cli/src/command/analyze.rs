//! An analysis as the command line runs it, under any of the program's names.

use anyhow::Result;
use coretrace_findings::Report;

use super::{delivery, progress};
use crate::analysis::Sources;
use crate::config::Config;
use crate::{analysis, process};

/// Runs an analysis and shows its progress. A signal ends it and all its tools.
pub fn analyze(config: &Config) -> Result<Report> {
    process::exit_on_signals()?;
    let _sweep = process::Sweep::begin();
    let sources = Sources::find(config)?;
    delivery::warn(&sources.warnings);
    if config.is_quiet {
        return analysis::run(&sources, config, &|_, _| {});
    }
    progress::show(|progress| analysis::run(&sources, config, progress))
}
