//! A finding's path in a text report, short enough to leave the finding in sight.

use super::counted;
use crate::grouping::Group;
use crate::source::Sources;
use crate::{Folders, Location, Related, printable};

/// A long path keeps its start, and more of its end, which is nearer to the bug.
const FIRST_STEPS: usize = 2;
const LAST_STEPS: usize = 5;
/// How many characters of a step's line are quoted.
const WIDEST_CODE: usize = 60;

/// Renders the steps at whose places no note stands. With `sources`, each quotes its line.
///
/// The lines are indented and hold no `FILE:LINE`, so that no editor takes a step for a finding.
pub fn render(
    group: &Group,
    notes: &[Related],
    folders: &Folders,
    mut sources: Option<&mut Sources>,
) -> String {
    let is_news = |step: &&Related| notes.iter().all(|note| note.location != step.location);
    let steps = Vec::from_iter(group.path().iter().filter(is_news));
    if steps.is_empty() {
        return String::new();
    }
    let mut line = |step: &&Related| {
        let at = &step.location;
        let code = sources.as_mut().map(|sources| quote(&sources.get(&at.file).code(at.line)));
        let place = place(at, group, folders);
        format!("{place}: {}{}", step.message, code.unwrap_or_default())
    };
    let mut lines = Vec::new();
    match steps.len().saturating_sub(FIRST_STEPS + LAST_STEPS) {
        0 | 1 => lines.extend(steps.iter().map(&mut line)),
        hidden => {
            lines.extend(steps[..FIRST_STEPS].iter().map(&mut line));
            lines.push(format!("... {} ...", counted(hidden, "more step")));
            lines.extend(steps[FIRST_STEPS + hidden..].iter().map(&mut line));
        }
    }
    lines.iter().fold("  path:\n".into(), |text, line| text + "    " + &printable(line) + "\n")
}

/// Names the column and the file only where the line alone would be ambiguous.
fn place(at: &Location, group: &Group, folders: &Folders) -> String {
    let shares_line = |Related { location: other, .. }: &Related| {
        (other.line, &other.file) == (at.line, &at.file) && other.column != at.column
    };
    let mut place = format!("line {}", at.line);
    if at.column > 0 && group.path().iter().any(shares_line) {
        place += &format!(", column {}", at.column);
    }
    if at.file != group.lead().location.file {
        place += &format!(" of {}", folders.shown(&at.file));
    }
    place
}

fn quote(code: &str) -> String {
    match code.char_indices().nth(WIDEST_CODE) {
        _ if code.is_empty() => String::new(),
        Some((end, _)) => format!("  | {}...", &code[..end]),
        None => format!("  | {code}"),
    }
}
