//! The `SUMMARY:` line that closes a report in a sanitizer's layout.

use crate::base::log;
use crate::base::settings::{self, Layout};

/// The sanitizer that this run stands in for.
pub fn tool_name() -> &'static str {
    match settings::get().layout {
        Layout::LeakSanitizer => "LeakSanitizer",
        Layout::AddressSanitizer | Layout::Original => "AddressSanitizer",
    }
}

/// Writes the line that ends with `text`, if the settings want one, or hands it to the program's
/// `__sanitizer_report_error_summary`. Call it with no lock held.
pub fn write_summary(text: &str) {
    if let Some(line) = line(text) {
        log::write_report(|_| line + "\n");
    }
}

pub fn line(text: &str) -> Option<String> {
    settings::get().prints_summary.then(|| format!("SUMMARY: {}: {text}", tool_name()))
}
