//! One line for each finding and note, in the form that editors and CI logs pick up.

use super::baseline_marker;
use crate::{Diagnostic, Folders, Location, Report, printable};

pub fn render(report: &Report) -> String {
    let mut text = String::new();
    let mut add = |location, rest: String| {
        text += &printable(&format!("{}: {rest}", place(location, &report.folders)));
        text.push('\n');
    };
    for finding in report.findings() {
        let Diagnostic { tool, location, rule_id, severity, message, related, .. } =
            &finding.diagnostic;
        let marker = baseline_marker(finding);
        add(location, format!("{severity}: {message} [{tool}/{rule_id}]{marker}"));
        for note in related {
            add(&note.location, format!("note: {}", note.message));
        }
    }
    text
}

/// `file:line:column`, as far as it is known.
pub fn place(location: &Location, folders: &Folders) -> String {
    let file = folders.shown(&location.file);
    match (location.line, location.column) {
        (0, _) => file,
        (line, 0) => format!("{file}:{line}"),
        (line, column) => format!("{file}:{line}:{column}"),
    }
}
