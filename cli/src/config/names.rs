//! Errors about names that are not known.

use std::collections::HashSet;

use anyhow::{Result, anyhow};
use coretrace_findings::RuleInfo;

/// The least Jaro similarity at which a name is offered.
const LIKELY: f64 = 0.8;

pub fn rule(id: &str, rules: &[&'static RuleInfo]) -> Result<&'static RuleInfo> {
    let found = rules.iter().copied().find(|rule| rule.id == id);
    found.ok_or_else(|| unknown("rule", id, rules.iter().map(|rule| rule.id)))
}

/// Lists what is allowed, and offers the nearest.
pub fn unknown(
    noun: &str,
    given: &str,
    allowed: impl IntoIterator<Item = impl Into<String>>,
) -> anyhow::Error {
    let mut seen = HashSet::new();
    let mut allowed: Vec<String> = allowed.into_iter().map(Into::into).collect();
    allowed.retain(|name| seen.insert(name.clone()));
    let nearest = allowed
        .iter()
        .map(|name| (strsim::jaro(&given.to_lowercase(), name), name))
        .filter(|(likeness, _)| *likeness >= LIKELY)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let offer = nearest.map(|(_, name)| format!(" (did you mean '{name}'?)")).unwrap_or_default();
    anyhow!("unknown {noun} '{given}'{offer}; allowed: {}", allowed.join(", "))
}
