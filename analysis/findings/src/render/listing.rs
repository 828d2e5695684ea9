//! Puts the stack analyzer's list of functions into a text report.

use crate::{Listing, Report};

pub fn around(findings: String, report: &Report) -> String {
    let listed = report.runs.iter().find_map(|run| Some((run, run.stack_use.as_ref()?.listing)));
    let Some((run, listing)) = listed else { return findings };
    let output = || run.output.iter().map(|output| output.text.as_str()).collect::<String>();
    match listing {
        Listing::Omitted => findings,
        Listing::Alone if report.runs.len() == 1 => output(),
        Listing::Alone | Listing::BeforeFindings => output() + &findings,
    }
}
