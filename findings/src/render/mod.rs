//! Reports as text. Each form depends only on the report and the sources, never on the time.

mod excerpts;
mod json;
mod lines;
mod sarif;
mod summary;

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::printable::is_unsafe;
use crate::{Finding, Report};
pub use excerpts::Terminal;
pub use json::document as json_document;
pub use sarif::log as sarif_log;
pub use summary::summary;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Text,
    Json,
    Sarif,
}

/// `terminal` is where the result will go, if it goes to one.
pub fn render(report: &Report, format: Format, terminal: Option<Terminal>) -> String {
    match (format, terminal) {
        (Format::Text, Some(terminal)) => excerpts::render(report, terminal),
        (Format::Text, None) => lines::render(report),
        (Format::Json, _) => json_text(&json::document(report)),
        (Format::Sarif, _) => json_text(&sarif::log(report)),
    }
}

/// JSON lets some control characters stand in strings; these are escaped too.
fn json_text(document: &impl Serialize) -> String {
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

fn baseline_marker(finding: &Finding) -> &'static str {
    if finding.is_known() { " (baseline)" } else { "" }
}

fn cwe_name(number: u32) -> String {
    format!("CWE-{number}")
}
