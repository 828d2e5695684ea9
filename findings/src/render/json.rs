//! The report as plain JSON.

use serde_json::{Value, json};

use super::cwe_name;
use crate::{Finding, Folders, Report, Severity, ToolRun, fingerprint};

/// Goes up when a field is removed or changes its meaning.
const VERSION: u32 = 1;

pub fn document(report: &Report) -> Value {
    let folders = &report.folders;
    let count =
        |severity| report.findings().filter(|it| it.diagnostic.severity == severity).count();
    json!({
        "version": VERSION,
        "verdict": report.verdict(),
        "fail_on": report.fail_on,
        "summary": {
            "error": count(Severity::Error),
            "warning": count(Severity::Warning),
            "info": count(Severity::Info),
        },
        "baseline": report.comparison.map(|it| json!({"new": it.new, "known": it.known, "fixed": it.fixed})),
        "tools": Value::from_iter(report.runs.iter().map(|run| tool(run, folders))),
        "diagnostics": Value::from_iter(report.findings().map(|it| diagnostic(it, folders))),
    })
}

fn tool(run: &ToolRun, folders: &Folders) -> Value {
    let failures = run.failures.iter().map(|failure| {
        json!({
            "file": failure.file.as_ref().map(|file| folders.shown(file)),
            "reason": failure.reason,
            "details": failure.details,
        })
    });
    json!({
        "name": run.tool,
        "version": run.version,
        "rules": Value::from_iter(run.rules.iter().map(|rule| rule.id.as_str())),
        "units": run.units,
        "failures": Value::from_iter(failures),
    })
}

fn diagnostic(finding: &Finding, folders: &Folders) -> Value {
    let found = &finding.diagnostic;
    let related = found.related.iter().map(|note| {
        json!({
            "file": folders.shown(&note.location.file),
            "line": note.location.line,
            "column": note.location.column,
            "message": note.message,
        })
    });
    let mut object = json!({
        "tool": found.tool,
        "rule_id": found.rule_id,
        "file": folders.shown(&found.location.file),
        "line": found.location.line,
        "column": found.location.column,
        "severity": found.severity,
        "message": found.message,
        "cwe": found.cwe.map(cwe_name),
        "function": found.function,
        "related": Value::from_iter(related),
        "fingerprint": fingerprint::of(found, folders),
    });
    if finding.standing.is_some() {
        object["baselineKnown"] = finding.is_known().into();
    }
    object
}
