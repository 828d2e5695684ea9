//! What GitHub's code scanning asks of a log, beyond the standard.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{Report, Rule, Severity};

// Code scanning rejects a file that is over any of these.
const MAX_RUNS: usize = 20;
const MAX_GZIP_BYTES: usize = 10_000_000;
pub(super) const MAX_RESULTS_PER_RUN: usize = 25_000;
pub(super) const MAX_LOCATIONS_PER_RESULT: usize = 1_000;
/// Code scanning shows no more steps than this, though it takes ten times as many.
pub(super) const MAX_FLOW_STEPS_PER_RESULT: usize = 1_000;
pub(super) const MAX_DESCRIPTION_CHARACTERS: usize = 1_024;

/// Scores for CWEs, by the worst that such a bug commonly allows. From 7.0 is high, and from 4.0 medium.
const SCORES: &[(&str, &[u32])] = &[
    // Memory is corrupted, or an attacker's input is obeyed.
    ("8.8", &[78, 89, 119, 120, 121, 122, 124, 134, 415, 416, 562, 786, 787, 788, 825, 843]),
    // Memory is disclosed, or the allocator is misled.
    ("7.5", &[125, 126, 127, 190, 457, 475, 590, 665, 762, 763, 908]),
    // The program stops or hangs.
    ("5.5", &[369, 476, 667, 672, 674, 770, 789, 833]),
    // A resource runs out in time.
    ("3.7", &[401, 404, 772, 775]),
];

/// Only rules about weaknesses that bear on security have one.
pub(super) fn security_severity(rule: &Rule) -> Option<&'static str> {
    let cwe = rule.cwe.filter(|_| rule.severity > Severity::Info)?;
    SCORES.iter().find(|(_, numbers)| numbers.contains(&cwe)).map(|&(score, _)| score)
}

/// Says so if `log`, which is the report's, is over a limit that only dropping findings could meet.
pub fn warning(report: &Report, log: &str) -> Option<String> {
    let runs =
        report.runs.iter().map(|run| run.findings.len().div_ceil(MAX_RESULTS_PER_RUN).max(1));
    let excess = if runs.sum::<usize>() > MAX_RUNS {
        format!("more than {MAX_RUNS} runs")
    } else if log.len() > MAX_GZIP_BYTES && gzip_size(log) > MAX_GZIP_BYTES {
        format!("more than {} MB after compression", MAX_GZIP_BYTES / 1_000_000)
    } else {
        return None;
    };
    Some(format!("GitHub code scanning rejects SARIF with {excess}; upload it in parts"))
}

fn gzip_size(text: &str) -> usize {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).expect("a vector").len()
}
