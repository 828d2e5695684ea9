//! Reports as text. Each form depends only on the report and the sources, never on the time.

mod excerpts;
mod html;
mod json;
mod lines;
mod listing;
mod path;
mod summary;

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::grouping::Group;
use crate::printable::is_unsafe;
pub use crate::sarif::write::log as sarif_log;
use crate::{Diagnostic, Related, Report, printable};
pub use excerpts::Terminal;
pub use json::document as json_document;
pub use summary::summary;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Text,
    Json,
    Sarif,
    Html,
}

/// `terminal` is where the result will go, if it goes to one.
pub fn render(report: &Report, format: Format, terminal: Option<Terminal>) -> String {
    match (format, terminal) {
        (Format::Text, Some(terminal)) => {
            listing::around(excerpts::render(report, terminal), report) + &uninterpreted(report)
        }
        (Format::Text, None) => {
            listing::around(lines::render(report), report) + &uninterpreted(report)
        }
        (Format::Json, _) => json_text(&json::document(report)),
        (Format::Sarif, _) => json_text(&sarif_log(report)),
        (Format::Html, _) => html::render(report),
    }
}

/// JSON lets some control characters stand in strings; these are escaped too.
pub fn json_text(document: &impl Serialize) -> String {
    let plain = serde_json::to_string_pretty(document).expect("every key is a string");
    let mut text = String::with_capacity(plain.len() + 1);
    for character in plain.chars() {
        if is_unsafe(character) && character != '\n' {
            write!(text, "\\u{:04x}", u32::from(character)).expect("strings grow");
        } else {
            text.push(character);
        }
    }
    text + "\n"
}

/// Renders the output of uninterpreted tools. It is indented, so that nothing in it reads as a
/// finding.
fn uninterpreted(report: &Report) -> String {
    let mut lines = Vec::new();
    for run in report.runs.iter().filter(|run| run.is_uninterpreted) {
        lines.push(format!("Output of {}, not interpreted:", run.tool));
        lines
            .extend(run.output.iter().flat_map(|it| it.text.lines()).map(|it| format!("  | {it}")));
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn markers(group: &Group) -> String {
    let markers = [(group.is_confirmed, " (confirmed)"), (group.is_known(), " (baseline)")];
    markers.into_iter().filter_map(|(applies, marker)| applies.then_some(marker)).collect()
}

/// `tool/rule`, or only the tool if it has no rules.
fn origin(Diagnostic { tool, rule_id, .. }: &Diagnostic) -> String {
    if rule_id.is_empty() { tool.clone() } else { format!("{tool}/{rule_id}") }
}

/// The lead's related places, and then what each other member says, with its own. Last come
/// the causes that make a listed finding new.
fn notes(group: &Group) -> Vec<Related> {
    let mut notes = group.lead().related.clone();
    for member in group.others() {
        let found = member.diagnostic();
        let role = if member.is_hit() { "confirmed by a run" } else { "also reported" };
        let message = format!("{role}: {} [{}]", found.message, origin(found));
        notes.push(Related { location: found.location.clone(), message });
        notes.extend(found.related.iter().cloned());
    }
    notes.extend(group.members.iter().flat_map(|member| member.finding.new_cause_notes()));
    notes
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
