//! The report as SARIF 2.1.0.

use std::iter;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::cwe_name;
use crate::baseline::Entry;
use crate::source::Sources;
use crate::{
    Failure, Finding, Folders, Location, Report, Rule, Severity, Standing, ToolRun, fingerprint,
};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const BASE_ID: &str = "%SRCROOT%";
const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn log(report: &Report) -> Value {
    let mut writer = Writer { folders: &report.folders, sources: Sources::default() };
    let runs = Value::from_iter(report.runs.iter().map(|run| writer.run(run)));
    json!({"$schema": SCHEMA, "version": "2.1.0", "runs": runs})
}

struct Writer<'a> {
    folders: &'a Folders,
    sources: Sources,
}

impl Writer<'_> {
    fn run(&mut self, run: &ToolRun) -> Value {
        let driver = without_nulls(json!({
            "name": run.tool,
            "version": run.version,
            "rules": Value::from_iter(run.rules.iter().map(rule)),
        }));
        let notifications = Value::from_iter(run.failures.iter().map(|it| self.notification(it)));
        json!({
            "tool": {"driver": driver},
            "invocations": [{
                "executionSuccessful": run.failures.is_empty(),
                "toolExecutionNotifications": notifications,
            }],
            // A base's URI must end with a slash.
            "originalUriBaseIds": {BASE_ID: {"uri": uri(&self.folders.base.join(""))}},
            "columnKind": "utf16CodeUnits",
            "results": Value::from_iter(run.findings.iter().map(|it| self.result(it, run))),
        })
    }

    fn result(&mut self, finding: &Finding, run: &ToolRun) -> Value {
        let found = &finding.diagnostic;
        let function = found.function.as_ref();
        let location = without_nulls(json!({
            "physicalLocation": self.physical_location(&found.location),
            "logicalLocations": function.map(|it| json!([{"fullyQualifiedName": it, "kind": "function"}])),
        }));
        let related = Value::from_iter(found.related.iter().enumerate().map(|(id, note)| {
            json!({
                "id": id,
                "physicalLocation": self.physical_location(&note.location),
                "message": {"text": note.message},
            })
        }));
        let baseline_key = Entry::new(found, run, self.folders, &mut self.sources).key();
        without_nulls(json!({
            "ruleId": found.rule_id,
            "ruleIndex": run.rules.iter().position(|rule| rule.id == found.rule_id),
            "level": level(found.severity),
            "message": {"text": found.message},
            "locations": [location],
            "relatedLocations": related,
            "partialFingerprints": {
                "coretrace/v1": fingerprint::of(found, self.folders),
                "coretraceBaseline/v1": baseline_key,
            },
            "baselineState": finding.standing.map(|standing| match standing {
                Standing::New => "new",
                Standing::Known => "unchanged",
            }),
            "properties": found.cwe.map(|cwe| json!({"cwe": cwe_name(cwe)})),
        }))
    }

    fn notification(&self, failure: &Failure) -> Value {
        let heading = failure.heading(|file| self.folders.in_project(file).display().to_string());
        let lines: Vec<_> =
            iter::once(&heading).chain(&failure.details).map(String::as_str).collect();
        json!({
            "level": "error",
            "message": {"text": lines.join("\n")},
            "locations": Value::from_iter(failure.file.iter().map(|file| json!({"physicalLocation": {"artifactLocation": self.artifact(file)}}))),
        })
    }

    fn physical_location(&mut self, location: &Location) -> Value {
        let column = (location.column > 0).then(|| self.column(location));
        let region = without_nulls(json!({"startLine": location.line, "startColumn": column}));
        without_nulls(json!({
            "artifactLocation": self.artifact(&location.file),
            "region": (location.line > 0).then_some(region),
        }))
    }

    /// In UTF-16 code units. Without the line's text, bytes are the best guess.
    fn column(&mut self, location: &Location) -> usize {
        let line = self.sources.get(&location.file).split_at(location);
        line.map_or(location.column as usize, |(before, _)| before.encode_utf16().count() + 1)
    }

    fn artifact(&self, file: &Path) -> Value {
        let path = self.folders.in_project(file);
        without_nulls(
            json!({"uri": uri(&path), "uriBaseId": path.is_relative().then_some(BASE_ID)}),
        )
    }
}

fn rule(rule: &Rule) -> Value {
    // The tag is the spelling that GitHub's code scanning reads.
    let cwe = |cwe| json!({"cwe": cwe_name(cwe), "tags": [format!("external/cwe/cwe-{cwe}")]});
    without_nulls(json!({
        "id": rule.id,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.summary},
        "help": {"text": rule.explanation, "markdown": rule.explanation},
        "defaultConfiguration": {"level": level(rule.severity)},
        "properties": rule.cwe.map(cwe),
    }))
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Info => "note",
        Severity::Warning => "warning",
        Severity::Error => "error",
    }
}

fn uri(path: &Path) -> String {
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!("{scheme}{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED_IN_PATHS))
}

/// SARIF leaves out what is unknown.
fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().expect("an object").retain(|_, value| !value.is_null());
    object
}
