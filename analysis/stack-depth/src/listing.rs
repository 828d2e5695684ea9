//! The figures of every function, in the two forms that the clients of `ctrace` read.

use std::iter;
use std::path::Path;
use std::sync::Arc;

use coretrace_findings::render::json_text;
use coretrace_findings::{DeepPath, Diagnostic, Folders, Location, Severity, printable};
use serde_json::{Value, json};

use crate::link::Id;

/// How many functions of its path a row names. The last one's own row goes on from there, and whole
/// paths would make the list quadratic in the depth of the calls.
const NAMES_SHOWN: usize = 200;

pub struct Row {
    pub(crate) location: Location,
    pub(crate) name: String,
    pub(crate) frame: u64,
    pub(crate) is_dynamic: bool,
    pub(crate) is_frame_a_lower_bound: bool,
    /// The deepest path, with only its first step. The rows share the rest, in `chains`.
    pub(crate) path: DeepPath,
    pub(crate) id: Id,
    /// For each function, its name and the next on its deepest path.
    pub(crate) chains: Arc<[(String, Option<Id>)]>,
    pub(crate) is_recursive: bool,
    pub(crate) is_endless: bool,
}

impl Row {
    /// The start of the path, and whether it goes on.
    fn names_on_path(&self) -> (Vec<&str>, bool) {
        let mut ids = iter::successors(Some(self.id), |&id| self.chains[id].1);
        let names = ids.by_ref().take(NAMES_SHOWN).map(|id| &*self.chains[id].0).collect();
        (names, ids.next().is_some())
    }
}

/// The VS Code extension reads the first three lines of each block, as far as `bytes`.
pub fn text(functions: &[Row], paths: &[DeepPath], folders: &Folders) -> String {
    let place = |at: &Location| format!("{}:{}", folders.shown(&at.file), at.line);
    let mut lines = Vec::new();
    for row in functions {
        let more = if row.is_frame_a_lower_bound { " or more" } else { "" };
        let (mut names, goes_on) = row.names_on_path();
        names.extend(goes_on.then_some("..."));
        lines.extend([
            format!("Function: {}", row.name),
            format!("  local stack: {} bytes{more}", row.frame),
            format!("  max stack (including callees): {}", row.path.figure()),
            format!("  defined at {}", place(&row.location)),
        ]);
        lines.extend((names.len() > 1).then(|| format!("  deepest path: {}", names.join(" -> "))));
        lines.push(String::new());
    }
    for path in paths {
        lines.push(format!("Deepest path from {}: {}", path.steps[0].function, path.figure()));
        lines.extend(path.steps.iter().map(|step| {
            let at = step.location.as_ref().map(|at| format!(" at {}", place(at)));
            format!("{:>10}  {}{}", step.bytes, step.function, at.unwrap_or_default())
        }));
        lines.push(String::new());
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}

pub fn json(functions: &[Row], found: &[&Diagnostic], inputs: &[&Path], limit: u64) -> String {
    // A time would make equal runs differ, and -1 is what clients get when it is not measured.
    let mut meta = json!({
        "tool": "ctrace-stack-analyzer", "mode": "ABI", "stackLimit": limit, "analysisTimeMs": -1,
    });
    match inputs {
        [file] => meta["inputFile"] = file.to_string_lossy().into(),
        _ => meta["inputFiles"] = inputs.iter().map(|file| file.to_string_lossy()).collect(),
    }
    let count = |severity| found.iter().filter(|it| it.severity == severity).count();
    json_text(&json!({
        "version": 1,
        "meta": meta,
        "functions": Value::from_iter(functions.iter().map(|row| function(row, limit))),
        "diagnostics": Value::from_iter(found.iter().zip(1..).map(|(it, n)| diagnostic(it, n))),
        "diagnosticsSummary": {
            "info": count(Severity::Info),
            "warning": count(Severity::Warning),
            "error": count(Severity::Error),
        },
    }))
}

fn function(row: &Row, limit: u64) -> Value {
    let (path, is_bound) = (&row.path, !row.path.gaps.is_empty());
    let (names, goes_on) = row.names_on_path();
    json!({
        "file": row.location.file.to_string_lossy(),
        "line": row.location.line,
        "name": row.name,
        "localStack": (!row.is_frame_a_lower_bound).then_some(row.frame),
        "localStackLowerBound": row.is_frame_a_lower_bound.then_some(row.frame),
        "localStackUnknown": row.is_frame_a_lower_bound,
        "maxStack": (!is_bound).then_some(path.bytes),
        "maxStackLowerBound": is_bound.then_some(path.bytes),
        "maxStackUnknown": is_bound,
        "maxStackUnknownReasons": path.gaps,
        "deepestPath": names,
        "deepestPathGoesOn": goes_on,
        "hasDynamicAlloca": row.is_dynamic,
        "isRecursive": row.is_recursive,
        "hasInfiniteSelfRecursion": row.is_endless,
        "exceedsLimit": path.bytes > limit,
    })
}

fn diagnostic(found: &Diagnostic, number: usize) -> Value {
    let Location { file, line, column } = &found.location;
    json!({
        "id": format!("diag-{number}"),
        "severity": found.severity.to_string().to_uppercase(),
        "ruleId": found.rule_id,
        "confidence": null,
        "cwe": found.cwe.map(|number| format!("CWE-{number}")),
        "location": {
            "file": file.to_string_lossy(),
            "function": found.function.as_deref().unwrap_or_default(),
            "startLine": line, "startColumn": column, "endLine": line, "endColumn": column,
        },
        "details": {"message": found.message, "variableAliasing": []},
    })
}
