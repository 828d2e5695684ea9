//! The report as a log.

use std::iter;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::code_scanning::{
    MAX_DESCRIPTION_CHARACTERS, MAX_FLOW_STEPS_PER_RESULT, MAX_LOCATIONS_PER_RESULT,
    MAX_RESULTS_PER_RUN, security_severity,
};
use super::extras::StandIn;
use super::{BASE_ID, extras};
use crate::baseline::{Entry, Item};
use crate::grouping::{Group, Joining, Member};
use crate::source::Sources;
use crate::{
    Diagnostic, Failure, Finding, Folders, Frame, Location, Report, Rule, Severity, Stack,
    Standing, ToolRun, cwe, fingerprint,
};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn log(report: &Report) -> Value {
    let mut writer = Writer { folders: &report.folders, sources: report.sources() };
    let groups = report.groups(Joining::ConfirmedAndEqual);
    let runs = Value::from_iter(report.runs.iter().flat_map(|run| writer.runs(run, &groups)));
    let extras =
        extras::OfLog { version: extras::VERSION, skipped_tools: report.skipped_tools.clone() };
    json!({"$schema": SCHEMA, "version": "2.1.0", "runs": runs, "properties": {"coretrace": extras}})
}

struct Writer<'a> {
    folders: &'a Folders,
    sources: Sources,
}

