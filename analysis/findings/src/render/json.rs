//! The report as plain JSON.

use serde_json::{Value, json};

use crate::grouping::Group;
use crate::{
    Diagnostic, Edit, Fix, Folders, Location, Related, Report, Severity, Stack, ToolRun, cwe,
    fingerprint,
};

/// Goes up when a field is removed or changes its meaning.
const VERSION: u32 = 1;

pub fn document(report: &Report) -> Value {
    let (folders, results) = (&report.folders, report.results());
    let count = |severity| results.iter().filter(|it| it.severity() == severity).count();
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
        "skipped_tools": report.skipped_tools,
        "diagnostics": Value::from_iter(results.iter().map(|group| result(group, folders))),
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
        "kind": run.kind,
        "rules": Value::from_iter(run.rules.iter().map(|rule| rule.id.as_str())),
        "units": run.units,
        "failures": Value::from_iter(failures),
        "uninterpreted_output": run.is_uninterpreted.then_some(&run.output),
    })
}

fn result(group: &Group, folders: &Folders) -> Value {
    let mut object = diagnostic(group.lead(), folders);
    object["severity"] = json!(group.severity());
    object["stacks"] = group.stacks().into_iter().map(|it| stack(it, folders)).collect();
    object["confirmed"] = group.is_confirmed.into();
    object["also_reported_by"] =
        group.others().iter().map(|it| diagnostic(it.diagnostic(), folders)).collect();
    if group.standing().is_some() {
        object["baselineKnown"] = group.is_known().into();
        let new_causes = group.members.iter().flat_map(|member| &member.finding.new_causes);
        object["new_causes"] = new_causes
            .map(|it| placed(json!({"function": it.function}), Some(&it.location), folders))
            .collect();
    }
    object
}

fn diagnostic(found: &Diagnostic, folders: &Folders) -> Value {
    let note = |it: &Related| placed(json!({"message": it.message}), Some(&it.location), folders);
    let object = json!({
        "tool": found.tool,
        "rule_id": found.rule_id,
        "severity": found.severity,
        "message": found.message,
        "cwe": found.cwe.map(cwe::name),
        "function": found.function,
        "related": Value::from_iter(found.related.iter().map(note)),
        "path": Value::from_iter(found.path.iter().map(note)),
        "fix": found.fix.as_ref().map(|it| fix(it, folders)),
        "fingerprint": fingerprint::of(found, folders),
    });
    placed(object, Some(&found.location), folders)
}

fn fix(fix: &Fix, folders: &Folders) -> Value {
    let edits = fix.edits.iter().map(|Edit { start, end, text }| {
        let edit = json!({"end_line": end.line, "end_column": end.column, "text": text});
        placed(edit, Some(start), folders)
    });
    json!({"description": fix.description, "edits": Value::from_iter(edits)})
}

fn stack(stack: &Stack, folders: &Folders) -> Value {
    let frames = stack
        .frames
        .iter()
        .map(|it| placed(json!({"function": it.function}), it.location.as_ref(), folders));
    json!({"label": stack.label, "frames": Value::from_iter(frames)})
}

fn placed(mut object: Value, location: Option<&Location>, folders: &Folders) -> Value {
    object["file"] = location.map(|it| folders.shown(&it.file)).into();
    object["line"] = location.map(|it| it.line).into();
    object["column"] = location.map(|it| it.column).into();
    object
}
