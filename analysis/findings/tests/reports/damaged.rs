//! Logs and baselines that were cut short or changed, also where they still parse.

use std::fs;

use coretrace_findings::baseline::Baseline;
use coretrace_findings::render::{Format, Terminal, render, summary};
use coretrace_findings::sarif::{self, Log};
use coretrace_findings::{FailOn, Report, Severity, Verdict};
use coretrace_test_support::mutator;
use proptest::prelude::*;
use serde_json::json;

use crate::project::{Project, full_report, parsed, text};

fn merged(project: &Project, log: &[u8]) -> anyhow::Result<Report> {
    let log = Log::merged(vec![sarif::read_log(log, &project.path(""))?]);
    Ok(Report::new(log.runs, project.folders(), FailOn::Error))
}

/// Each fails the gate for one reason alone.
fn failing_reports(project: &Project) -> [Report; 3] {
    let as_warning = |it: &mut coretrace_findings::Diagnostic| it.severity = Severity::Warning;
    let mut broken = project.tool("a");
    broken.run.failures.push(project.failure());
    [
        project.report([project.tool("a").finds(1, 0).but(as_warning).finds(2, 0)]),
        project.report([
            project.tool("a").finds(1, 416),
            project.tool("b").finds(1, 416).but(as_warning),
        ]),
        project.report([broken]),
    ]
}

#[test]
fn no_changed_byte_makes_a_failing_log_pass() {
    let project = Project::new();
    for report in failing_reports(&project) {
        let mut log = parsed(&report, Format::Sarif).to_string().into_bytes();
        assert_ne!(merged(&project, &log).unwrap().verdict(), Verdict::Clean);
        for at in 0..log.len() {
            log[at] ^= 1;
            let passes = merged(&project, &log).is_ok_and(|it| it.verdict() == Verdict::Clean);
            assert!(!passes, "byte {at} of {}", String::from_utf8_lossy(&log));
            log[at] ^= 1;
        }
    }
}

#[test]
fn a_value_in_a_message_is_not_searched_for_gaps() {
    let doubling = Vec::from_iter((1..64).map(|next| format!("{{{next}}}{{{next}}}")));
    let result = json!({"message": {"text": "{0}, {x} {99} {", "arguments": doubling}});
    let log = json!({"runs": [{"tool": {"driver": {"name": "a"}}, "results": [result]}]});
    let report = merged(&Project::new(), log.to_string().as_bytes()).unwrap();
    assert_eq!(report.findings().next().unwrap().diagnostic.message, "{1}{1}, {x} {99} {");
}

#[test]
fn deep_nesting_is_refused() {
    let project = Project::new();
    let deep = format!(r#"{{"version": 1, "runs": {}"#, "[".repeat(1 << 20));
    project.write("known.json", &deep);
    let errors = [
        merged(&project, deep.as_bytes()).err(),
        Baseline::read(&project.path("known.json")).err(),
    ];
    for error in errors.map(|it| it.expect("an error").to_string()) {
        assert!(error.contains("recursion limit"), "{error}");
    }
}

thread_local! {
    /// With a log that has some of everything, and a baseline of two findings.
    static SAMPLES: (Project, String, Vec<u8>) = {
        let project = Project::new();
        let log = parsed(&full_report(&project), Format::Sarif).to_string();
        project.write("b.c", "bug(1);\nbug(2);\n");
        Baseline::default().update(&mut project.analyze(&["b.c"]), &project.path("known.json")).unwrap();
        let baseline = fs::read(project.path("known.json")).unwrap();
        project.write("b.c", "bug(1);\nbug(2);\nbug(3);\n");
        (project, log, baseline)
    };
}

proptest! {
    #[test]
    fn a_damaged_log_is_refused_or_can_be_shown_and_merged_again(mutator in mutator()) {
        SAMPLES.with(|(project, log, _)| {
            let Ok(report) = merged(project, &mutator.mutate(log)) else { return };
            render(&report, Format::Text, Some(Terminal { has_colour: true, width: 80 }));
            assert!(!summary(&report).is_empty() && text(&report, Format::Html).ends_with("</html>\n"));
            let again = merged(project, text(&report, Format::Sarif).as_bytes()).unwrap();
            assert_eq!((again.verdict(), again.findings().count()), (report.verdict(), report.findings().count()));
            assert_ne!(report.verdict(), Verdict::Clean);
        });
    }

    #[test]
    fn a_damaged_baseline_names_its_fix_or_accepts_no_more(mutator in mutator()) {
        SAMPLES.with(|(project, _, baseline)| {
            fs::write(project.path("known.json"), mutator.mutate(baseline)).unwrap();
            match Baseline::read(&project.path("known.json")) {
                Ok(baseline) => {
                    let mut report = project.analyze(&["b.c"]);
                    baseline.compare(&mut report);
                    assert_eq!(report.verdict(), Verdict::Findings);
                }
                Err(error) => {
                    let error = error.to_string();
                    assert!(error.contains("known.json"), "{error}");
                    assert!(error.contains("; restore it") || error.contains("; upgrade"), "{error}");
                }
            }
        });
    }
}
