use std::fs;

use coretrace_findings::baseline::Baseline;
use coretrace_findings::render::{Format, summary};
use coretrace_findings::{Cause, Report, Verdict};

use crate::project::{Project, text};

const FILE: &str = "baseline.json";

fn accepted(sources: &[(&str, &str)]) -> Project {
    let project = Project::new();
    sources.iter().for_each(|(name, text)| project.write(name, text));
    let mut report = project.analyze(&Vec::from_iter(sources.iter().map(|(name, _)| *name)));
    Baseline::default().update(&mut report, &project.path(FILE)).unwrap();
    assert_eq!(report.verdict(), Verdict::Clean);
    project
}

fn update(project: &Project, report: &mut Report) -> String {
    let path = project.path(FILE);
    Baseline::read(&path).unwrap().update(report, &path).unwrap();
    fs::read_to_string(path).unwrap()
}

/// The lines of the new findings, and how many entries are fixed.
fn changes(project: &Project, mut report: Report) -> (Vec<u32>, usize) {
    Baseline::read(&project.path(FILE)).unwrap().compare(&mut report);
    let new = report.findings().filter(|finding| !finding.is_known());
    (new.map(|it| it.diagnostic.location.line).collect(), report.comparison.unwrap().fixed)
}

#[test]
fn a_finding_is_known_until_its_own_code_changes() {
    let project = accepted(&[("a.c", "one;\nbug(x, y);\ntwo;\n")]);
    for (edited, new, fixed) in [
        ("\n\nzero;\none;\nbug(x, y);\ntwo;\n", vec![], 0),
        ("other;\r\n\tbug( x,y ); // why\r\n", vec![], 0),
        ("one;\nbug(x, z);\ntwo;\n", vec![2], 1),
        ("one;\ntwo;\n", vec![], 1),
        ("bug(x, y);\none;\nbug(x, y);\ntwo;\n", vec![1], 0),
        ("one;\n\nbug(x, y);\ntwo;\nbug(x, y);\n", vec![5], 0),
        ("bug(x, y);\nother;\nbug(x, y);\ntwo;\n", vec![1], 0),
    ] {
        project.write("a.c", edited);
        assert_eq!(changes(&project, project.analyze(&["a.c"])), (new, fixed), "{edited}");
    }
}

#[test]
fn the_same_line_in_another_function_is_new() {
    let project = accepted(&[("a.c", "bug;")]);
    let mut report = project.analyze(&["a.c"]);
    report.runs[0].findings[0].diagnostic.function = Some("g".into());
    assert_eq!(changes(&project, report), (vec![1], 1));
}

#[test]
fn only_what_a_run_covered_can_be_fixed() {
    let project = accepted(&[("a.c", "bug;"), ("b.c", "bug;")]);
    let before = fs::read_to_string(project.path(FILE)).unwrap();
    project.write("b.c", "");

    let mut without_rule = project.analyze(&["b.c"]);
    without_rule.runs[0].rules.clear();
    let mut other_tool = project.analyze(&["b.c"]);
    other_tool.runs[0].tool = "other".into();
    for mut report in [project.analyze(&["a.c"]), without_rule, other_tool] {
        assert_eq!(update(&project, &mut report), before);
        assert_eq!(report.comparison.unwrap().fixed, 0);
    }

    fs::remove_file(project.path("b.c")).unwrap();
    assert_eq!(changes(&project, project.analyze(&["a.c"])), (vec![], 1));
    assert!(!update(&project, &mut project.analyze(&["a.c"])).contains("b.c"));
}

#[test]
fn a_finding_across_files_is_fixed_only_by_a_run_over_all_of_them() {
    let project = accepted(&[("a.c", "bug;"), ("b.c", "")]);
    let mut report = project.analyze(&["a.c", "b.c"]);
    report.runs[0].findings[0].diagnostic.related =
        vec![project.note("b.c", 1, 1), project.note("/usr/c.h", 1, 1)];
    update(&project, &mut report);
    project.write("a.c", "");
    assert_eq!(changes(&project, project.analyze(&["a.c"])).1, 0);
    assert_eq!(changes(&project, project.analyze(&["a.c", "b.c"])).1, 1);
}

#[test]
fn an_incomplete_run_leaves_the_baseline_alone() {
    let project = accepted(&[("a.c", "")]);
    project.write("a.c", "bug;");
    let mut report = project.analyze(&["a.c"]);
    report.runs[0].failures.push(project.failure());
    assert!(!update(&project, &mut report).contains("a.c"));
    assert_eq!(report.verdict(), Verdict::Incomplete);
    assert!(summary(&report).contains("The baseline was not updated"));
}

