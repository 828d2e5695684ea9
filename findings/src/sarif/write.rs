//! The report as a log.

use std::iter;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::{BASE_ID, extras};
use crate::baseline::Entry;
use crate::grouping::{Group, Joining, Member};
use crate::source::Sources;
use crate::{
    Diagnostic, Failure, Folders, Location, Report, Rule, Severity, Stack, Standing, ToolRun, cwe,
    fingerprint,
};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn log(report: &Report) -> Value {
    let mut writer = Writer { folders: &report.folders, sources: Sources::of(report) };
    let groups = report.groups(Joining::ConfirmedAndEqual);
    let runs = Value::from_iter(report.runs.iter().map(|run| writer.run(run, &groups)));
    let extras =
        extras::OfLog { version: extras::VERSION, skipped_tools: report.skipped_tools.clone() };
    json!({"$schema": SCHEMA, "version": "2.1.0", "runs": runs, "properties": {"coretrace": extras}})
}

struct Writer<'a> {
    folders: &'a Folders,
    sources: Sources,
}

impl Writer<'_> {
    fn run(&mut self, run: &ToolRun, groups: &[Group]) -> Value {
        let rules = rules(run);
        let driver = without_nulls(json!({
            "name": run.tool,
            "version": run.version,
            "rules": Value::from_iter(rules.iter().map(rule)),
        }));
        let led = groups.iter().filter(|group| std::ptr::eq(group.members[0].run, run));
        let results = Value::from_iter(led.map(|group| self.result(group, &rules)));
        let failures = run.failures.iter().map(|failure| self.notification(failure));
        let notifications = failures.chain(run.is_uninterpreted.then(|| uninterpreted(run)));
        let mut targets = Vec::from_iter(run.covered_files.iter().map(|file| self.artifact(file)));
        targets.sort_by_cached_key(Value::to_string);
        targets.dedup();
        let target = |location| json!({"location": location, "roles": ["analysisTarget"]});
        let extras = extras::OfRun {
            kind: run.kind,
            has_unlisted_rules: run.has_unlisted_rules,
            uninterpreted_output: run.is_uninterpreted.then(|| run.output.clone()),
        };
        without_nulls(json!({
            "tool": {"driver": driver},
            "invocations": [{
                "executionSuccessful": run.is_complete(),
                "toolExecutionNotifications": Value::from_iter(notifications),
            }],
            // A base's URI must end with a slash.
            "originalUriBaseIds": {BASE_ID: {"uri": uri(&self.folders.base.join(""))}},
            "artifacts": Value::from_iter(targets.into_iter().map(target)),
            "columnKind": "utf16CodeUnits",
            // An empty list would say that nothing was found.
            "results": (!run.is_uninterpreted || !run.findings.is_empty()).then_some(results),
            "properties": {"coretrace": extras},
        }))
    }

    fn result(&mut self, group: &Group, rules: &[Rule]) -> Value {
        let (Member { run, finding, .. }, found) = (group.members[0], group.lead());
        let location = self.location(found.place(), found.function.as_deref());
        let related = Value::from_iter(found.related.iter().enumerate().map(|(id, note)| {
            json!({
                "id": id,
                "physicalLocation": self.physical_location(&note.location),
                "message": {"text": note.message},
            })
        }));
        let stacks = Vec::from_iter(group.stacks().into_iter().map(|stack| self.stack(stack)));
        let entry = Entry::new(finding, run, self.folders, &mut self.sources);
        let mut properties = json!({
            "cwe": found.cwe.map(cwe::name),
            "confirmed": group.is_confirmed.then_some(true),
            "coretrace": {"context": entry.context},
        });
        if !group.others().is_empty() {
            let others = group.others().iter().map(Member::diagnostic);
            properties["alsoReportedBy"] =
                others.map(|it| json!({"tool": it.tool, "ruleId": it.rule_id})).collect();
            let part = |&it: &Member| json!({"tool": it.run.tool, "result": self.result(&Group::of(it), &[])});
            properties["coretrace"]["parts"] = group.members.iter().map(part).collect();
        }
        without_nulls(json!({
            "ruleId": non_empty(&found.rule_id),
            "ruleIndex": rules.iter().position(|rule| rule.id == found.rule_id),
            "level": level(group.severity()),
            "message": {"text": found.message},
            "locations": (location != json!({})).then_some([location]),
            "relatedLocations": related,
            "stacks": (!stacks.is_empty()).then_some(stacks),
            "partialFingerprints": {
                "coretrace/v1": fingerprint::of(found, self.folders),
                "coretraceBaseline/v1": entry.key(),
            },
            "baselineState": group.standing().map(|standing| match standing {
                Standing::New => "new",
                Standing::Known => "unchanged",
            }),
            "properties": without_nulls(properties),
        }))
    }

    fn stack(&mut self, stack: &Stack) -> Value {
        let frames = stack.frames.iter().map(
            |it| json!({"location": self.location(it.location.as_ref(), non_empty(&it.function))}),
        );
        json!({"message": {"text": stack.label}, "frames": Value::from_iter(frames)})
    }

    fn notification(&self, failure: &Failure) -> Value {
        let heading = failure.heading(|file| self.folders.in_project(file).display().to_string());
        let lines: Vec<_> =
            iter::once(&heading).chain(&failure.details).map(String::as_str).collect();
        let place =
            |file: &_| json!({"physicalLocation": {"artifactLocation": self.artifact(file)}});
        let Failure { file, reason, details } = failure.clone();
        json!({
            "level": "error",
            "message": {"text": lines.join("\n")},
            "locations": Value::from_iter(file.as_deref().map(place)),
            "properties": {"coretrace": extras::OfFailure { reason, details }},
        })
    }

    fn location(&mut self, place: Option<&Location>, function: Option<&str>) -> Value {
        without_nulls(json!({
            "physicalLocation": place.map(|place| self.physical_location(place)),
            "logicalLocations": function.map(|it| json!([{"fullyQualifiedName": it, "kind": "function"}])),
        }))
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

/// Those that the tool lists, and those that only its findings name.
fn rules(run: &ToolRun) -> Vec<Rule> {
    let mut rules = run.rules.clone();
    for finding in &run.findings {
        let Diagnostic { rule_id, severity, cwe, .. } = &finding.diagnostic;
        if !rule_id.is_empty() && rules.iter().all(|rule| rule.id != *rule_id) {
            let (id, summary, explanation) = (rule_id.clone(), String::new(), String::new());
            rules.push(Rule { id, severity: *severity, cwe: *cwe, summary, explanation });
        }
    }
    rules.sort_by(|a, b| a.id.cmp(&b.id));
    rules
}

fn rule(rule: &Rule) -> Value {
    // The tag is the spelling that GitHub's code scanning reads.
    let cwe = |cwe| json!({"cwe": cwe::name(cwe), "tags": [format!("external/cwe/cwe-{cwe}")]});
    let summary = non_empty(&rule.summary).map(|text| json!({"text": text}));
    let help = non_empty(&rule.explanation).filter(|&text| text != rule.summary);
    without_nulls(json!({
        "id": rule.id,
        "shortDescription": summary,
        "fullDescription": summary,
        "help": help.map(|text| json!({"text": text, "markdown": text})),
        "defaultConfiguration": {"level": level(rule.severity)},
        "properties": rule.cwe.map(cwe),
    }))
}

fn uninterpreted(run: &ToolRun) -> Value {
    let text = format!("The output of {} was not interpreted, so it gave no results.", run.tool);
    json!({"level": "warning", "message": {"text": text}})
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

fn non_empty(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// SARIF leaves out what is unknown.
fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().expect("an object").retain(|_, value| !value.is_null());
    object
}
