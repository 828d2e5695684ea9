//! The `SUMMARY:` line that closes a report in a sanitizer's layout.

use super::callbacks;
use crate::base::{log, settings};

/// Writes the line that ends with `text`, if the settings want one, or hands it to the program's
/// `__sanitizer_report_error_summary`. Call it with no lock held.
pub fn write_summary(text: &str) {
    match (line(text), callbacks::summary_taker()) {
        (Some(line), Some(take)) => take(&line),
        (Some(line), None) => log::write_report(|_| line + "\n"),
        (None, _) => {}
    }
}

pub fn line(text: &str) -> Option<String> {
    let settings = settings::get();
    settings.prints_summary.then(|| format!("SUMMARY: {}: {text}", settings.layout.tool_name()))
}
