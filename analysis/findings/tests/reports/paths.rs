//! The paths and fixes of findings, in text, JSON and SARIF.

use coretrace_findings::baseline::Baseline;
use coretrace_findings::render::{Format, Terminal, render};
use coretrace_findings::{Diagnostic, Related, Report, sarif};
use serde_json::{Value, json};

use crate::project::{Project, parsed, text};

fn step(project: &Project, file: &str, line: u32, column: u32, message: &str) -> Related {
    Related { message: message.into(), ..project.note(file, line, column) }
}

fn bare(project: &Project) -> Report {
    project.write("a.c", "free(p);\nif (a && b) // why\n/*é😀*/ bug(p);\n");
    project.analyze(&["a.c"])
}

fn with_path(project: &Project) -> Report {
    let mut report = bare(project);
    let found = &mut report.runs[0].findings[0].diagnostic;
    found.related = vec![project.note("a.c", 1, 1)];
    found.path = vec![
        step(project, "a.c", 1, 1, "it is released"),
        step(project, "a.c", 2, 5, "true"),
        step(project, "a.c", 2, 10, "false"),
        step(project, "b.h", 7, 1, "it returns"),
    ];
    found.fix = Some(project.fix("a.c", 3, 12..15, "good"));
    report
}

fn diagnostics(report: &Report) -> Vec<&Diagnostic> {
    report.findings().map(|finding| &finding.diagnostic).collect()
}

#[test]
fn text_has_the_steps_that_no_note_gives() {
    let project = Project::new();
    let report = with_path(&project);
    let expected = "\
a.c:3:12: error: a bug [tool/some-bug]
a.c:1:1: note: see
  path:
    line 2, column 5: true
    line 2, column 10: false
    line 7 of b.h: it returns
";
    assert_eq!(text(&report, Format::Text), expected);
    let shown = render(&report, Format::Text, Some(Terminal { has_colour: false, width: 100 }));
    let ending = "    line 2, column 10: false  | if (a && b)\n    line 7 of b.h: it returns\n\n";
    assert!(shown.ends_with(ending), "{shown}");
}

#[test]
fn text_keeps_only_the_ends_of_a_long_path() {
    let project = Project::new();
    let mut report = bare(&project);
    report.runs[0].findings[0].diagnostic.path =
        (1..=40).map(|line| project.note("a.c", line, 1)).collect();
    let shown = text(&report, Format::Text).replace("    line ", "").replace(": see\n", " ");
    assert!(shown.ends_with("path:\n1 2     ... 33 more steps ...\n36 37 38 39 40 "), "{shown}");
    let listed = &parsed(&report, Format::Json)["diagnostics"][0]["path"];
    assert_eq!(listed.as_array().unwrap().len(), 40);
}

#[test]
fn json_counts_bytes_and_sarif_counts_code_units() {
    let project = Project::new();
    let report = with_path(&project);
    let found = &parsed(&report, Format::Json)["diagnostics"][0];
    assert_eq!(found["path"][1], json!({"file": "a.c", "line": 2, "column": 5, "message": "true"}));
    assert_eq!(
        found["fix"],
        json!({"description": "write good", "edits": [
            {"file": "a.c", "line": 3, "column": 12, "end_line": 3, "end_column": 15, "text": "good"},
        ]})
    );

    let result = &parsed(&report, Format::Sarif)["runs"][0]["results"][0];
    let steps = result["codeFlows"][0]["threadFlows"][0]["locations"].as_array().unwrap();
    let messages =
        Value::from_iter(steps.iter().map(|it| it["location"]["message"]["text"].clone()));
    assert_eq!(messages, json!(["it is released", "true", "false", "it returns", "a bug"]));
    assert_eq!(
        steps[4]["location"]["physicalLocation"],
        result["locations"][0]["physicalLocation"]
    );
    assert_eq!(
        result["fixes"][0]["artifactChanges"][0]["replacements"],
        json!([{
            "deletedRegion": {"startLine": 3, "startColumn": 9, "endLine": 3, "endColumn": 12},
            "insertedContent": {"text": "good"},
        }])
    );
}

#[test]
fn they_survive_a_merge_and_are_no_part_of_a_findings_identity() {
    let project = Project::new();
    let (mut plain, rich) = (bare(&project), with_path(&project));
    plain.runs[0].findings[0].diagnostic.related = diagnostics(&rich)[0].related.clone();
    let [plain_log, rich_log] = [&plain, &rich].map(|report| text(report, Format::Sarif));
    for logs in [[&*plain_log, &*rich_log], [&*rich_log, &*plain_log]] {
        assert_eq!(diagnostics(&project.merge(&logs)), diagnostics(&rich));
    }

    let identity = |mut report: Report, name: &str| {
        Baseline::default().update(&mut report, &project.path(name)).unwrap();
        let result = &parsed(&report, Format::Sarif)["runs"][0]["results"][0];
        (result["partialFingerprints"].clone(), std::fs::read(project.path(name)).unwrap())
    };
    assert_eq!(identity(plain, "plain.json"), identity(rich, "rich.json"));
}

#[test]
fn another_tools_flow_is_a_path_and_its_fix_is_dropped() {
    let at = |line: u32, message: &str| {
        let place = json!({"artifactLocation": {"uri": "a.c"}, "region": {"startLine": line}});
        json!({"physicalLocation": place, "message": {"text": message}})
    };
    let step = |line, message| json!({"location": at(line, message)});
    let ordered = |line, order: u32| json!({"location": at(line, "x"), "executionOrder": order});
    let one_thread = |steps| json!([{"threadFlows": [{"locations": steps}]}]);
    let two_threads = json!([{"threadFlows": [
        {"locations": [ordered(1, 1), ordered(3, 3)]}, {"locations": [ordered(2, 2)]},
    ]}]);
    for (flows, expected) in [
        (one_thread(json!([step(1, "a"), {}, {"index": 0}, step(9, "bad")])), &[1, 5][..]),
        (one_thread(json!([step(9, "second release")])), &[9]),
        (two_threads, &[1, 2, 3]),
        (one_thread(json!("no list")), &[]),
    ] {
        let change = json!({"artifactLocation": {"uri": "a.c"}, "replacements": [{}]});
        let log = json!({"version": "2.1.0", "runs": [{
            "tool": {"driver": {"name": "lint"}},
            "threadFlowLocations": [step(5, "shared")],
            "results": [{
                "message": {"text": "bad"}, "locations": [at(9, "")], "codeFlows": flows,
                "fixes": [{"artifactChanges": [change]}],
            }],
        }]});
        let runs = sarif::read(log.to_string().as_bytes(), "/".as_ref()).unwrap();
        let found = &runs[0].findings[0].diagnostic;
        assert_eq!(Vec::from_iter(found.path.iter().map(|it| it.location.line)), expected);
        assert_eq!(found.fix, None);
    }
}
