//! The report as a log.

use std::collections::BTreeMap;
use std::iter;
use std::path::Path;

use serde_json::Value;

use super::code_scanning::{
    MAX_DESCRIPTION_CHARACTERS, MAX_LOCATIONS_PER_RESULT, MAX_RESULTS_PER_RUN, security_severity,
};
use super::extras::{self, StandIn};
use super::shapes::{self, Message};
use super::write_places::PlaceWriter;
use super::{fixes, flows};
use crate::baseline::{Entry, Item};
use crate::grouping::{Group, Joining, Member};
use crate::{
    Cause, Diagnostic, Failure, Finding, FormerIdentity, Location, Related, Report, Rule, Severity,
    Standing, ToolRun, cwe, fingerprint,
};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// Returns the log as a JSON tree, whose keys are sorted, so that equal reports give equal text.
pub fn log(report: &Report) -> Value {
    let places = PlaceWriter { folders: &report.folders, sources: report.sources() };
    let (mut writer, groups) = (Writer { places }, report.groups(Joining::ConfirmedAndEqual));
    let extras =
        extras::OfLog { version: extras::VERSION, skipped_tools: report.skipped_tools.clone() };
    let log = shapes::Log {
        schema: SCHEMA.into(),
        version: "2.1.0".into(),
        runs: Some(report.runs.iter().flat_map(|run| writer.runs(run, &groups)).collect()),
        properties: shapes::LogProperties { coretrace: Some(extras) },
    };
    serde_json::to_value(log).expect("every key is a string")
}

struct Writer<'a> {
    places: PlaceWriter<'a>,
}

