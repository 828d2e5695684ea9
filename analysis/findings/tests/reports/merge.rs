use coretrace_findings::baseline::Baseline;
use coretrace_findings::render::{Format, summary};
use coretrace_findings::{Report, Severity, Standing, Verdict, sarif};
use serde_json::json;

use crate::project::{Project, RULE, full_report, parsed, text};

fn log(report: &Report) -> String {
    text(report, Format::Sarif)
}

#[test]
fn a_log_loses_nothing_however_often_it_is_merged() {
    let project = Project::new();
    let report = full_report(&project);
    let original = log(&report);
    for copies in [1, 2] {
        let merged = project.merge(&vec![original.as_str(); copies]);
        assert_eq!(log(&merged), original);
        assert_eq!(text(&merged, Format::Text), text(&report, Format::Text));
        assert_eq!(merged.verdict(), Verdict::Incomplete);
    }
}

#[test]
fn logs_from_other_machines_merge_without_their_sources() {
    let [one, two, here] = [(); 3].map(|()| Project::new());
    one.write("a.c", "bug;\nother;\n");
    two.write("a.c", "bug;\nother;\n");
    let analyzed = log(&one.analyze(&["a.c"]));
    let ran = log(&two.report([two.checker().finds(1, 416).finds(2, 476)]));
    let by_other_calls =
        two.checker().finds(2, 476).but(|it| it.stacks[0].frames[1].function = "other".into());
    let ran_again = log(&two.report([by_other_calls]));

    let mut merged = here.merge(&[&analyzed, &ran, &ran_again]);
    assert_eq!(
        summary(&merged),
        "Merged the results of 2 tools: 2 errors; 1 confirmed by a run.\n"
    );
    assert_eq!(log(&here.merge(&[&ran_again, &ran, &analyzed])), log(&merged));
    assert_eq!(log(&here.merge(&[&log(&merged), &ran_again])), log(&merged));

    // A baseline made here serves where the sources are.
    let path = here.path("baseline.json");
    Baseline::default().update(&mut merged, &path).unwrap();
    for mut report in [one.analyze(&["a.c"]), two.report([two.checker().finds(2, 476)])] {
        Baseline::read(&path).unwrap().compare(&mut report);
        assert_eq!(report.verdict(), Verdict::Clean);
    }
}

#[test]
fn a_merge_fixes_only_what_its_logs_covered() {
    let (project, elsewhere) = (Project::new(), Project::new());
    project.write("a.c", "bug;");
    project.write("b.c", "bug;");
    let path = project.path("baseline.json");
    Baseline::default().update(&mut project.analyze(&["a.c", "b.c"]), &path).unwrap();
    project.write("a.c", "");
    project.write("b.c", "");
    let mut without_rule = project.analyze(&["b.c"]);
    assert_eq!(without_rule.runs[0].rules.pop().unwrap().id, RULE.id);

    let mut merged = elsewhere.merge(&[&log(&project.analyze(&["a.c"])), &log(&without_rule)]);
    Baseline::read(&path).unwrap().compare(&mut merged);
    assert_eq!(merged.comparison.unwrap().fixed, 1);
}

#[test]
fn leaks_through_one_wrapper_stay_apart() {
    let project = Project::new();
    let [f, g] = ["from f", "from g"].map(|message| {
        log(&project
            .report([project.checker().finds(1, 401).but(|it| it.message = message.into())]))
    });
    assert_eq!(project.merge(&[&f, &g, &f]).findings().count(), 2);
}

#[test]
fn what_is_new_in_any_log_is_new() {
    let project = Project::new();
    let [known, new] = [Standing::Known, Standing::New]
        .map(|it| log(&project.report([project.tool("a").finds(1, 416).standing(it)])));
    assert_eq!(project.merge(&[&known]).verdict(), Verdict::Clean);
    assert_eq!(project.merge(&[&known, &new]).verdict(), Verdict::Findings);
    assert_eq!(project.merge(&[&new, &known]).verdict(), Verdict::Findings);
}

