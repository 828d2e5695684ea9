//! The exit statuses of an analysis, which the commands and the server's replies share.

use coretrace_findings::Verdict;

pub struct Statuses {
    pub usage: u8,
    pub findings: u8,
    pub incomplete: u8,
}

impl Statuses {
    pub const CORETRACE: Statuses = Statuses { usage: 1, findings: 2, incomplete: 3 };

    pub fn of(&self, verdict: Verdict) -> u8 {
        match verdict {
            Verdict::Clean => 0,
            Verdict::Findings => self.findings,
            Verdict::Incomplete => self.incomplete,
        }
    }

    pub fn help(&self) -> String {
        let Statuses { usage, findings, incomplete } = self;
        format!(
            "The exit status is 0 if clean, {findings} for findings that fail the run, {usage} for \
             a usage error, and {incomplete} if a unit could not be analyzed or a tool \
             could not run."
        )
    }
}
