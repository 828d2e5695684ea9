//! One line for each finding and note, in the form that editors and CI logs pick up.

use super::{markers, notes, origin, path};
use crate::grouping::Group;
use crate::{Folders, Location, Report, printable};

pub fn render(report: &Report) -> String {
    let folders = &report.folders;
    let line = |location: &Location, rest: String| {
        let place = location.is_known().then(|| place(location, folders) + ": ");
        printable(&(place.unwrap_or_default() + &rest)) + "\n"
    };
    let mut text = String::new();
    for group in report.results() {
        let (found, severity, markers) = (group.lead(), group.severity(), markers(&group));
        let rest = format!("{severity}: {} [{}]{markers}", found.message, origin(found));
        text += &line(&found.location, rest);
        let notes = notes(&group);
        for note in &notes {
            text += &line(&note.location, format!("note: {}", note.message));
        }
        text += &path::render(&group, &notes, folders, None);
        text += &stacks(&group, folders);
    }
    text
}

/// Renders the stacks indented, so that no editor takes a frame for a finding.
pub fn stacks(group: &Group, folders: &Folders) -> String {
    let mut lines = Vec::new();
    for stack in group.stacks() {
        lines.push(format!("  {}:", stack.label));
        lines.extend(stack.frames.iter().enumerate().map(|(depth, frame)| {
            let at = frame.location.as_ref().map(|it| format!(" at {}", place(it, folders)));
            format!("    #{depth} {}{}", frame.function, at.unwrap_or_default())
        }));
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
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
