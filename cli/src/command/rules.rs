//! `coretrace list-rules` and `coretrace explain`.

use anyhow::Result;
use coretrace_findings::RuleInfo;

use super::streams;
use crate::config::names;

pub fn list(rules: &[&RuleInfo]) -> Result<()> {
    let infos = || rules.iter().copied();
    let width = infos().map(|info| info.id.len()).max().unwrap_or(0);
    let row = |RuleInfo { id, severity, summary, .. }: &RuleInfo| {
        format!("{id:width$}  {severity:7}  {summary}\n")
    };
    streams::print(&infos().map(row).collect::<String>())
}

pub fn explain(id: &str, rules: &[&'static RuleInfo]) -> Result<()> {
    let RuleInfo { id, severity, cwe, summary, explanation } = names::rule(id, rules)?;
    let cwe = cwe.map(|number| format!(", CWE-{number}")).unwrap_or_default();
    streams::print(&format!("{id} ({severity}{cwe})\n\n{summary}\n\n{}\n", explanation.trim_end()))
}
