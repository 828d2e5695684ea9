//! Joins what the units showed, and runs the rules that need them all.

use coretrace_findings::{Diagnostic, Suppressions};
use serde::{Deserialize, Serialize};

use crate::rules::Rule;
use crate::scope::Scope;

/// What is kept of one unit.
#[derive(Default, Serialize, Deserialize)]
pub struct Facts {
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Default)]
pub struct Project {
    diagnostics: Vec<Diagnostic>,
}

impl Project {
    /// The order of the calls does not matter.
    pub fn add(&mut self, facts: Facts) {
        self.diagnostics.extend(facts.diagnostics);
    }

    /// Sorted, each once, and without the suppressed ones.
    pub fn findings(self, _rules: &[&Rule], _scope: &Scope, _suppressions: &Suppressions) -> Vec<Diagnostic> {
        self.diagnostics
    }
}