impl Writer<'_> {
    /// Results that one run cannot hold go into further ones, each in a category of its own.
    fn runs(&mut self, run: &ToolRun, groups: &[Group]) -> Vec<Value> {
        let led = groups.iter().filter(|group| std::ptr::eq(group.members[0].run, run));
        let led = Vec::from_iter(led);
        let mut batches = led.chunks(MAX_RESULTS_PER_RUN);
        let mut runs = vec![self.run(run, batches.next().unwrap_or_default())];
        for (number, batch) in (2..).zip(batches) {
            let mut next = self.run(run, batch);
            next["automationDetails"] = json!({"id": format!("{}-{number}/", run.tool)});
            runs.push(next);
        }
        runs
    }

    fn run(&mut self, run: &ToolRun, groups: &[&Group]) -> Value {
        let rules = rules(run);
        let driver = without_nulls(json!({
            "name": run.tool,
            "version": run.version,
            "rules": Value::from_iter(rules.iter().map(rule)),
        }));
        let results = Value::from_iter(groups.iter().map(|group| {
            let mut result = self.result(group, &rules);
            if let Some(flows) = any(self.code_flows(&group.stacks())) {
                result["codeFlows"] = flows.into();
            }
            result
        }));
        let failures = run.failures.iter().map(|failure| self.notification(failure));
        let notifications = failures.chain(run.is_uninterpreted.then(|| uninterpreted(run)));
        let mut targets = Vec::from_iter(run.covered_files.iter().map(|file| self.artifact(file)));
        targets.sort_by_cached_key(Value::to_string);
        targets.dedup();
        let target = |location| json!({"location": location, "roles": ["analysisTarget"]});
        let extras = extras::OfRun {
            kind: run.kind,
            has_unlisted_rules: run.has_unlisted_rules,
            has_failures: !run.failures.is_empty(),
            uninterpreted_output: run.is_uninterpreted.then(|| run.output.clone()),
        };
        // Code scanning rejects the whole file for an unsuccessful execution. A checker that caught
        // a crash has done its work, and the notifications still say that the run is incomplete.
        let is_successful = run.is_complete() || run.has_only_crashed;
        without_nulls(json!({
            "tool": {"driver": driver},
            "invocations": [{
                "executionSuccessful": is_successful,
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
        let (place, stand_in) = self.required_place(found, run);
        let location = self.location(Some(&place), found.function.as_deref());
        let new_causes = group.members.iter().flat_map(|member| member.finding.new_cause_notes());
        let notes = found.related.iter().cloned().chain(new_causes);
        let mut related = Vec::from_iter(notes.enumerate().map(|(id, note)| {
            json!({
                "id": id,
                "physicalLocation": self.physical_location(&note.location),
                "message": {"text": note.message},
            })
        }));
        let more_related = related.split_off(related.len().min(MAX_LOCATIONS_PER_RESULT - 1));
        let stacks = Vec::from_iter(group.stacks().into_iter().map(|stack| self.stack(stack)));
        let entry = Entry::new(finding, run, self.folders, &mut self.sources);
        let [causes, new_causes] = [&found.causes, &finding.new_causes].map(|causes| {
            let places = (causes.iter())
                .map(|it| self.baseline_place(finding, &it.location, Some(&it.function), None));
            Vec::from_iter(places)
        });
        let former_identities = finding.former_identities.iter().map(|it| {
            self.baseline_place(finding, &it.location, it.function.as_deref(), Some(&it.message))
        });
        let mut properties = json!({
            "cwe": found.cwe.map(cwe::name),
            "confirmed": group.is_confirmed.then_some(true),
            "coretrace": without_nulls(json!({
                "context": entry.context,
                "standIn": stand_in,
                "causes": any(causes),
                "newCauses": any(new_causes),
                "formerIdentities": any(former_identities.collect()),
                "moreRelatedLocations": any(more_related),
            })),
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
            "locations": [location],
            "relatedLocations": related,
            "stacks": any(stacks),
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

    /// Code scanning shows only a result that has a file and a line. Without a file, a related place
    /// stands in, or else the top of some file that the tool covered, or of the project.
    fn required_place(&self, found: &Diagnostic, run: &ToolRun) -> (Location, Option<StandIn>) {
        let top_of = |file: &Path| Location { file: file.to_owned(), line: 1, column: 0 };
        match found.place() {
            Some(place) if place.line > 0 => (place.clone(), None),
            Some(place) => (top_of(&place.file), Some(StandIn::Line)),
            None => {
                let related = found.related.first().map(|note| &note.location);
                let file = related.map(|it| &it.file).or(run.covered_files.first());
                let top = top_of(file.unwrap_or(&self.folders.base));
                (related.filter(|it| it.line > 0).cloned().unwrap_or(top), Some(StandIn::File))
            }
        }
    }

    /// A location with all that a baseline needs of it, for a merge that has no sources.
    fn baseline_place(
        &mut self,
        finding: &Finding,
        place: &Location,
        function: Option<&str>,
        message: Option<&str>,
    ) -> Value {
        without_nulls(json!({
            "location": self.location(place.is_known().then_some(place), function),
            "message": message,
            "context": finding.context_at(place, &mut self.sources),
        }))
    }

    /// The stacks again, since code scanning shows only flows. A flow runs from the outermost call
    /// inwards, and each of its steps needs a line.
    fn code_flows(&mut self, stacks: &[&Stack]) -> Vec<Value> {
        let (mut flows, mut room) = (Vec::new(), MAX_FLOW_STEPS_PER_RESULT);
        for stack in stacks {
            let has_line = |frame: &&Frame| frame.location.as_ref().is_some_and(|it| it.line > 0);
            let frames = Vec::from_iter(stack.frames.iter().filter(has_line).take(room));
            room -= frames.len();
            let steps = frames.iter().rev().enumerate().map(|(depth, frame)| {
                let mut location = self.location(frame.location.as_ref(), None);
                let text = if depth + 1 == frames.len() {
                    format!("{}: {}", stack.label, frame.function)
                } else {
                    format!("call in {}", frame.function)
                };
                location["message"] = json!({"text": text});
                json!({"location": location, "nestingLevel": depth})
            });
            flows.extend(any(steps.collect()).map(|steps| {
                json!({"message": {"text": stack.label}, "threadFlows": [{"locations": steps}]})
            }));
        }
        flows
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
        let path = if path.as_os_str().is_empty() { ".".into() } else { path };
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

/// Code scanning requires all three texts, and reads the tags and the score.
fn rule(rule: &Rule) -> Value {
    let score = security_severity(rule);
    let properties = rule.cwe.map(|cwe| {
        let tags = score.map(|_| "security".to_owned()).into_iter();
        let tags = Vec::from_iter(tags.chain([format!("external/cwe/cwe-{cwe}")]));
        without_nulls(json!({"cwe": cwe::name(cwe), "tags": tags, "security-severity": score}))
    });
    let summary = non_empty(&rule.summary).unwrap_or(&rule.id);
    let description = String::from_iter(summary.chars().take(MAX_DESCRIPTION_CHARACTERS));
    let help = non_empty(&rule.explanation).unwrap_or(summary);
    without_nulls(json!({
        "id": rule.id,
        "shortDescription": {"text": description},
        "fullDescription": {"text": description},
        "help": {"text": help, "markdown": help},
        "defaultConfiguration": {"level": level(rule.severity)},
        "properties": properties,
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

fn any(items: Vec<Value>) -> Option<Vec<Value>> {
    (!items.is_empty()).then_some(items)
}

/// SARIF leaves out what is unknown.
fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().expect("an object").retain(|_, value| !value.is_null());
    object
}