#[test]
fn a_baseline_survives_an_editor_and_a_move() {
    let text = fs::read_to_string(accepted(&[("src/é.c", "bug;")]).path(FILE)).unwrap();
    let clone = Project::new();
    clone.write("src/é.c", "bug;");
    clone.write(FILE, &format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!(changes(&clone, clone.analyze(&["src/é.c"])), (vec![], 0));
}

#[test]
fn a_bad_baseline_is_an_error_that_names_the_fix() {
    let project = Project::new();
    let error = || Baseline::read(&project.path(FILE)).err().unwrap().to_string();
    assert!(error().ends_with("does not exist; make it with --update-baseline"));
    for (contents, expected) in [
        ("<<<<<<< HEAD", "restore it, or remove it"),
        ("[]", "it has no known version"),
        (r#"{"version": 1, "findings": [{}]}"#, "missing field `file` at line 1"),
        (r#"{"version": 3, "findings": 7}"#, "upgrade CoreTrace"),
    ] {
        project.write(FILE, contents);
        assert!(error().contains(expected), "{}", error());
    }
}

#[test]
fn checked_runs_and_static_tools_share_a_baseline() {
    let project = accepted(&[("a.c", "bug;\nleak();\n")]);
    let ran = |line, message: &str| {
        project.report([project.checker().finds(line, 401).but(|it| it.message = message.into())])
    };
    update(&project, &mut ran(2, "lost by f"));
    update(&project, &mut project.analyze(&["a.c"]));
    project.write("a.c", "\nbug;\nleak();\nother();\n");
    assert_eq!(changes(&project, project.analyze(&["a.c"])), (vec![], 0));
    assert_eq!(changes(&project, ran(3, "lost by f")), (vec![], 0));
    assert_eq!(changes(&project, ran(3, "lost by g")), (vec![3], 0));
    assert_eq!(changes(&project, ran(4, "lost by f")), (vec![4], 0));

    // A run's silence fixes an entry only if it covered the file, or the line is gone.
    assert_eq!(changes(&project, project.report([project.checker().covering("a.c")])).1, 1);
    project.write("a.c", "bug;\n");
    assert_eq!(changes(&project, project.report([project.checker()])).1, 1);
}

#[test]
fn another_tools_finding_is_known_though_its_message_names_a_place() {
    let project = accepted(&[("a.c", "one;\n")]);
    let found = |size: u32, line: u32| {
        let file = project.path("a.c").display().to_string();
        let message = format!("size {size}, set at line {line} and {file}:{line}:7");
        project.report([project
            .tool("lint")
            .finds(1, 0)
            .but(|it| it.message = message)
            .covering("a.c")])
    };
    assert!(!update(&project, &mut found(8, 3)).contains(project.path("").to_str().unwrap()));
    assert_eq!(changes(&project, found(8, 40)), (vec![], 0));
    assert_eq!(changes(&project, found(9, 3)), (vec![1], 1));

    let mut unread = project.tool("lint").covering("a.c");
    unread.run.is_uninterpreted = true;
    assert_eq!(changes(&project, project.report([unread])).1, 0);
}

/// A run that hit one bug through a call in each of these files, and covered only those and `a.c`.
fn called_from(project: &Project, files: &[&str]) -> Report {
    let cause =
        |name| Cause { location: project.note(name, 1, 1).location, function: "main".into() };
    let checker =
        project.checker().finds(1, 416).but(|it| it.add_causes(files.iter().copied().map(cause)));
    project.report([files
        .iter()
        .fold(checker.covering("a.c"), |checker, name| checker.covering(name))])
}

#[test]
fn causes_are_joined_by_a_merge_and_dropped_only_by_a_run_that_covers_them() {
    let project = accepted(&[("a.c", "x;"), ("b.c", "b();"), ("c.c", "c();")]);
    update(&project, &mut called_from(&project, &["b.c"]));
    assert_eq!(changes(&project, called_from(&project, &["c.c"])), (vec![1], 0));
    let [b, c] = ["b.c", "c.c"].map(|it| text(&called_from(&project, &[it]), Format::Sarif));
    for logs in [[&*b, &*c], [&*c, &*b]] {
        assert_eq!(changes(&project, project.merge(&logs)), (vec![1], 0));
    }

    assert!(update(&project, &mut called_from(&project, &["c.c"])).contains("b();"));
    let mut covering_both = called_from(&project, &["c.c"]);
    covering_both.runs[0].covered_files.insert(project.path("b.c"));
    assert!(!update(&project, &mut covering_both).contains("b();"));
}

#[test]
fn an_update_keeps_what_another_added_since_it_began() {
    let project = accepted(&[("a.c", "one;\ntwo;\n")]);
    let path = project.path(FILE);
    let began = [1, 2].map(|line| (line, Baseline::read(&path).unwrap()));
    let hit = |line| project.report([project.checker().finds(line, 416).covering("a.c")]);
    for (line, baseline) in began {
        baseline.update(&mut hit(line), &path).unwrap();
    }
    assert_eq!([1, 2].map(|line| changes(&project, hit(line)).0.len()), [0, 0]);
}

#[test]
fn sarif_marks_a_new_cause_until_a_baseline_lists_it() {
    let project = accepted(&[("a.c", "x;"), ("b.c", "b();"), ("c.c", "c();")]);
    update(&project, &mut called_from(&project, &["b.c"]));
    let mut report = called_from(&project, &["b.c", "c.c"]);
    Baseline::read(&project.path(FILE)).unwrap().compare(&mut report);
    let marks = |report: &Report| text(report, Format::Sarif).matches("does not list").count();
    let mut merged = project.merge(&[&text(&report, Format::Sarif)]);
    assert_eq!([&report, &merged].map(marks), [1, 1]);
    update(&project, &mut report);
    Baseline::read(&project.path(FILE)).unwrap().compare(&mut merged);
    assert_eq!(marks(&merged), 0);
}
