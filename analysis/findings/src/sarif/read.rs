//! Any tool's log, in the terms of the model.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::extras::StandIn;
use super::read_places::PlaceReader;
use super::references::{self, Resolved};
use super::{extras, fixes, flows, shapes, soundness};
use crate::source::Sources;
use crate::{
    Cause, Diagnostic, Failure, Finding, FormerIdentity, Frame, Location, Rule, Severity, Stack,
    Standing, ToolRun, cwe, decode_text,
};

pub struct Log {
    pub runs: Vec<ToolRun>,
    pub skipped_tools: Vec<String>,
}

pub fn read(log: &[u8], folder: &Path) -> Result<Vec<ToolRun>> {
    Ok(read_log(log, folder)?.runs)
}

/// Reads a log that `tool` printed, whatever it calls itself there.
pub fn read_as(log: &[u8], tool: &str, folder: &Path) -> Result<Vec<ToolRun>> {
    Ok(read_named(log, Some(tool), folder)?.runs)
}

/// Relative paths start at `folder`. Results that are suppressed, or are no problem, are left out.
pub fn read_log(log: &[u8], folder: &Path) -> Result<Log> {
    read_named(log, None, folder)
}

fn read_named(log: &[u8], name: Option<&str>, folder: &Path) -> Result<Log> {
    let shapes::Log { runs, properties, .. } = parse(&decode_text(log))?;
    let given = runs.context("it has no runs")?;
    let mut sources = Sources::default();
    let (mut runs, mut findings) = (Vec::new(), Vec::new());
    for (index, run) in given.iter().enumerate() {
        soundness::check(run)?;
        let name = name.unwrap_or(&run.tool.driver.name);
        let mut reader =
            Reader { run, name, places: PlaceReader { run, folder, sources: &mut sources } };
        runs.push(reader.tool_run()?);
        let first_run_of = |tool: &str| given.iter().position(|run| run.tool.driver.name == tool);
        // We continue a long list of results in further runs.
        let first = run.properties.coretrace.as_ref().and(first_run_of(&run.tool.driver.name));
        for result in run.results.iter().flatten().filter(|result| is_reported(result)) {
            let parts = &result.properties.coretrace.parts;
            if parts.is_empty() {
                findings.push((first.unwrap_or(index), reader.finding(result, name)?));
            }
            for shapes::Part { tool, result } in parts {
                let owner = first_run_of(tool)
                    .with_context(|| format!("it has results but no run of {tool}"))?;
                findings.push((owner, reader.finding(result, tool)?));
            }
        }
    }
    for (owner, finding) in findings {
        runs[owner].findings.push(finding);
    }
    Ok(Log { runs, skipped_tools: properties.coretrace.map_or(Vec::new(), |it| it.skipped_tools) })
}

/// The versions come first, as another one may have another shape.
fn parse(text: &str) -> Result<shapes::Log> {
    let log: Value = serde_json::from_str(text).map_err(|it| anyhow!("it is not JSON ({it})"))?;
    match &log["version"] {
        _ if log.get("runs").is_none() => bail!("it has no runs"),
        Value::String(other) if other != "2.1.0" => bail!("its version is {other}, not 2.1.0"),
        _ => {}
    }
    let ours = log["properties"]["coretrace"]["version"].as_u64().unwrap_or(extras::VERSION);
    ensure!(ours <= extras::VERSION, "a newer CoreTrace wrote it, so upgrade this one");
    Ok(serde_json::from_str(text)?)
}

fn is_reported(result: &shapes::Outcome) -> bool {
    let holds = |it: &shapes::Suppression| it.status.as_ref().is_none_or(|it| it == "accepted");
    // One suppression that was rejected, or is still under review, keeps the result in sight.
    let is_suppressed = |all: &Vec<_>| !all.is_empty() && all.iter().all(holds);
    !result.suppressions.as_ref().is_some_and(is_suppressed)
        && !matches!(result.kind.as_deref(), Some("pass" | "notApplicable"))
        && result.baseline_state != "absent"
}

struct Reader<'a> {
    run: &'a shapes::Run,
    name: &'a str,
    places: PlaceReader<'a>,
}

