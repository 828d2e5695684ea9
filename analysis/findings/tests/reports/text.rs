use coretrace_findings::render::{Format, Terminal, render, summary};
use coretrace_findings::{FailOn, Report, Severity, Standing, Verdict};

use crate::project::Project;

const PLAIN: Terminal = Terminal { has_colour: false, width: 100 };

fn with_notes(project: &Project) -> Report {
    project.write("a.c", "int x;\r\n/*é*/ bug(x);\r\n");
    let mut report = project.analyze(&["a.c"]);
    let finding = &mut report.runs[0].findings[0];
    finding.standing = Some(Standing::Known);
    finding.diagnostic.related = vec![project.note("a.c", 1, 5), project.note("/gone.h", 3, 0)];
    report
}

#[test]
fn off_a_terminal_each_place_has_a_line() {
    assert_eq!(
        render(&with_notes(&Project::new()), Format::Text, None),
        "a.c:2:8: error: a bug [tool/some-bug] (baseline)\na.c:1:5: note: see\n/gone.h:3: note: see\n"
    );
}

#[test]
fn on_a_terminal_each_place_has_an_excerpt() {
    let expected = "\
error[some-bug]: a bug (baseline)
 --> a.c:2:7
  |
2 | /*é*/ bug(x);
  |       ^^^
  |
note: see
 --> a.c:1:5
  |
1 | int x;
  |     ^
note: see
 --> /gone.h:3

";
    assert_eq!(render(&with_notes(&Project::new()), Format::Text, Some(PLAIN)), expected);
}

#[test]
fn any_place_can_be_shown() {
    let project = Project::new();
    project.write("a.c", "é😀bug\n\n");
    let mut report = project.analyze(&["a.c"]);
    let places = (0..4).flat_map(|line| (0..12).map(move |column| (line, column)));
    report.runs[0].findings[0].diagnostic.related =
        places.map(|(line, column)| project.note("a.c", line, column)).collect();
    assert_eq!(render(&report, Format::Text, Some(PLAIN)).matches("--> a.c").count(), 49);
}

#[test]
fn control_characters_never_get_out() {
    let (project, controls) = (Project::new(), "\u{1b}\u{7}\u{7f}\u{9b}\u{202e}");
    let name = format!("{controls}.c");
    project.write(&name, &format!("{controls} bug {controls}"));
    let mut report = project.analyze(&[&name]);
    let run = &mut report.runs[0];
    run.findings[0].diagnostic.message = controls.into();
    run.failures.push(project.failure());
    run.failures[0].details.push(controls.into());

    let json = render(&report, Format::Json, None);
    let parsed: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(parsed["diagnostics"][0]["message"], controls);
    let [lines, excerpts] = [None, Some(PLAIN)].map(|to| render(&report, Format::Text, to));
    for text in [json, lines, excerpts, render(&report, Format::Sarif, None), summary(&report)] {
        assert!(!text.contains(|it| controls.contains(it)), "{text:?}");
    }
}

#[test]
fn the_summary_explains_the_verdict() {
    let project = Project::new();
    project.write("a.c", "bug\nbug");
    let mut report = project.analyze(&["a.c"]);
    report.runs[0].findings[0].diagnostic.severity = Severity::Warning;
    assert_eq!(summary(&report), "Analyzed 1 unit: 1 error, 1 warning.\n");
    assert_eq!(report.verdict(), Verdict::Findings);

    report.runs[0].findings.pop();
    for (fail_on, verdict, ending) in [
        (FailOn::Warning, Verdict::Findings, "1 warning.\n"),
        (FailOn::Error, Verdict::Clean, "with --fail-on warning they would.\n"),
        (FailOn::None, Verdict::Clean, "because of --fail-on none.\n"),
    ] {
        report.fail_on = fail_on;
        assert_eq!(report.verdict(), verdict);
        assert!(summary(&report).ends_with(ending), "{}", summary(&report));
    }

    report.runs[0].failures.push(project.failure());
    assert_eq!(report.verdict(), Verdict::Incomplete);
    assert!(summary(&report).starts_with("error: broken.c does not compile\n  broken.c:1:1:"));
}

#[test]
fn a_unit_that_one_tool_failed_on_is_not_counted_as_analyzed() {
    let project = Project::new();
    ["a.c", "b.c", "broken.c"].into_iter().for_each(|name| project.write(name, ""));
    for (others, expected) in [("broken.c", "Analyzed 1 unit:"), ("b.c", "Analyzed 2 units:")] {
        let mut report = project.analyze(&["a.c", others]);
        report.runs.extend(project.analyze(&["broken.c"]).runs);
        report.runs[1].failures.push(project.failure());
        assert!(summary(&report).contains(expected), "{}", summary(&report));
    }
}
