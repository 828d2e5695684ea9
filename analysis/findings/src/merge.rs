//! One log from the logs of several runs or machines. Merging a log again changes nothing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::sarif::Log;
use crate::{Diagnostic, Finding, Location, Severity, Standing, ToolKind, ToolRun};

const BETWEEN_VERSIONS: &str = ", ";

impl Log {
    /// Merges the logs into one that has a single run for each tool.
    pub fn merged(logs: Vec<Log>) -> Log {
        let mut skipped = BTreeSet::new();
        let mut by_tool = BTreeMap::<_, Vec<_>>::new();
        for log in logs {
            skipped.extend(log.skipped_tools);
            for run in log.runs {
                by_tool.entry(run.tool.clone()).or_default().push(run);
            }
        }
        let skipped_tools = skipped.into_iter().filter(|it| !by_tool.contains_key(it)).collect();
        let runs = by_tool.into_iter().map(|(tool, runs)| join(tool, runs)).collect();
        Log { runs, skipped_tools }
    }
}

fn join(tool: String, runs: Vec<ToolRun>) -> ToolRun {
    let versions = runs.iter().flat_map(|run| &run.version);
    let versions = BTreeSet::from_iter(versions.flat_map(|it| it.split(BETWEEN_VERSIONS)));
    let is_checked = runs.iter().any(|run| run.kind == ToolKind::Checked);
    let mut joined = ToolRun {
        tool,
        version: versions.into_iter().map(String::from).reduce(|a, b| a + BETWEEN_VERSIONS + &b),
        kind: if is_checked { ToolKind::Checked } else { ToolKind::Static },
        has_unlisted_rules: runs.iter().any(|run| run.has_unlisted_rules),
        is_uninterpreted: runs.iter().any(|run| run.is_uninterpreted),
        has_only_crashed: runs.iter().any(|run| run.has_only_crashed)
            && runs.iter().all(|run| run.has_only_crashed || run.is_complete()),
        is_merged: true,
        ..ToolRun::default()
    };
    for rule in runs.iter().flat_map(|run| &run.rules) {
        if !joined.has_rule(&rule.id) {
            joined.rules.push(rule.clone());
        }
    }
    let mut findings = BTreeMap::<_, Vec<_>>::new();
    let (mut failures, mut output) = Default::default();
    for run in runs {
        // A run with a rule turned off cannot vouch for its files.
        if run.has_unlisted_rules || joined.rules.iter().all(|rule| run.has_rule(&rule.id)) {
            joined.covered_files.extend(run.covered_files);
        }
        add_missing(&mut joined.failures, &mut failures, run.failures);
        add_missing(&mut joined.output, &mut output, run.output);
        for (identity, equals) in by_identity(run.findings) {
            unite(findings.entry(identity).or_default(), equals);
        }
    }
    joined.findings = findings.into_values().flatten().collect();
    joined
}

/// Adds the items that no earlier run had.
fn add_missing<T: Clone + Ord>(kept: &mut Vec<T>, seen: &mut BTreeSet<T>, mut more: Vec<T>) {
    more.retain(|item| !seen.contains(item));
    seen.extend(more.iter().cloned());
    kept.append(&mut more);
}

type Identity = (Location, String, Severity, String, Option<String>);

/// Groups equal findings. Notes, stacks, causes, paths and fixes are not compared, because two runs
/// can reach one bug by different calls.
fn by_identity(mut findings: Vec<Finding>) -> BTreeMap<Identity, Vec<Finding>> {
    findings.sort_by(|a, b| a.diagnostic.cmp(&b.diagnostic));
    let mut equals = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        let Diagnostic { location, rule_id, severity, message, function, .. } =
            finding.diagnostic.clone();
        let identity = (location, rule_id, severity, message, function);
        equals.entry(identity).or_default().push(finding);
    }
    equals
}

/// What one run told apart stays apart, so the longer list stands, whichever came first.
fn unite(kept: &mut Vec<Finding>, mut other: Vec<Finding>) {
    fn worth(findings: &[Finding]) -> (usize, Reverse<Vec<&Diagnostic>>) {
        (findings.len(), Reverse(findings.iter().map(|it| &it.diagnostic).collect()))
    }
    if worth(&other) > worth(kept) {
        std::mem::swap(kept, &mut other);
    }
    for (finding, copy) in kept.iter_mut().zip(other) {
        finding.absorb(&copy);
        // What failed one run's gate must fail this one's.
        if finding.standing.is_none() || copy.standing == Some(Standing::New) {
            finding.standing = copy.standing;
        }
    }
}
