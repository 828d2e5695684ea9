//! Any tool's log, in the terms of the model.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::places::Places;
use super::{extras, shapes, soundness};
use crate::source::Sources;
use crate::{
    Diagnostic, Failure, Finding, Frame, Location, Related, Rule, Severity, Stack, Standing,
    ToolRun, cwe,
};

pub struct Log {
    pub runs: Vec<ToolRun>,
    pub skipped_tools: Vec<String>,
}

pub fn read(log: &[u8], folder: &Path) -> Result<Vec<ToolRun>> {
    Ok(read_log(log, folder)?.runs)
}

/// For a log that `tool` printed, whatever it calls itself there.
pub fn read_as(log: &[u8], tool: &str, folder: &Path) -> Result<Vec<ToolRun>> {
    Ok(read_named(log, Some(tool), folder)?.runs)
}

/// Relative paths start at `folder`. Results that are suppressed, or are no problem, are left out.
pub fn read_log(log: &[u8], folder: &Path) -> Result<Log> {
    read_named(log, None, folder)
}

fn read_named(log: &[u8], name: Option<&str>, folder: &Path) -> Result<Log> {
    let shapes::Log { runs, properties } = parse(&encoding_rs::UTF_8.decode(log).0)?;
    let given = runs.context("it has no runs")?;
    let mut sources = Sources::default();
    let (mut runs, mut findings) = (Vec::new(), Vec::new());
    for (index, run) in given.iter().enumerate() {
        soundness::check(run)?;
        let name = name.unwrap_or(&run.tool.driver.name);
        let mut reader =
            Reader { run, name, places: Places { run, folder, sources: &mut sources } };
        runs.push(reader.tool_run());
        for result in run.results.iter().flatten().filter(|result| is_reported(result)) {
            let parts = &result.properties.coretrace.parts;
            if parts.is_empty() {
                findings.push((index, reader.finding(result, name)));
            }
            for shapes::Part { tool, result } in parts {
                let owner = given.iter().position(|run| run.tool.driver.name == *tool);
                let owner =
                    owner.with_context(|| format!("it has results but no run of {tool}"))?;
                findings.push((owner, reader.finding(result, tool)));
            }
        }
    }
    findings.into_iter().for_each(|(owner, finding)| runs[owner].findings.push(finding));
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
    !result.suppressions.iter().flatten().any(holds)
        && !matches!(result.kind.as_deref(), Some("pass" | "notApplicable"))
        && result.baseline_state != "absent"
}

struct Reader<'a> {
    run: &'a shapes::Run,
    name: &'a str,
    places: Places<'a>,
}

impl<'a> Reader<'a> {
    /// Without its findings.
    fn tool_run(&self) -> ToolRun {
        let (driver, extras) = (&self.run.tool.driver, self.run.properties.coretrace.as_ref());
        let output = extras.and_then(|it| it.uninterpreted_output.clone());
        let is_target = |it: &&shapes::Artifact| it.roles.iter().any(|it| it == "analysisTarget");
        let targets = self.run.artifacts.iter().filter(is_target);
        ToolRun {
            tool: self.name.to_owned(),
            version: driver.version.clone(),
            kind: extras.map(|it| it.kind).unwrap_or_default(),
            rules: self.rules().map(rule).collect(),
            has_unlisted_rules: extras.is_none_or(|it| it.has_unlisted_rules),
            failures: self.failures(),
            covered_files: targets.filter_map(|it| self.places.file(&it.location)).collect(),
            is_uninterpreted: output.is_some(),
            output: output.unwrap_or_default(),
            ..ToolRun::default()
        }
    }

    fn rules(&self) -> impl Iterator<Item = &'a shapes::Rule> + use<'a> {
        let shapes::Tool { driver, extensions } = &self.run.tool;
        driver.rules.iter().chain(extensions.iter().flat_map(|extension| &extension.rules))
    }