impl Writer<'_> {
    /// Results that one run cannot hold go into further ones, each in a category of its own.
    fn runs(&mut self, run: &ToolRun, groups: &[Group]) -> Vec<shapes::Run> {
        let led = groups.iter().filter(|group| std::ptr::eq(group.members[0].run, run));
        let led = Vec::from_iter(led);
        let mut batches = led.chunks(MAX_RESULTS_PER_RUN);
        let mut runs = vec![self.run(run, batches.next().unwrap_or_default())];
        for (number, batch) in (2..).zip(batches) {
            let mut next = self.run(run, batch);
            next.automation_details.id = format!("{}-{number}/", run.tool);
            runs.push(next);
        }
        runs
    }

    fn run(&mut self, run: &ToolRun, groups: &[&Group]) -> shapes::Run {
        let rules = rules(run);
        let driver = shapes::Component {
            name: run.tool.clone(),
            version: run.version.clone(),
            rules: rules.iter().map(descriptor).collect(),
            ..Default::default()
        };
        let results = Vec::from_iter(groups.iter().map(|group| {
            let mut result = self.result(group, &rules);
            self.places.add_flows(&group.stacks(), &mut result.code_flows);
            result
        }));
        let extras = extras::OfRun {
            kind: run.kind,
            has_unlisted_rules: run.has_unlisted_rules,
            has_failures: !run.failures.is_empty(),
            uninterpreted_output: run.is_uninterpreted.then(|| run.output.clone()),
        };
        shapes::Run {
            tool: shapes::Tool { driver, ..Default::default() },
            invocations: vec![self.invocation(run)],
            original_uri_base_ids: self.places.bases(),
            artifacts: self.analysis_targets(run),
            column_kind: "utf16CodeUnits".into(),
            // An empty list would say that nothing was found.
            results: (!run.is_uninterpreted || !run.findings.is_empty()).then_some(results),
            properties: shapes::RunProperties { coretrace: Some(extras) },
            ..Default::default()
        }
    }

    fn invocation(&self, run: &ToolRun) -> shapes::Invocation {
        let failures = run.failures.iter().map(|failure| self.notification(failure));
        let notifications = failures.chain(run.is_uninterpreted.then(|| uninterpreted(run)));
        shapes::Invocation {
            // Code scanning rejects the whole file for an unsuccessful execution. A checker that
            // caught a crash has done its work, and the notifications still say that the run is
            // incomplete.
            execution_successful: Some(run.is_complete() || run.has_only_crashed),
            tool_execution_notifications: notifications.collect(),
            ..Default::default()
        }
    }

    fn analysis_targets(&self, run: &ToolRun) -> Vec<shapes::Artifact> {
        let mut files = Vec::from_iter(run.covered_files.iter().map(|it| self.places.artifact(it)));
        files.sort_by(|a, b| a.uri.cmp(&b.uri));
        files.dedup();
        let target = |location| shapes::Artifact { location, roles: vec!["analysisTarget".into()] };
        files.into_iter().map(target).collect()
    }

    fn result(&mut self, group: &Group, rules: &[Rule]) -> shapes::Outcome {
        let (Member { run, finding, .. }, found) = (group.members[0], group.lead());
        let (place, stand_in) = self.required_place(found, run);
        let mut related = self.related_locations(group);
        let more_related = related.split_off(related.len().min(MAX_LOCATIONS_PER_RESULT - 1));
        let entry = Entry::new(finding, run, self.places.folders, &mut self.places.sources);
        let fingerprints = BTreeMap::from([
            ("coretrace/v1".into(), fingerprint::of(found, self.places.folders)),
            ("coretraceBaseline/v1".into(), entry.key()),
        ]);
        let origin = |member: &Member| {
            let Diagnostic { tool, rule_id, .. } = member.diagnostic();
            shapes::Origin { tool: tool.clone(), rule_id: rule_id.clone() }
        };
        let end = Related { location: place.clone(), message: found.message.clone() };
        let path = flows::write(group.path(), end, &mut self.places);
        let properties = shapes::OutcomeProperties {
            cwe: found.cwe.map(cwe::name).into(),
            confirmed: group.is_confirmed,
            also_reported_by: group.others().iter().map(origin).collect(),
            coretrace: shapes::OutcomeExtras {
                context: Some(entry.context),
                stand_in,
                has_path: path.is_some(),
                causes: self.causes(finding, &found.causes),
                new_causes: self.causes(finding, &finding.new_causes),
                former_identities: self.former_identities(finding),
                more_related_locations: more_related,
                parts: self.parts(group),
            },
        };
        let baseline_state = match group.standing() {
            Some(Standing::New) => "new",
            Some(Standing::Known) => "unchanged",
            None => "",
        };
        shapes::Outcome {
            rule_id: non_empty(&found.rule_id).map(String::from),
            rule_index: rules.iter().position(|it| it.id == found.rule_id).map(|at| at as isize),
            level: Some(level(group.severity()).into()),
            message: Message::plain(&found.message),
            locations: vec![self.places.location(Some(&place), found.function.as_deref())],
            related_locations: related,
            stacks: group.stacks().into_iter().map(|stack| self.places.stack(stack)).collect(),
            code_flows: Vec::from_iter(path),
            fixes: Vec::from_iter(group.fix().and_then(|it| fixes::write(it, &mut self.places))),
            partial_fingerprints: fingerprints,
            baseline_state: baseline_state.into(),
            properties,
            ..Default::default()
        }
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
                let top = top_of(file.unwrap_or(&self.places.folders.base));
                (related.filter(|it| it.line > 0).cloned().unwrap_or(top), Some(StandIn::File))
            }
        }
    }

    fn related_locations(&mut self, group: &Group) -> Vec<shapes::Location> {
        let new_causes = group.members.iter().flat_map(|member| member.finding.new_cause_notes());
        let notes = group.lead().related.iter().cloned().chain(new_causes);
        Vec::from_iter(notes.enumerate().map(|(id, note)| shapes::Location {
            id: Some(id),
            message: Some(Message::plain(note.message)),
            ..self.places.location(Some(&note.location), None)
        }))
    }

    fn causes(&mut self, finding: &Finding, causes: &[Cause]) -> Vec<shapes::BaselinePlace> {
        let place =
            |it: &Cause| self.places.baseline_place(finding, &it.location, Some(&it.function));
        causes.iter().map(place).collect()
    }

    fn former_identities(&mut self, finding: &Finding) -> Vec<shapes::BaselinePlace> {
        let place = |it: &FormerIdentity| shapes::BaselinePlace {
            message: it.message.clone(),
            ..self.places.baseline_place(finding, &it.location, it.function.as_deref())
        };
        finding.former_identities.iter().map(place).collect()
    }

    /// Writes each member of a group of several by itself, so that a reader can separate them again.
    fn parts(&mut self, group: &Group) -> Vec<shapes::Part> {
        if group.others().is_empty() {
            return Vec::new();
        }
        let part = |&member: &Member| shapes::Part {
            tool: member.run.tool.clone(),
            result: self.result(&Group::of(member), &[]),
        };
        group.members.iter().map(part).collect()
    }

    fn notification(&self, failure: &Failure) -> shapes::Notification {
        let heading =
            failure.heading(|file| self.places.folders.in_project(file).display().to_string());
        let lines: Vec<_> =
            iter::once(&heading).chain(&failure.details).map(String::as_str).collect();
        let place = |file: &Path| {
            let mut location = shapes::Location::default();
            location.physical_location.artifact_location = self.places.artifact(file);
            location
        };
        let Failure { file, reason, details } = failure.clone();
        let extras = extras::OfFailure { reason, details };
        shapes::Notification {
            level: Some("error".into()),
            message: Message::plain(lines.join("\n")),
            locations: Some(Vec::from_iter(file.as_deref().map(place))),
            properties: shapes::NotificationProperties { coretrace: Some(extras) },
            ..Default::default()
        }
    }
}

/// Returns the rules that the tool lists, and those that only its findings name.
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

/// Describes a rule. Code scanning requires all three texts, and reads the tags and the score.
fn descriptor(rule: &Rule) -> shapes::Descriptor {
    let mut properties = shapes::RuleProperties::default();
    if let Some(score) = security_severity(rule) {
        properties.security_severity = Some(score.into());
        properties.tags.push("security".into());
    }
    if let Some(number) = rule.cwe {
        properties.cwe = cwe::name(number).into();
        properties.tags.push(format!("external/cwe/cwe-{number}"));
    }
    let summary = non_empty(&rule.summary).unwrap_or(&rule.id);
    let description = String::from_iter(summary.chars().take(MAX_DESCRIPTION_CHARACTERS));
    let help = non_empty(&rule.explanation).unwrap_or(summary);
    shapes::Descriptor {
        id: rule.id.clone(),
        short_description: Message::plain(&description),
        full_description: Message::plain(description),
        help: Message { markdown: Some(help.into()), ..Message::plain(help) },
        default_configuration: shapes::Configuration { level: Some(level(rule.severity).into()) },
        properties,
        ..Default::default()
    }
}

fn uninterpreted(run: &ToolRun) -> shapes::Notification {
    let text = format!("The output of {} was not interpreted, so it gave no results.", run.tool);
    shapes::Notification {
        level: Some("warning".into()),
        message: Message::plain(text),
        ..Default::default()
    }
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Info => "note",
        Severity::Warning => "warning",
        Severity::Error => "error",
    }
}

fn non_empty(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}
