//! The rules about stack depth. Each is a file, with its check and the text that `explain` prints.

mod alloca_too_large;
mod alloca_usage;
mod allocations;
mod cycles;
mod frame_too_large;
mod recursion_detected;
mod recursion_unconditional;
mod vla_usage;

use coretrace_findings::{Diagnostic, Location, RuleInfo};

use crate::context::Context;
use crate::name;

/// The registry of this crate's rules.
static REGISTRY: &[&Rule] = &[
    &alloca_too_large::RULE,
    &alloca_usage::RULE,
    &frame_too_large::RULE,
    &recursion_detected::RULE,
    &recursion_unconditional::RULE,
    &vla_usage::RULE,
];

struct Rule {
    info: RuleInfo,
    clue: Clue,
    check: fn(&Context) -> Vec<Diagnostic>,
}

/// What the footprints of the functions show wherever a rule has something to find.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Clue {
    Allocation,
    Cycle,
    InevitableCycle,
    Depth,
}

/// The id of the one rule that needs machine code.
pub const FRAME_TOO_LARGE: &str = "StackFrameTooLarge";

/// Returns `None` for a rule of another crate.
pub(crate) fn clue(info: &RuleInfo) -> Option<Clue> {
    REGISTRY.iter().find(|rule| rule.info.id == info.id).map(|rule| rule.clue)
}

/// Every rule of the stack analyzer, in the order of their ids. That includes the rules that model
/// files drive, which run in the analyzer's crate.
pub fn all() -> Vec<&'static RuleInfo> {
    let modelled = coretrace_analyzer::rules::of_tool(crate::TOOL).map(|rule| &rule.info);
    let mut rules = Vec::from_iter(REGISTRY.iter().map(|rule| &rule.info).chain(modelled));
    rules.sort_by_key(|rule| rule.id);
    rules
}

/// Runs those of this crate's rules that the request turns on.
pub(crate) fn check(context: &Context) -> Vec<Diagnostic> {
    let is_on = |rule: &Rule| context.request.rules.iter().any(|on| on.id == rule.info.id);
    REGISTRY.iter().filter(|rule| is_on(rule)).flat_map(|rule| (rule.check)(context)).collect()
}

impl Rule {
    /// The message is the function's name, followed by `predicate`.
    fn diagnostic(&self, location: &Location, symbol: &str, predicate: &str) -> Diagnostic {
        let function = name::short(symbol);
        Diagnostic {
            tool: crate::TOOL.into(),
            location: location.clone(),
            rule_id: self.info.id.into(),
            severity: self.info.severity,
            message: format!("'{function}' {predicate}"),
            cwe: self.info.cwe,
            function: Some(function),
            related: Vec::new(),
            stacks: Vec::new(),
            causes: Vec::new(),
            path: Vec::new(),
            fix: None,
        }
    }
}
