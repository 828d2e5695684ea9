//! A report's text in the layout of this run, on its way to the log and to the program's callbacks.

use std::ffi::CString;

use super::callbacks::{self, Facts};
use super::contents::Report;
use super::sanitizer_text::{self, location, names};
use super::{summary, text};
use crate::base::log::{self, Level, Output};
use crate::base::settings::{self, Layout};
use crate::diagnosis::finding::Action;

/// Writes the warning for a doubtful finding. A sanitizer's harness may fail a run for any output, or
/// for a log file that exists, so in its layout the user must ask for warnings by one of our own settings.
pub fn warn(report: &Report) {
    let settings = settings::get();
    let is_asked_for = settings.log_file.is_some() || settings.log_level == Level::Debug;
    if settings.layout == Layout::Original || is_asked_for {
        log::write(Level::Warning, |style| text::render(report, style));
    }
}

pub struct Printout {
    output: Output,
    body: String,
    summary: Option<String>,
    facts: Facts,
    is_fatal: bool,
}

impl Printout {
    pub fn of(report: &Report, is_fatal: bool) -> Option<Printout> {
        let (output, finding) = (Output::open(Level::Error)?, report.finding);
        let body = if settings::get().layout == Layout::Original {
            log::prefix(Level::Error, output.style) + &text::render(report, output.style)
        } else {
            sanitizer_text::render(report, output.style)
        };
        let facts = Facts {
            kind: CString::new(names::kind(finding)).unwrap_or_default(),
            registers: report.registers.in_order(),
            address: location::reported_address(finding),
            is_write: finding.is_write(),
            size: if let Action::Access { size, .. } = finding.action { size } else { 0 },
        };
        let summary = summary::line(&sanitizer_text::summary(report));
        Some(Printout { output, body, summary, facts, is_fatal })
    }

    /// Writes the report. If [`callbacks::exist`], no lock may be held.
    pub fn deliver(self) {
        let Printout { output, body, summary, facts, is_fatal } = self;
        let is_sanitizers = settings::get().layout != Layout::Original;
        let last_line = format!("{}ABORTING\n", log::process_prefix());
        let last_line = if is_sanitizers && is_fatal { &last_line } else { "" };
        let summary_line = summary.iter().filter(|_| is_sanitizers).map(|line| format!("{line}\n"));
        let whole = body.clone() + &String::from_iter(summary_line);
        if is_sanitizers && is_fatal {
            callbacks::claim_crash();
        }
        callbacks::set_current_error(Some(facts));
        callbacks::unless_nested(|may_call| {
            if !may_call || !callbacks::exist() {
                return output.write(&(whole + last_line));
            }
            callbacks::before_report();
            let taken = summary.zip(callbacks::summary_taker());
            output.write_report(if taken.is_some() { &body } else { &whole });
            if let Some((line, take)) = taken {
                take(&line);
            }
            callbacks::after_report(&whole);
            output.write_report(last_line);
        });
        if !is_fatal {
            callbacks::set_current_error(None);
        }
    }
}
