//! `coretrace analyze`.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use console::Term;
use coretrace_findings::render::{self, Terminal};
use coretrace_findings::{Report, Verdict, save};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::streams;
use crate::analysis;
use crate::config::{Config, Document, Flags};

#[derive(clap::Args)]
pub struct Arguments {
    /// Read settings from this YAML or JSON file; flags beat it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    settings: Flags,
}

pub fn run(arguments: Arguments) -> Result<Verdict> {
    let folder = env::current_dir().context("cannot find the current folder")?;
    let file = arguments.config.as_deref().map(Document::read).transpose()?;
    let flags = arguments.settings.into_document(folder.clone());
    let config = Config::new(&Vec::from_iter(file.into_iter().chain([flags])), &folder)?;

    let report = analyze_with_progress(&config)?;
    let delivery = match &config.report_file {
        Some(path) => write(&report, &config, path),
        None => streams::print(&render::render(&report, config.format, terminal())),
    };
    streams::tell(&render::summary(&report));
    delivery.map(|()| report.verdict())
}

fn analyze_with_progress(config: &Config) -> Result<Report> {
    // It shows only on a terminal.
    let style = ProgressStyle::with_template("Analyzing {wide_bar} {pos}/{len} units")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    analysis::run(config, &|done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    })
}

/// A report may have taken an hour, so one that cannot be saved is printed.
fn write(report: &Report, config: &Config, path: &Path) -> Result<()> {
    let text = render::render(report, config.format, None);
    save(path, text.as_bytes()).or_else(|error| {
        streams::print(&text)?;
        Err(anyhow!("cannot write {}: {error}; the report went to standard output", path.display()))
    })
}

fn terminal() -> Option<Terminal> {
    let output = Term::stdout();
    output.is_term().then(|| Terminal {
        // This is what honours `NO_COLOR`.
        has_colour: console::colors_enabled(),
        width: output.size().1.into(),
    })
}
