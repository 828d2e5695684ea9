//! What a rule reports.

use coretrace_findings::{Cause, Diagnostic, Fix, Location, Related, RuleInfo, Severity};

use crate::flow::{Point, Trace, Turn, TurnKind};

const JUMP_NOTE: &str = "this jump skips the release";
const BRANCH_NOTE: &str = "this condition can skip the release";

/// A diagnostic, less what the rule's description gives.
pub(crate) struct Finding {
    location: Location,
    message: String,
    function: Option<String>,
    related: Vec<Related>,
    causes: Vec<Cause>,
    /// The CWE of this finding, if it differs from the rule's.
    cwe: Option<u32>,
    /// The same for its severity.
    severity: Option<Severity>,
    path: Vec<Related>,
    fix: Option<Fix>,
}

impl Finding {
    /// `function` is empty for a finding outside any.
    pub fn new(location: Location, function: &str, message: String) -> Finding {
        Finding {
            location,
            message,
            function: (!function.is_empty()).then(|| function.into()),
            related: Vec::new(),
            causes: Vec::new(),
            cwe: None,
            severity: None,
            path: Vec::new(),
            fix: None,
        }
    }

    pub fn with_note(mut self, location: Location, message: impl Into<String>) -> Finding {
        self.related.push(Related { location, message: message.into() });
        self
    }

    pub fn with_cause(mut self, location: Location, function: &str) -> Finding {
        self.causes.push(Cause { location, function: function.into() });
        self
    }

    /// A path on which the finding's function leaves without a release. The path is known by the
    /// `turn` that takes it past the release, or else by its `end`.
    pub fn with_path(self, turn: Option<Turn<Location>>, end: Location, end_note: &str) -> Finding {
        let function = self.function.clone().unwrap_or_default();
        let cause = turn.as_ref().map_or(&end, |turn| &turn.at).clone();
        let mut finding = self.with_cause(cause, &function);
        let turn = turn.map(|Turn { at, kind }| {
            let message = if kind == TurnKind::Jump { JUMP_NOTE } else { BRANCH_NOTE };
            Related { location: at, message: message.into() }
        });
        for note in turn.into_iter().chain([Related { location: end, message: end_note.into() }]) {
            finding.related.retain(|earlier| *earlier != note);
            finding.related.push(note);
        }
        finding
    }

    /// Says that a limit kept the rule from checking all of a function. It stands under the rule's
    /// own id, so that it shows whichever rules are on.
    pub fn cut_short(location: Location, function: &str) -> Finding {
        let message = format!("'{function}' has too many paths for this rule to check them all");
        Finding { severity: Some(Severity::Info), ..Finding::new(location, function, message) }
    }

    /// An error that rests on a guess must not fail a build.
    pub fn into_warning(self) -> Finding {
        Finding { severity: Some(Severity::Warning), ..self }
    }

    pub fn with_cwe(self, cwe: Option<u32>) -> Finding {
        Finding { cwe, ..self }
    }

    pub fn with_fix(self, fix: Option<Fix>) -> Finding {
        Finding { fix, ..self }
    }

    /// Adds the steps of a path through the finding's own function.
    pub fn with_trace(self, trace: &Trace) -> Finding {
        let file = self.location.file.clone();
        trace.steps().into_iter().fold(self, |finding, (Point { line, column }, message)| {
            finding.with_step(Location { file: file.clone(), line, column }, message)
        })
    }

    /// Adds a step to the end of its path.
    pub fn with_step(mut self, location: Location, message: impl Into<String>) -> Finding {
        self.path.push(Related { location, message: message.into() });
        self
    }

    pub fn with_steps(self, steps: impl IntoIterator<Item = (Location, String)>) -> Finding {
        steps.into_iter().fold(self, |finding, (at, message)| finding.with_step(at, message))
    }

    pub(super) fn into_diagnostic(self, tool: &str, rule: &RuleInfo) -> Diagnostic {
        let Finding { location, message, function, related, causes, cwe, severity, path, fix } =
            self;
        let mut diagnostic = Diagnostic {
            tool: tool.into(),
            location,
            rule_id: rule.id.into(),
            severity: severity.unwrap_or(rule.severity),
            message,
            // A note on a limit shows no weakness.
            cwe: cwe.or(rule.cwe).filter(|_| severity != Some(Severity::Info)),
            function,
            related,
            stacks: Vec::new(),
            causes: Vec::new(),
            path,
            fix,
        };
        diagnostic.add_causes(causes);
        diagnostic
    }
}
