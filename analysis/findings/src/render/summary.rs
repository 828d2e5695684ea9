//! The closing lines for people, which go beside a report of any format.

use std::collections::BTreeSet;

use super::counted;
use crate::{Comparison, FailOn, Report, Severity, ToolKind, ToolRun, Update, Verdict, printable};

pub fn summary(report: &Report) -> String {
    let mut lines = Vec::new();
    // Each tool that compiles a broken unit fails on it alike.
    let mut seen = BTreeSet::new();
    for failure in report.failures().filter(|&failure| seen.insert(failure)) {
        lines.push(format!("error: {}", failure.heading(|file| report.folders.shown(file))));
        let details = failure.details.iter().flat_map(|detail| detail.lines());
        lines.extend(details.map(|line| format!("  {line}")));
    }
    lines.extend(
        report.runs.iter().flat_map(|run| &run.warnings).map(|text| format!("warning: {text}")),
    );
    if !report.skipped_tools.is_empty() {
        lines.push(format!("Not installed, so skipped: {}.", report.skipped_tools.join(", ")));
    }
    for tool in report.uninterpreted_tools() {
        lines.push(format!("The output of {tool} was not interpreted, so read it yourself."));
    }
    if let Some(Comparison { new, known, fixed, .. }) = report.comparison {
        lines.push(format!("baseline: {new} new, {known} known, {fixed} fixed"));
    }
    if let Some(Comparison { broad: broad @ 1.., update: None, .. }) = report.comparison {
        lines.push(format!(
            "warning: the baseline's entries for {} are from version 1, and also accept new bugs \
             beside them; run with --update-baseline once",
            counted(broad, "finding")
        ));
    }
    lines.push(format!("{}: {}.", work(report), counts(report)));
    lines.extend(report.comparison.and_then(|comparison| comparison.update).map(update));
    lines.extend(gate(report));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn work(report: &Report) -> String {
    if report.is_merged() {
        return format!("Merged the results of {}", counted(report.runs.len(), "tool"));
    }
    let of_kind = |kind| report.runs.iter().filter(move |run| run.kind == kind);
    // Tools take the same units, so a sum would count each several times.
    let analyzed = of_kind(ToolKind::Static).map(|run| analyzed_units(run, report)).max();
    let processes = of_kind(ToolKind::Checked).map(|run| run.units).reduce(|a, b| a + b);
    let processes = processes.map(|it| format!("{it} process{}", if it == 1 { "" } else { "es" }));
    let mut units = counted(analyzed.unwrap_or_default(), "unit");
    if let Some(cached) = report.runs.iter().filter_map(|run| run.cached_units).max() {
        units += &format!(", {cached} from the cache");
    }
    match (analyzed, processes) {
        (None, Some(processes)) => format!("Checked {processes}"),
        (Some(_), Some(processes)) => format!("Analyzed {units}, and checked {processes}"),
        (_, None) => format!("Analyzed {units}"),
    }
}

/// Counts the units on which no tool failed.
fn analyzed_units(run: &ToolRun, report: &Report) -> usize {
    let anywhere = report.failures().flat_map(|failure| &failure.file);
    let here = run.failures.iter().flat_map(|failure| &failure.file);
    let failed =
        BTreeSet::from_iter(anywhere.filter(|&file| run.covered_files.contains(file)).chain(here));
    if has_failed_whole(run) { 0 } else { run.units.saturating_sub(failed.len()) }
}

fn has_failed_whole(run: &ToolRun) -> bool {
    run.failures.iter().any(|failure| failure.file.is_none())
}

fn counts(report: &Report) -> String {
    let results = report.results();
    let has_baseline =
        report.comparison.is_some() || results.iter().any(|it| it.standing().is_some());
    let new = if has_baseline { "new " } else { "" };
    let nouns =
        [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Info, "note")];
    let parts = nouns.into_iter().filter_map(|(severity, noun)| {
        let count = results.iter().filter(|it| it.new_severity() == Some(severity)).count();
        (count > 0).then(|| counted(count, &format!("{new}{noun}")))
    });
    let confirmed = results.iter().filter(|it| it.is_confirmed && !it.is_known()).count();
    match (parts.reduce(|a, b| format!("{a}, {b}")), report.uninterpreted_tools().len()) {
        (Some(parts), _) if confirmed > 0 => format!("{parts}; {confirmed} confirmed by a run"),
        (Some(parts), _) => parts,
        (None, 0) => format!("no {new}findings"),
        (None, unread) if unread == report.runs.len() => "nothing was counted".into(),
        (None, _) => format!("no {new}findings from the other tools"),
    }
}

fn update(update: Update) -> String {
    match update {
        Update::Written { entries } => {
            format!("The baseline now holds {}.", counted(entries, "finding"))
        }
        Update::Withheld => "The baseline was not updated, because the run is incomplete.".into(),
    }
}

/// Explains a verdict that the counts would not lead one to expect.
pub fn gate(report: &Report) -> Option<String> {
    let worst = report.gated().max().filter(|&worst| worst > Severity::Info);
    match (report.verdict(), worst, report.fail_on) {
        (Verdict::Incomplete, ..) => Some(format!("Analysis incomplete: {}.", gaps(report))),
        (Verdict::Clean, Some(_), FailOn::None) => {
            Some("Findings did not fail the run, because of --fail-on none.".into())
        }
        (Verdict::Clean, Some(_), _) => {
            Some("Warnings did not fail the run; with --fail-on warning they would.".into())
        }
        (Verdict::Clean, None, _) | (Verdict::Findings, ..) => None,
    }
}

fn gaps(report: &Report) -> String {
    let failed = report.runs.iter().filter(|run| has_failed_whole(run));
    let (checked, tools): (Vec<_>, Vec<_>) = failed.partition(|run| run.kind == ToolKind::Checked);
    let tools = Vec::from_iter(tools.iter().map(|run| run.tool.as_str())).join(", ");
    let files = BTreeSet::from_iter(report.failures().flat_map(|failure| &failure.file)).len();
    let unread = report.uninterpreted_tools().join(", ");
    let gaps = [
        // The VS Code extension looks for these words.
        (!tools.is_empty()).then(|| format!("{tools} could not run")),
        (!checked.is_empty()).then(|| "the checked run failed".into()),
        (files > 0).then(|| format!("{} could not be analyzed", counted(files, "unit"))),
        (!unread.is_empty()).then(|| format!("the output of {unread} was not interpreted")),
    ];
    Vec::from_iter(gaps.into_iter().flatten()).join("; ")
}