impl<'a> Reader<'a> {
    /// Reads all of the run but its findings.
    fn tool_run(&self) -> Result<ToolRun> {
        let (driver, extras) = (&self.run.tool.driver, self.run.properties.coretrace.as_ref());
        let output = extras.and_then(|it| it.uninterpreted_output.clone());
        let is_target = |it: &&shapes::Artifact| it.roles.iter().any(|it| it == "analysisTarget");
        let targets = self.run.artifacts.iter().filter(is_target);
        Ok(ToolRun {
            tool: self.name.to_owned(),
            version: driver.version.clone(),
            kind: extras.map(|it| it.kind).unwrap_or_default(),
            rules: self.run.tool.components().flat_map(|it| &it.rules).map(rule).collect(),
            has_unlisted_rules: extras.is_none_or(|it| it.has_unlisted_rules),
            failures: self.failures()?,
            has_only_crashed: extras.is_some_and(|it| it.has_failures)
                && self.run.invocations.iter().all(|it| it.execution_successful == Some(true)),
            covered_files: targets.filter_map(|it| self.places.file(&it.location)).collect(),
            is_uninterpreted: output.is_some(),
            output: output.unwrap_or_default(),
            ..ToolRun::default()
        })
    }

    /// Finds the three signs of failure in SARIF's appendix I, and results that are kept in other
    /// files.
    fn failures(&self) -> Result<Vec<Failure>> {
        let mut failures = Vec::new();
        for invocation in &self.run.invocations {
            for note in invocation.notifications() {
                let resolved = references::of_notification(&self.run.tool, invocation, note)?;
                failures.extend((resolved.level == "error").then(|| self.failure(note, &resolved)));
            }
        }
        let ours = self.run.properties.coretrace.as_ref();
        let has_failed = ours.is_some_and(|it| it.has_failures)
            || self.run.invocations.iter().any(|it| it.execution_successful == Some(false));
        let external = &self.run.external_property_file_references;
        let lists = [&external.results, &external.invocations, &external.extensions];
        let cause = if ours.is_some_and(|it| it.uninterpreted_output.is_some()) {
            None
        } else if has_failed {
            Some("did not finish: its SARIF says that it failed")
        } else if !external.driver.is_null() || lists.iter().any(|files| !files.is_empty()) {
            Some(
                "keeps results, rules or invocations in external property files, which are not read",
            )
        } else if self.run.results.is_none() {
            // In SARIF, no list of results is not an empty one: it means that the tool did not run.
            Some(
                "did not finish: its SARIF has no 'results', which a clean run gives as an empty list",
            )
        } else {
            None
        };
        if let Some(cause) = cause.filter(|_| failures.is_empty()) {
            let reason = format!("{} {cause}", self.name);
            failures.push(Failure { file: None, reason, details: Vec::new() });
        }
        Ok(failures)
    }

    fn failure(&self, note: &shapes::Notification, resolved: &Resolved) -> Failure {
        let place = note
            .locations
            .iter()
            .flatten()
            .next()
            .map(|it| &it.physical_location.artifact_location);
        let file = place.and_then(|place| self.places.file(place));
        if let Some(extras::OfFailure { reason, details }) = &note.properties.coretrace {
            return Failure { file, reason: reason.clone(), details: details.clone() };
        }
        let tool = self.name;
        let reason = match file {
            Some(_) => format!("was not analyzed by {tool}"),
            None => format!("{tool} failed"),
        };
        Failure { file, reason, details: vec![message(&note.message, resolved)] }
    }

    fn finding(&mut self, result: &shapes::Outcome, tool: &str) -> Result<Finding> {
        let resolved = references::of_result(self.run, result)?;
        let (rule, ours) = (resolved.descriptor, &result.properties.coretrace);
        let id = result.rule_id.as_ref().or(result.rule.id.as_ref());
        let message = message(&result.message, &resolved);
        // A result of ours has its CWE, if there is one.
        let implied_cwe = || cwe::first_in(&message).or(rule.and_then(cwe_of_rule));
        let cwe = cwe_in(&result.properties.cwe)
            .or_else(|| implied_cwe().filter(|_| ours.context.is_none()));
        let place = result.locations.first();
        let location = match (place.and_then(|it| self.places.location(it)), ours.stand_in) {
            (None, _) | (_, Some(StandIn::File)) => Location::default(),
            (Some(location), Some(StandIn::Line)) => {
                Location { file: location.file, ..Location::default() }
            }
            (Some(location), None) => location,
        };
        let related = result.related_locations.iter().chain(&ours.more_related_locations);
        let mut finding = Finding::from(Diagnostic {
            tool: tool.to_owned(),
            location: location.clone(),
            rule_id: id.or(rule.map(|rule| &rule.id)).cloned().unwrap_or_default(),
            severity: severity(Some(resolved.level)),
            message,
            cwe,
            function: place.and_then(function),
            related: related.filter_map(|it| self.places.related(it)).collect(),
            stacks: result.stacks.iter().map(|it| self.stack(it)).collect(),
            causes: Vec::new(),
            path: Vec::new(),
            fix: fixes::read(result, &mut self.places),
        });
        finding.diagnostic.path = flows::read(result, &finding.diagnostic, &mut self.places);
        finding.standing = match result.baseline_state.as_str() {
            "new" => Some(Standing::New),
            "unchanged" | "updated" => Some(Standing::Known),
            _ => None,
        };
        finding.contexts = BTreeMap::from_iter(ours.context.clone().map(|it| (location, it)));
        self.add_baseline_places(ours, &mut finding);
        Ok(finding)
    }