#[test]
fn another_tools_log_is_read_with_the_defaults_of_sarif() {
    let project = Project::new();
    project.write("src/é.c", "😀 bug;");
    let at = |artifact| json!([{"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": 1, "startColumn": 3}}}]);
    let foreign = json!({"version": "2.1.0", "runs": [{
        "tool": {"driver": {"name": "lint", "rules": [{
            "id": "L1",
            "defaultConfiguration": {"level": "error"},
            "messageStrings": {"usual": {"text": "bad {0}"}},
            "properties": {"tags": ["security", "external/cwe/cwe-078"]},
        }]}},
        "originalUriBaseIds": {"SRC": {"uri": "src/", "uriBaseId": "ROOT"}, "ROOT": {"uri": "file:///far/"}},
        "artifacts": [{"location": {"uri": "%C3%A9.c", "uriBaseId": "SRC"}}],
        "columnKind": "unicodeCodePoints",
        "results": [
            {"ruleIndex": 0, "message": {"id": "usual", "arguments": ["x"]}, "locations": at(json!({"index": 0}))},
            {"ruleId": "L2", "message": {"text": "risky (CWE-120, CWE-20)"}, "locations": at(json!({"uri": "./x/../b.c"}))},
            {"ruleId": "L3", "level": "none", "message": {"text": "nowhere"}, "suppressions": [{"status": "rejected"}]},
            {"ruleId": "L4", "message": {"text": "silenced"}, "suppressions": [{"kind": "inSource"}]},
            {"ruleId": "L5", "message": {"text": "fine"}, "kind": "pass"},
            {"ruleId": "L6", "message": {"text": "fixed"}, "baselineState": "absent"},
        ],
    }]});
    let saved = format!("\u{feff}{foreign:#}").replace('\n', "\r\n");
    let merged = project.merge(&[&saved]);
    let expected = "\
info: nowhere [lint/L3]
b.c:1:3: warning: risky (CWE-120, CWE-20) [lint/L2]
src/é.c:1:6: error: bad x [lint/L1]
";
    assert_eq!(text(&merged, Format::Text), expected);
    let runs = sarif::read_as(saved.as_bytes(), "ours", &project.path("")).unwrap();
    let found = runs.iter().flat_map(|run| &run.findings).map(|it| &it.diagnostic);
    let facts = Vec::from_iter(found.map(|it| (it.tool.as_str(), it.cwe, it.severity)));
    assert_eq!(
        facts[..2],
        [("ours", Some(78), Severity::Error), ("ours", Some(120), Severity::Warning)]
    );
    assert_eq!(log(&project.merge(&[&log(&merged)])), log(&merged));
}

#[test]
fn another_tool_that_did_not_finish_makes_the_merge_incomplete() {
    let tool = json!({"driver": {"name": "lint"}});
    for run in [
        json!({"tool": tool}),
        json!({"tool": tool, "results": [], "invocations": [{"executionSuccessful": false}]}),
    ] {
        let merged = Project::new().merge(&[&json!({"runs": [run]}).to_string()]);
        assert!(summary(&merged).ends_with("Analysis incomplete: lint could not run.\n"));
    }
}

#[test]
fn a_log_cannot_get_a_file_from_outside_the_project_quoted() {
    let (project, outside) = (Project::new(), Project::new());
    outside.write("key", "private words");
    project.write("a.c", "public words");
    std::os::unix::fs::symlink(outside.path("key"), project.path("link")).unwrap();
    let results = [outside.path("key"), "link".into(), "a.c".into()].map(|uri| {
        let place = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": 1}});
        json!({"message": {"text": "look"}, "locations": [{"physicalLocation": place}]})
    });
    let foreign = json!({"runs": [{"tool": {"driver": {"name": "lint"}}, "results": results}]});
    let merged = project.merge(&[&foreign.to_string()]);
    for page in [Format::Html, Format::Sarif].map(|format| text(&merged, format)) {
        assert!(page.contains("public words") && !page.contains("private"), "{page}");
    }
}

#[test]
fn what_is_not_a_log_says_why() {
    for (contents, expected) in [
        ("", "it is not JSON"),
        ("[]", "it has no runs"),
        (r#"{"version": 1, "diagnostics": []}"#, "it has no runs"),
        (r#"{"version": "1.0.0", "runs": []}"#, "its version is 1.0.0"),
        (r#"{"runs": [{}]}"#, "names no tool"),
        (r#"{"runs": [{"results": 7}]}"#, "expected a sequence at line 1"),
        (r#"{"runs": [], "properties": {"coretrace": {"version": 2}}}"#, "upgrade"),
    ] {
        let error = sarif::read(contents.as_bytes(), "/".as_ref()).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn output_that_nothing_interpreted_never_reads_as_no_findings() {
    let project = Project::new();
    let mut report = full_report(&project);
    report.runs.retain(|run| run.is_uninterpreted);
    assert_eq!(
        text(&report, Format::Text),
        "Output of unread, not interpreted:\n  | a.c: unsafe\n"
    );
    assert!(summary(&report).contains(": nothing was counted.\nAnalysis incomplete: the output"));
    let merged = project.merge(&[&log(&report)]);
    assert!(!merged.is_complete() && merged.failed_tools().is_empty());
    assert!(summary(&report).starts_with("Not installed, so skipped: absent.\n"));
    assert_eq!(parsed(&report, Format::Sarif)["runs"][0].get("results"), None);
    let output = &parsed(&report, Format::Json)["tools"][0]["uninterpreted_output"];
    assert_eq!(*output, json!([{"stream": "stdout", "text": "a.c: unsafe\n"}]));
}
