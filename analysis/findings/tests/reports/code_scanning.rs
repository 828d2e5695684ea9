//! What GitHub's code scanning requires of a log.

use std::collections::BTreeSet;

use coretrace_findings::render::Format;
use coretrace_findings::sarif::code_scanning;
use coretrace_findings::{Finding, Location, Verdict};
use serde_json::{Value, json};

use crate::project::{Project, full_report, parsed, text};

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[test]
fn every_result_has_a_line_and_every_rule_its_texts() {
    let project = Project::new();
    let mut report = full_report(&project);
    report.runs[1].findings[0].diagnostic.location =
        Location { line: 0, column: 0, file: project.path("app") };
    report.runs[3].rules[0].summary = "é".repeat(2000);
    let log = parsed(&report, Format::Sarif);
    let is_text =
        |it: &Value| it.as_str().is_some_and(|it| (1..=1024).contains(&it.chars().count()));
    for run in items(&log["runs"]) {
        for result in items(&run["results"]) {
            let place = &result["locations"][0]["physicalLocation"];
            assert!(is_text(&place["artifactLocation"]["uri"]), "{result}");
            assert!(place["region"]["startLine"].is_u64(), "{result}");
        }
        for rule in items(&run["tool"]["driver"]["rules"]) {
            let texts = ["shortDescription", "fullDescription", "help"].map(|it| &rule[it]["text"]);
            assert!(texts.into_iter().all(is_text), "{rule}");
        }
    }
    let again = project.merge(&[&log.to_string()]);
    let places = |it: &Finding| it.diagnostic.location.clone();
    assert_eq!(
        BTreeSet::from_iter(again.findings().map(places)),
        report.findings().map(places).collect()
    );
}

#[test]
fn a_crash_is_a_successful_execution_that_reads_back_as_incomplete() {
    let project = Project::new();
    let mut checker = project.checker().finds(2, 476).but(|it| {
        it.stacks[0].frames[1].location = Some(project.note("main.c", 9, 1).location);
    });
    checker.run.failures.push(project.failure());
    let mut report = project.report([checker]);
    let unexplained = text(&report, Format::Sarif);
    report.runs[0].has_only_crashed = true;
    let log = parsed(&report, Format::Sarif);
    let crash = log.to_string();
    assert_eq!(project.merge(&[&crash]).verdict(), Verdict::Incomplete);
    for (logs, expected) in [([&*crash, &*crash], true), ([&*crash, &*unexplained], false)] {
        let merged = parsed(&project.merge(&logs), Format::Sarif);
        assert_eq!(merged["runs"][0]["invocations"][0]["executionSuccessful"], expected);
    }

    let run = &log["runs"][0];
    assert_eq!(run["invocations"][0]["executionSuccessful"], true);
    let properties = &run["tool"]["driver"]["rules"][0]["properties"];
    assert_eq!(properties["security-severity"], "5.5");
    assert_eq!(properties["tags"], json!(["security", "external/cwe/cwe-476"]));
    let steps = items(&run["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"]);
    let lines = steps.map(|it| &it["location"]["physicalLocation"]["region"]["startLine"]);
    assert_eq!(Vec::from_iter(lines), [9, 2]);
}

#[test]
fn a_large_report_keeps_to_the_limits_and_loses_nothing() {
    let project = Project::new();
    let tool = (1..=25_000)
        .fold(project.checker(), |tool, line| tool.finds(line, 0).but(|it| it.stacks.clear()));
    let report = project.report([tool.finds(0, 0).but(|it| {
        it.location.column = 0;
        it.related = Vec::from_iter((1..2000).map(|line| project.note("a.c", line, 1)));
        it.stacks[0].frames[0].location = Some(project.note("a.c", 1, 1).location);
        it.stacks[0].frames = vec![it.stacks[0].frames[0].clone(); 2000];
    })]);
    let log = parsed(&report, Format::Sarif);
    let counts = items(&log["runs"]).map(|run| items(&run["results"]).count());
    assert_eq!(Vec::from_iter(counts), [25_000, 1]);
    assert_eq!(log["runs"][1]["automationDetails"]["id"], "checker-2/");
    let result = &log["runs"][0]["results"][0];
    assert_eq!(items(&result["relatedLocations"]).count(), 999);
    assert_eq!(items(&result["codeFlows"][0]["threadFlows"][0]["locations"]).count(), 1000);
    let again = project.merge(&[&log.to_string()]);
    assert!(
        again.findings().map(|it| &it.diagnostic).eq(report.findings().map(|it| &it.diagnostic))
    );
}

#[test]
fn a_limit_that_cannot_be_met_is_named() {
    let project = Project::new();
    let warning = |report| code_scanning::warning(&report, &text(&report, Format::Sarif));
    assert_eq!(warning(project.report([(); 20].map(|()| project.tool("a")))), None);
    let over = warning(project.report([(); 21].map(|()| project.tool("a"))));
    assert!(over.unwrap().contains("more than 20 runs"));
}