    fn add_baseline_places(&mut self, ours: &shapes::OutcomeExtras, finding: &mut Finding) {
        let mut read = |place: &shapes::BaselinePlace| {
            let location = self.places.location(&place.location).unwrap_or_default();
            finding.contexts.extend(place.context.clone().map(|it| (location.clone(), it)));
            (location, function(&place.location))
        };
        for place in &ours.former_identities {
            let ((location, function), message) = (read(place), place.message.clone());
            finding.former_identities.insert(FormerIdentity { location, function, message });
        }
        let cause = |(location, function): (_, Option<_>)| Cause {
            location,
            function: function.unwrap_or_default(),
        };
        finding.diagnostic.add_causes(ours.causes.iter().map(&mut read).map(cause));
        finding.new_causes = ours.new_causes.iter().map(read).map(cause).collect();
        // The next baseline may list these causes, so their notes must not become the finding's own.
        let notes = Vec::from_iter(finding.new_cause_notes());
        finding.diagnostic.related.retain(|note| !notes.contains(note));
    }

    fn stack(&mut self, stack: &shapes::Stack) -> Stack {
        let frame = |shapes::Frame { location }: &shapes::Frame| Frame {
            function: function(location).unwrap_or_default(),
            location: self.places.location(location),
        };
        Stack {
            label: stack.message.text.clone(),
            frames: stack.frames.iter().map(frame).collect(),
        }
    }
}

fn rule(rule: &shapes::Descriptor) -> Rule {
    let first_of = |texts: [&shapes::Message; 2]| {
        texts.iter().map(|it| &it.text).find(|it| !it.is_empty()).cloned().unwrap_or_default()
    };
    let summary = first_of([&rule.short_description, &rule.full_description]);
    let explanation = Some(first_of([&rule.help, &rule.full_description]));
    Rule {
        id: rule.id.clone(),
        severity: severity(rule.default_configuration.level.as_deref()),
        cwe: cwe_of_rule(rule),
        explanation: explanation.filter(|it| *it != summary).unwrap_or_default(),
        summary,
    }
}

/// A message may be only the name of its descriptor's or its tool's, with values for the gaps in that.
fn message(message: &shapes::Message, owner: &Resolved) -> String {
    let named = owner.descriptor.and_then(|it| it.message_strings.get(&message.id));
    let named = named.or(owner.component.global_message_strings.get(&message.id));
    let template = &named.filter(|_| message.text.is_empty()).unwrap_or(message).text;
    // In one pass, since a value that looks like a gap is none.
    let fill = |after_brace: &str| {
        let (number, rest) = after_brace.split_once('}')?;
        Some(message.arguments.get(number.parse::<usize>().ok()?)?.clone() + rest)
    };
    let mut parts = template.split('{');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| text + &fill(part).unwrap_or_else(|| format!("{{{part}")))
}

fn function(place: &shapes::Location) -> Option<String> {
    let logical = place.logical_locations.first()?;
    logical.fully_qualified_name.clone().or_else(|| logical.name.clone())
}

fn severity(level: Option<&str>) -> Severity {
    match level {
        Some("error") => Severity::Error,
        Some("note" | "none") => Severity::Info,
        _ => Severity::Warning,
    }
}

fn cwe_of_rule(rule: &shapes::Descriptor) -> Option<u32> {
    let shapes::RuleProperties { cwe, tags, .. } = &rule.properties;
    cwe_in(cwe).or_else(|| tags.iter().find_map(|tag| cwe::first_in(tag)))
}

/// The property is no part of SARIF, so tools give a name, a number or a list.
fn cwe_in(property: &Value) -> Option<u32> {
    match property {
        Value::String(text) => cwe::first_in(text),
        Value::Number(number) => number.as_u64()?.try_into().ok().filter(|&number| number > 0),
        Value::Array(items) => items.iter().find_map(cwe_in),
        _ => None,
    }
}
