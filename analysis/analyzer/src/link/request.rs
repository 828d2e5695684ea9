//! One step of the work on a module.

use std::rc::Rc;

use anyhow::Result;
use coretrace_findings::Diagnostic;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{Fingerprint, Module};
use crate::memory::{Context, Summary};
use crate::models::Models;
use crate::rules::{self, Finding};
use crate::tree::{self, Function, SymbolId};

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub goal: Goal,
    /// The known ones of the functions that the goal depends on, as an [`Answer`] gave them.
    pub imports: Vec<(SymbolId, ByteBuf)>,
}

#[derive(Serialize, Deserialize)]
pub enum Goal {
    Summarize(Vec<SymbolId>),
    /// Runs the rules on the unit's own functions, and on these of the shared ones.
    Check {
        shared: Vec<Fingerprint>,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Answer {
    /// They stay encoded, since the driver only compares them and passes them on.
    pub summaries: Vec<(SymbolId, ByteBuf)>,
    pub diagnostics: Vec<Diagnostic>,
}

/// What other units learn of a function.
#[derive(Serialize, Deserialize)]
struct Exported {
    summary: Rc<Summary>,
    never_returns: bool,
}

impl Request {
    /// It recurses as deeply as parsing does, and a rule can panic, so it belongs in a worker.
    pub fn answer(&self, module: &[u8], models: &Models) -> Result<Answer> {
        let module: Module = tree::decode(module)?;
        let Module { unit, calls, rule_ids, .. } = &module;
        let (mut imported, mut fatal) = (FxHashMap::default(), FxHashSet::default());
        for (id, bytes) in &self.imports {
            let Exported { summary, never_returns } = postcard::from_bytes(bytes)?;
            imported.insert(*id, summary);
            fatal.extend(never_returns.then_some(*id));
        }
        if !fatal.is_empty() {
            calls.mark_fatal(unit, fatal);
        }
        let subjects = self.goal.subjects(&module);
        let function = |index: usize| &*unit.functions[index];
        let followed = match self.goal {
            Goal::Summarize(_) => calls.reach(subjects.iter().copied()),
            Goal::Check { .. } => (0..unit.functions.len()).collect(),
        };
        let followed = followed.into_iter().map(function);
        let context = Context::new(unit, followed, imported, models.compile()?);
        let subjects: Vec<_> = subjects.into_iter().map(function).collect();
        Ok(match &self.goal {
            Goal::Summarize(_) => {
                Answer { summaries: summarize(&context, &subjects)?, ..Answer::default() }
            }
            Goal::Check { .. } => {
                Answer { diagnostics: check(&context, &subjects, rule_ids), ..Answer::default() }
            }
        })
    }
}

impl Goal {
    /// The indexes of the functions that it is about.
    fn subjects(&self, module: &Module) -> Vec<usize> {
        match self {
            Goal::Summarize(ids) => {
                let ids = FxHashSet::from_iter(ids);
                let functions = module.unit.functions.iter().zip(0..);
                functions.filter(|(it, _)| ids.contains(&it.symbol().id)).map(|it| it.1).collect()
            }
            Goal::Check { shared } => {
                let assigned = FxHashSet::from_iter(shared);
                let shared = module.shared.iter().filter(|(_, it)| assigned.contains(it));
                shared.map(|(index, _)| index).chain(&module.own).copied().collect()
            }
        }
    }
}

fn summarize(context: &Context, functions: &[&Function]) -> Result<Vec<(SymbolId, ByteBuf)>> {
    let mut summaries = Vec::new();
    for function in functions {
        let id = function.symbol().id;
        if let Some(summary) = context.summary_of(id) {
            let never_returns = function.declaration.is_noreturn.get();
            summaries.push((id, postcard::to_stdvec(&Exported { summary, never_returns })?.into()));
        }
    }
    Ok(summaries)
}

fn check(context: &Context, functions: &[&Function], rule_ids: &[String]) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for rule in rule_ids.iter().filter_map(|id| rules::find(id)) {
        let Some(check) = rule.check.of_function() else { continue };
        for &function in functions {
            let mut findings = check(context, function);
            if context.graph(function).was_cut_short() {
                let at = context.unit.location(function.site);
                findings.push(Finding::cut_short(at, &function.symbol().name));
            }
            diagnostics.extend(findings.into_iter().map(|found| rule.diagnostic(found)));
        }
    }
    diagnostics
}
