//! The rules about stack use. Each file holds a check, with the texts that `explain` prints.

mod allocation;
mod frame_too_large;
mod recursion;

use coretrace_findings::{Diagnostic, Location, RuleInfo};

use crate::name;
use crate::program::Whole;

/// In the order of their ids.
pub static ALL: &[&RuleInfo] = &[
    &allocation::ALLOCA_TOO_LARGE,
    &allocation::ALLOCA,
    &recursion::DETECTED,
    &recursion::UNCONDITIONAL,
    &frame_too_large::RULE,
    &allocation::VARIABLE_LENGTH_ARRAY,
];

pub(crate) fn check(whole: &Whole) -> Vec<Diagnostic> {
    [allocation::check, frame_too_large::check, recursion::check].map(|it| it(whole)).concat()
}

/// `predicate` follows the function's name.
fn finding(rule: &RuleInfo, location: &Location, symbol: &str, predicate: &str) -> Diagnostic {
    let function = name::short(symbol);
    Diagnostic {
        tool: crate::TOOL.into(),
        location: location.clone(),
        rule_id: rule.id.into(),
        severity: rule.severity,
        message: format!("'{function}' {predicate}"),
        cwe: rule.cwe,
        function: Some(function),
        related: Vec::new(),
        stacks: Vec::new(),
        causes: Vec::new(),
    }
}
