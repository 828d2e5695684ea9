//! Joins what the units showed, and runs the rules that need them all.

use std::collections::BTreeSet;

use coretrace_findings::{Diagnostic, Suppressions};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::footprint::Footprint;
use crate::link::Outline;
use crate::locks::{self, Body};
use crate::rules::{Audience, Check, Rule};
use crate::scope::Scope;

/// What is kept of one unit.
#[derive(Default, Serialize, Deserialize)]
pub struct Facts {
    pub diagnostics: Vec<Diagnostic>,
    pub bodies: Vec<Body>,
    pub footprints: Vec<Footprint>,
    pub outline: Outline,
    /// An encoded [`Module`](crate::link::Module). It is empty if no rule has a function to check.
    pub module: ByteBuf,
}

/// What a header gives every unit is kept once.
#[derive(Default)]
pub struct Project {
    diagnostics: BTreeSet<Diagnostic>,
    bodies: BTreeSet<Body>,
}

impl Project {
    /// The order of the calls does not matter.
    pub fn add(&mut self, diagnostics: Vec<Diagnostic>, bodies: Vec<Body>) {
        self.diagnostics.extend(diagnostics);
        self.bodies.extend(bodies);
    }

    /// Sorted, each once, and without the suppressed ones.
    pub fn findings(
        mut self,
        rules: &[&Rule],
        scope: &Scope,
        suppressions: &Suppressions,
    ) -> Vec<Diagnostic> {
        let model = locks::link(self.bodies);
        for rule in rules {
            let Check::Locks(check) = rule.check else { continue };
            let audience = Audience {
                is_reported: &|location| scope.contains(&location.file),
                is_preferred: &|location| scope.is_chosen(&location.file),
                silence: &|location| suppressions.silence(rule.info.id, location),
            };
            self.diagnostics
                .extend(check(&model, &audience).into_iter().map(|found| rule.diagnostic(found)));
        }
        let mut diagnostics: Vec<_> = self.diagnostics.into_iter().collect();
        diagnostics.retain(|found| scope.contains(&found.location.file));
        // A template and its instantiations, or a macro's expansions, find the same thing.
        diagnostics.dedup_by(|later, first| {
            let is_repeat = (&later.location, &later.message) == (&first.location, &first.message);
            if is_repeat {
                first.add_causes(later.causes.drain(..));
            }
            is_repeat
        });
        diagnostics.into_iter().filter_map(|found| suppressions.apply(found)).collect()
    }
}
