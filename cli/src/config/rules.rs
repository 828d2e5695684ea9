//! Which of the built-in tools' rules are on.

use anyhow::Result;
use coretrace_analyzer::rules::{self, Rule};
use coretrace_findings::{RuleInfo, Severity};

use super::keys::Settings;

/// The rules of `coretrace-rules` alone, without those of the stack analyzer.
pub fn without_tools() -> Vec<&'static RuleInfo> {
    rules::of_tool(coretrace_analyzer::TOOL).map(|rule| &rule.info).collect()
}

pub fn all() -> Vec<&'static RuleInfo> {
    without_tools().into_iter().chain(coretrace_stack_depth::rules::all()).collect()
}

pub(super) fn of_analyzer(settings: &Settings) -> Result<Vec<&'static Rule>> {
    let is_on = choice(settings);
    if !all().into_iter().any(&is_on) {
        return Err(settings.disable.complaint("leaves no rule to run; disable fewer"));
    }
    Ok(rules::of_tool(coretrace_analyzer::TOOL).filter(|rule| is_on(&rule.info)).collect())
}

/// The stack analyzer's notes describe correct code, so they are on only for a user who names rules
/// or the tool.
pub(super) fn of_stack_analyzer(settings: &Settings) -> Vec<&'static RuleInfo> {
    let is_asked = !settings.enable.value.is_empty()
        || settings.invoke.value.iter().any(|tool| tool == coretrace_stack_depth::TOOL);
    let has_notes = is_asked && !settings.warnings_only.value;
    let is_on = choice(settings);
    coretrace_stack_depth::rules::all()
        .into_iter()
        .filter(|rule| is_on(rule) && (has_notes || rule.severity > Severity::Info))
        .collect()
}

fn choice(settings: &Settings) -> impl Fn(&RuleInfo) -> bool {
    let enabled = settings.enable.value.clone();
    let mut disabled = settings.disable.value.clone();
    if settings.enable.rank() > settings.disable.rank() {
        disabled.retain(|id| !enabled.contains(id));
    }
    move |rule| {
        let lists = |ids: &[String]| ids.iter().any(|id| id == rule.id);
        (enabled.is_empty() || lists(&enabled)) && !lists(&disabled)
    }
}
