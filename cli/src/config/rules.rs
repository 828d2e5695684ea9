//! Which of the built-in tools' rules are on.

use anyhow::Result;
use coretrace_analyzer::rules::{self, Rule};
use coretrace_findings::{RuleInfo, Severity};

use super::keys;
use super::settings::Settings;
use crate::tools::stack_rules;

/// Those of `cpp-sentinel`.
pub fn without_tools() -> Vec<&'static RuleInfo> {
    rules::of_tool(coretrace_analyzer::TOOL).map(|rule| &rule.info).collect()
}

pub fn all() -> Vec<&'static RuleInfo> {
    without_tools().into_iter().chain(stack_rules()).collect()
}

pub(super) fn of_analyzer(settings: &Settings) -> Result<Vec<&'static Rule>> {
    let is_on = choice(settings);
    if !all().into_iter().any(&is_on) {
        return Err(settings.complaint(keys::DISABLE, "leaves no rule to run; disable fewer"));
    }
    Ok(rules::of_tool(coretrace_analyzer::TOOL).filter(|rule| is_on(&rule.info)).collect())
}

/// Its notes describe sound code, so they are for those who ask for them or for the tool.
pub(super) fn of_stack_analyzer(settings: &Settings) -> Vec<&'static RuleInfo> {
    let names = |key| settings.get::<Vec<String>>(key);
    let is_asked = !names(keys::ENABLE).is_empty()
        || names(keys::INVOKE).iter().any(|tool| tool == coretrace_stack_depth::TOOL);
    let has_notes = is_asked && !settings.get::<bool>(keys::WARNINGS_ONLY);
    let is_on = choice(settings);
    stack_rules()
        .filter(|rule| is_on(rule) && (has_notes || rule.severity > Severity::Info))
        .collect()
}

fn choice(settings: &Settings) -> impl Fn(&RuleInfo) -> bool {
    let enabled: Vec<String> = settings.get(keys::ENABLE);
    let mut disabled: Vec<String> = settings.get(keys::DISABLE);
    if settings.rank(keys::ENABLE) > settings.rank(keys::DISABLE) {
        disabled.retain(|id| !enabled.contains(id));
    }
    move |rule| {
        let lists = |ids: &[String]| ids.iter().any(|id| id == rule.id);
        (enabled.is_empty() || lists(&enabled)) && !lists(&disabled)
    }
}
