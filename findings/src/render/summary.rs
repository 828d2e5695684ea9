//! The closing lines for people, which go beside a report of any format.

use crate::baseline::{Comparison, Update};
use crate::{FailOn, Report, Severity, Verdict, printable};

pub fn summary(report: &Report) -> String {
    let mut lines = Vec::new();
    for failure in report.failures() {
        lines.push(format!("error: {}", failure.heading(|file| report.folders.shown(file))));
        let details = failure.details.iter().flat_map(|detail| detail.lines());
        lines.extend(details.map(|line| format!("  {line}")));
    }
    if let Some(Comparison { new, known, fixed, .. }) = report.comparison {
        lines.push(format!("baseline: {new} new, {known} known, {fixed} fixed"));
    }
    lines.push(format!("{}: {}.", work(report), counts(report)));
    lines.extend(report.comparison.and_then(|comparison| comparison.update).map(update));
    lines.extend(gate(report));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn work(report: &Report) -> String {
    let units: usize = report.runs.iter().map(|run| run.units).sum();
    let analyzed = counted(units.saturating_sub(report.failures().count()), "unit");
    match report.runs.iter().filter_map(|run| run.cached_units).reduce(|a, b| a + b) {
        Some(cached) => format!("Analyzed {analyzed}, {cached} from the cache"),
        None => format!("Analyzed {analyzed}"),
    }
}

fn counts(report: &Report) -> String {
    let new = if report.comparison.is_some() { "new " } else { "" };
    let unknown = || report.findings().filter(|finding| !finding.is_known());
    let nouns =
        [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Info, "note")];
    let parts = nouns.into_iter().filter_map(|(severity, noun)| {
        let count = unknown().filter(|finding| finding.diagnostic.severity == severity).count();
        (count > 0).then(|| counted(count, &format!("{new}{noun}")))
    });
    parts.reduce(|a, b| format!("{a}, {b}")).unwrap_or_else(|| format!("no {new}findings"))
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
fn gate(report: &Report) -> Option<String> {
    let worst = report.gated().max().filter(|&worst| worst > Severity::Info);
    match (report.verdict(), worst, report.fail_on) {
        (Verdict::Incomplete, ..) => {
            let failed = counted(report.failures().count(), "unit");
            Some(format!("Analysis incomplete: {failed} could not be analyzed."))
        }
        (Verdict::Clean, Some(_), FailOn::None) => {
            Some("Findings did not fail the run, because of --fail-on none.".into())
        }
        (Verdict::Clean, Some(_), _) => {
            Some("Warnings did not fail the run; with --fail-on warning they would.".into())
        }
        (Verdict::Clean, None, _) | (Verdict::Findings, ..) => None,
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
