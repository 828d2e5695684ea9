//! How a report reaches the user, whichever command made it.

use std::path::Path;

use anyhow::{Result, anyhow};
use console::Term;
use coretrace_findings::render::{self, Format, Terminal};
use coretrace_findings::sarif::code_scanning;
use coretrace_findings::{Report, ToolRun, Verdict, printable, save};

use super::streams;
use crate::analysis::Gate;
use crate::config::Config;

/// Holds the runs against the baseline, delivers the report, and returns its verdict.
pub fn conclude(gate: Gate, runs: Vec<ToolRun>, config: &Config) -> Result<Verdict> {
    deliver(&gate.judge(runs)?, config)
}

pub fn deliver(report: &Report, config: &Config) -> Result<Verdict> {
    let delivery = match &config.report_file {
        Some(path) => write(report, config, path),
        None => print(report, config),
    };
    summarize(report, config);
    delivery.map(|()| report.verdict())
}

pub fn print(report: &Report, config: &Config) -> Result<()> {
    streams::print(&text(report, config, terminal()))
}

pub fn summarize(report: &Report, config: &Config) {
    for run in report.runs.iter().filter(|_| config.is_verbose) {
        let lines = run.output.iter().flat_map(|output| output.text.lines());
        let quote = |line| printable(&format!("{}: {line}", run.tool)) + "\n";
        streams::tell(&lines.map(quote).collect::<String>());
    }
    if !config.is_quiet || !report.is_complete() {
        streams::tell(&render::summary(report));
    }
}

pub fn warn(warnings: &[String]) {
    for warning in warnings {
        streams::tell(&format!("warning: {}\n", printable(warning)));
    }
}

/// A report may have taken an hour, so one that cannot be saved is printed.
fn write(report: &Report, config: &Config, path: &Path) -> Result<()> {
    let text = text(report, config, None);
    save(path, text.as_bytes()).or_else(|error| {
        streams::print(&text)?;
        Err(anyhow!("cannot write {}: {error}; the report went to standard output", path.display()))
    })
}

fn text(report: &Report, config: &Config, terminal: Option<Terminal>) -> String {
    let text = render::render(report, config.format, terminal);
    if config.format == Format::Sarif {
        warn(code_scanning::warning(report, &text).as_slice());
    }
    text
}

fn terminal() -> Option<Terminal> {
    let output = Term::stdout();
    output.is_term().then(|| Terminal {
        // `colors_enabled` honours `NO_COLOR`.
        has_colour: console::colors_enabled(),
        width: output.size().1.into(),
    })
}
