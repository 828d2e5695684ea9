//! Whether a report passes the gate.

use serde::Serialize;

use crate::{Report, Severity, Update};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Clean,
    Findings,
    Incomplete,
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        if !self.is_complete() {
            Verdict::Incomplete
        } else if self.gated().any(|severity| self.fail_on.includes(severity)) {
            Verdict::Findings
        } else {
            Verdict::Clean
        }
    }

    /// The severities of the findings that the baseline, as it is now, does not accept.
    pub(crate) fn gated(&self) -> impl Iterator<Item = Severity> {
        let update = self.comparison.as_ref().and_then(|comparison| comparison.update);
        let accepts_all = matches!(update, Some(Update::Written { .. }));
        self.findings()
            .filter(move |finding| !accepts_all && !finding.is_known())
            .map(|finding| finding.diagnostic.severity)
    }
}
