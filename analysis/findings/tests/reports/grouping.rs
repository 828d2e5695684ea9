use coretrace_findings::render::{Format, Terminal, render, summary};
use coretrace_findings::{Report, Severity, Standing, Verdict};
use serde_json::{Value, json};

use crate::project::{Project, parsed, text};

/// The number of results in each run.
fn results(report: &Report) -> Vec<usize> {
    let count = |run: &Value| run["results"].as_array().unwrap().len();
    parsed(report, Format::Sarif)["runs"].as_array().unwrap().iter().map(count).collect()
}

#[test]
fn in_sarif_the_most_severe_of_equal_findings_names_the_others() {
    let project = Project::new();
    let mild = project.tool("a").finds(1, 476).but(|it| it.severity = Severity::Warning);
    let report =
        project.report([mild, project.tool("b").finds(1, 476), project.tool("c").finds(1, 476)]);
    assert_eq!(results(&report), [0, 1, 0]);
    let properties = &parsed(&report, Format::Sarif)["runs"][1]["results"][0]["properties"];
    assert_eq!(
        properties["alsoReportedBy"],
        json!([{"tool": "c", "ruleId": "r476"}, {"tool": "a", "ruleId": "r476"}])
    );
    assert_eq!(properties.get("confirmed"), None);
    assert_eq!(text(&report, Format::Text).lines().count(), 3);
}

#[test]
fn findings_that_may_be_different_bugs_stay_apart() {
    let project = Project::new();
    let (a, b) = (|| project.tool("a"), || project.tool("b"));
    for (tools, expected) in [
        ([a().finds(1, 476), b().finds(2, 476)], [1, 1]),
        ([a().finds(1, 416), b().finds(1, 415)], [1, 1]),
        ([a().finds(1, 0), b().finds(1, 0)], [1, 1]),
        ([a().finds(0, 476), b().finds(0, 476)], [1, 1]),
        ([a().finds(1, 476), b().finds(1, 476).but(|it| it.location.file.push("b"))], [1, 1]),
        (
            [a().finds(1, 476).finds(1, 476).but(|it| it.location.column = 9), b().finds(1, 476)],
            [2, 0],
        ),
    ] {
        assert_eq!(results(&project.report(tools)), expected);
    }
}

#[test]
fn a_run_confirms_the_cwes_of_its_family_and_no_others() {
    let families: [&[u32]; 5] = [
        &[119, 121, 122, 124, 125, 127, 134, 242, 467, 685, 786, 787, 788],
        &[416, 672, 415],
        &[476],
        &[401, 772],
        &[562, 825],
    ];
    let all = || (0..5).flat_map(|family| families[family].iter().map(move |&cwe| (family, cwe)));
    let project = Project::new();
    for ((family, found), (other_family, hit)) in all().flat_map(|a| all().map(move |b| (a, b))) {
        let report =
            project.report([project.tool("a").finds(1, found), project.checker().finds(1, hit)]);
        let expected = if family == other_family { [1, 0] } else { [1, 1] };
        assert_eq!(results(&report), expected, "{found} and {hit}");
    }
}

#[test]
fn twins_are_one_confirmed_result_in_every_format() {
    let project = Project::new();
    project.write("a.c", "bug;\n");
    let guess = project.tool("guess").finds(1, 672).but(|it| it.severity = Severity::Warning);
    let report = project.report([guess, project.checker().finds(1, 416)]);

    let lines = "\
a.c:1:1: error: guess says so [guess/r672] (confirmed)
a.c:1:1: note: confirmed by a run: checker says so [checker/r416]
  access:
    #0 f at a.c:1:1
    #1 start
";
    assert_eq!(text(&report, Format::Text), lines);
    let excerpts = render(&report, Format::Text, Some(Terminal { has_colour: false, width: 80 }));
    assert!(excerpts.starts_with("error[guess/r672]: guess says so (confirmed)\n"), "{excerpts}");
    assert!(excerpts.ends_with("\n    #1 start\n\n"), "{excerpts}");
    assert!(summary(&report).ends_with(": 1 error; 1 confirmed by a run.\n"));
    assert_eq!(text(&report, Format::Html).matches("badge confirmed").count(), 1);

    let document = parsed(&report, Format::Json);
    assert_eq!(document["summary"], json!({"error": 1, "warning": 0, "info": 0}));
    let found = &document["diagnostics"][0];
    assert_eq!(found["confirmed"], true);
    assert_eq!(found["also_reported_by"][0]["rule_id"], "r416");
    assert_eq!(found["stacks"][0]["frames"][0]["file"], "a.c");

    assert_eq!(results(&report), [0, 1]);
    let result = &parsed(&report, Format::Sarif)["runs"][1]["results"][0];
    assert_eq!(
        (&result["level"], &result["properties"]["confirmed"]),
        (&json!("error"), &json!(true))
    );
    assert_eq!(result["stacks"][0]["message"]["text"], "access");
}

#[test]
fn another_line_or_a_mere_note_confirms_nothing() {
    let project = Project::new();
    let reachable = project.checker().finds(1, 401).but(|it| it.severity = Severity::Info);
    for checker in [project.checker().finds(2, 401), reachable] {
        let report = project.report([project.tool("a").finds(1, 401), checker]);
        assert!(!text(&report, Format::Text).contains("confirmed"));
    }
}

#[test]
fn a_known_finding_fails_the_gate_when_a_run_first_hits_it() {
    let project = Project::new();
    for (hit, verdict, state) in
        [(Standing::New, Verdict::Findings, "new"), (Standing::Known, Verdict::Clean, "unchanged")]
    {
        let known = project.tool("a").finds(1, 416).standing(Standing::Known);
        let report = project.report([known, project.checker().finds(1, 416).standing(hit)]);
        assert_eq!(report.verdict(), verdict);
        assert_eq!(parsed(&report, Format::Sarif)["runs"][0]["results"][0]["baselineState"], state);
    }
}