    fn failures(&self) -> Vec<Failure> {
        let invocations = self.run.invocations.iter();
        let notes = invocations.clone().flat_map(|it| &it.tool_execution_notifications);
        let mut failures: Vec<_> =
            notes.filter(|it| it.level == "error").map(|it| self.failure(it)).collect();
        let has_failed = invocations.clone().any(|it| it.execution_successful == Some(false));
        let cause = match &self.run.properties.coretrace {
            Some(ours) if ours.uninterpreted_output.is_some() => None,
            _ if has_failed => Some("its SARIF says that it failed"),
            // In SARIF, no list of results is not an empty one: it means that the tool did not run.
            _ if self.run.results.is_none() => {
                Some("its SARIF has no 'results', which a clean run gives as an empty list")
            }
            _ => None,
        };
        if let Some(cause) = cause.filter(|_| failures.is_empty()) {
            let reason = format!("{} did not finish: {cause}", self.name);
            failures.push(Failure { file: None, reason, details: Vec::new() });
        }
        failures
    }

    fn failure(&self, note: &shapes::Notification) -> Failure {
        let place = note.locations.first().map(|it| &it.physical_location.artifact_location);
        let file = place.and_then(|place| self.places.file(place));
        if let Some(extras::OfFailure { reason, details }) = &note.properties.coretrace {
            return Failure { file, reason: reason.clone(), details: details.clone() };
        }
        let tool = self.name;
        let reason = match file {
            Some(_) => format!("was not analyzed by {tool}"),
            None => format!("{tool} failed"),
        };
        Failure { file, reason, details: vec![note.message.text.clone()] }
    }

    fn finding(&mut self, result: &shapes::Outcome, tool: &str) -> Finding {
        let id = result.rule_id.as_ref().or(result.rule.id.as_ref());
        let rule = match id {
            Some(id) => self.rules().find(|rule| rule.id == *id),
            None => shapes::at(&self.run.tool.driver.rules, result.rule_index),
        };
        let message = message(&result.message, rule);
        let context = result.properties.coretrace.context.clone();
        // A result of ours has its CWE, if there is one.
        let implied_cwe = || cwe::first_in(&message).or(rule.and_then(cwe_of_rule));
        let cwe =
            cwe_in(&result.properties.cwe).or_else(|| implied_cwe().filter(|_| context.is_none()));
        let place = result.locations.first();
        let nowhere = Location { file: PathBuf::new(), line: 0, column: 0 };
        let diagnostic = Diagnostic {
            tool: tool.to_owned(),
            location: place.and_then(|it| self.places.location(it)).unwrap_or(nowhere),
            rule_id: id.or(rule.map(|rule| &rule.id)).cloned().unwrap_or_default(),
            severity: severity_of(result, rule),
            message,
            cwe,
            function: place.and_then(function),
            related: result.related_locations.iter().filter_map(|it| self.related(it)).collect(),
            stacks: result.stacks.iter().map(|it| self.stack(it)).collect(),
        };
        let standing = match result.baseline_state.as_str() {
            "new" => Some(Standing::New),
            "unchanged" | "updated" => Some(Standing::Known),
            _ => None,
        };
        Finding { diagnostic, standing, context }
    }

    fn related(&mut self, place: &shapes::Location) -> Option<Related> {
        Some(Related {
            location: self.places.location(place)?,
            message: place.message.text.clone(),
        })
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

fn rule(rule: &shapes::Rule) -> Rule {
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

/// A message may be only the name of one of its rule's, with values for the gaps in that.
fn message(message: &shapes::Message, rule: Option<&shapes::Rule>) -> String {
    let named = rule.and_then(|rule| rule.message_strings.get(&message.id));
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

fn severity_of(result: &shapes::Outcome, rule: Option<&shapes::Rule>) -> Severity {
    let default = match result.kind.as_deref() {
        None | Some("fail") => rule.and_then(|it| it.default_configuration.level.as_deref()),
        Some(_) => Some("none"),
    };
    severity(result.level.as_deref().or(default))
}

fn severity(level: Option<&str>) -> Severity {
    match level {
        Some("error") => Severity::Error,
        Some("note" | "none") => Severity::Info,
        _ => Severity::Warning,
    }
}

fn cwe_of_rule(rule: &shapes::Rule) -> Option<u32> {
    let shapes::RuleProperties { cwe, tags } = &rule.properties;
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
