//! Refuses a run that parses, but whose defaults would hide damage and could pass the gate.

use std::iter;

use anyhow::{Result, ensure};

use super::shapes::Run;

const LEVELS: [&str; 4] = ["error", "warning", "note", "none"];
const KINDS: [&str; 6] = ["fail", "review", "open", "informational", "pass", "notApplicable"];

pub fn check(run: &Run) -> Result<()> {
    let tool = &run.tool.driver.name;
    ensure!(!tool.is_empty(), "one of its runs names no tool");

    let results = run.results.iter().flatten().flat_map(|result| {
        iter::once(result).chain(result.properties.coretrace.parts.iter().map(|part| &part.result))
    });
    for kind in results.clone().flat_map(|result| &result.kind) {
        let is_known = KINDS.contains(&kind.as_str());
        ensure!(is_known, "'{kind}' is none of SARIF's kinds, which are {}", KINDS.join(", "));
    }
    let mut of_results = results.map(|result| &result.level);
    let descriptors = run.tool.components().flat_map(|it| it.rules.iter().chain(&it.notifications));
    let of_descriptors = descriptors.map(|it| &it.default_configuration.level);
    let of_invocations = run.invocations.iter().flat_map(|it| {
        let overrides =
            it.rule_configuration_overrides.iter().chain(&it.notification_configuration_overrides);
        overrides.map(|it| &it.configuration.level).chain(it.notifications().map(|it| &it.level))
    });
    for level in of_results.clone().chain(of_descriptors).chain(of_invocations).flatten() {
        let is_known = LEVELS.contains(&level.as_str());
        ensure!(is_known, "'{level}' is none of SARIF's levels, which are {}", LEVELS.join(", "));
    }

    // Other tools may leave these out.
    if run.properties.coretrace.is_some() {
        let has_outcome = run.invocations.iter().any(|it| it.execution_successful.is_some());
        ensure!(has_outcome, "it is damaged, and does not say whether {tool} finished");
        ensure!(of_results.all(Option::is_some), "it is damaged: a result of {tool} has no level");
    }
    Ok(())
}
