//! Reports of generated findings, through SARIF, baselines and every format.

use coretrace_findings::baseline::Baseline;
use coretrace_findings::render::{Format, Terminal, render};
use coretrace_findings::{Diagnostic, FailOn, Location, Related, Report, Severity, Verdict};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

use crate::project::{Project, parsed, text};

const FILES: &[&str] = &["a.c", "dir/b c%20#.c", "gone/é.h"];
const SOURCE: &str = "bug(1);\n\tbug(1);\r\n\nx = \"é😀\u{202e}\x07\"; /* one\ntwo */ bug(2);";
const WORDS: &str = "[a-c{}0<&\"\\\\\n\x1bé😀 ]{0,8}";

fn location() -> impl Strategy<Value = Location> {
    let number = || prop_oneof![8 => 1..6_u32, 1 => Just(u32::MAX)];
    (select(FILES), number(), number()).prop_map(|(file, line, column)| Location {
        file: file.into(),
        line,
        column,
    })
}

/// Its paths are relative.
fn diagnostic() -> impl Strategy<Value = Diagnostic> {
    let related =
        || (location(), WORDS).prop_map(|(location, message)| Related { location, message });
    let severity = select(&[Severity::Info, Severity::Warning, Severity::Error][..]);
    let cwe = option::of(select(&[415, 416, 476][..]));
    let names = ("one|two|checker", "r1|r2|", WORDS, option::of("f|g<int>"));
    (names, location(), severity, cwe, vec(related(), 0..2), vec(related(), 0..3)).prop_map(
        |((tool, rule_id, message, function), location, severity, cwe, related, path)| Diagnostic {
            tool,
            location,
            rule_id,
            severity,
            message,
            cwe,
            function,
            related,
            stacks: Vec::new(),
            causes: Vec::new(),
            path,
            fix: None,
        },
    )
}

thread_local! {
    static PROJECT: Project = {
        let project = Project::new();
        FILES[..2].iter().for_each(|name| project.write(name, SOURCE));
        project
    };
}

fn report(found: &[Diagnostic]) -> Report {
    PROJECT.with(|project| {
        let mut runs =
            [project.checker(), project.tool("one"), project.tool("two")].map(|it| it.run);
        for mut found in found.iter().cloned() {
            let notes = found.related.iter_mut().chain(&mut found.path);
            let places = notes.map(|it| &mut it.location).chain([&mut found.location]);
            places.for_each(|place| place.file = project.path("").join(&place.file));
            runs.iter_mut().find(|run| run.tool == found.tool).unwrap().findings.push(found.into());
        }
        Report::new(runs.into(), project.folders(), FailOn::Error)
    })
}

fn merged(logs: &[&str]) -> Report {
    PROJECT.with(|project| project.merge(logs))
}

fn diagnostics(report: &Report) -> Vec<&Diagnostic> {
    report.findings().map(|finding| &finding.diagnostic).collect()
}

proptest! {
    #[test]
    fn sarif_gives_back_every_finding_and_merges_with_itself(found in vec(diagnostic(), 0..6)) {
        let report = report(&found);
        let log = text(&report, Format::Sarif);
        let again = merged(&[&log, &log]);
        prop_assert_eq!(diagnostics(&again), diagnostics(&report));
        prop_assert_eq!(again.verdict(), report.verdict());
    }

    #[test]
    fn a_baseline_accepts_its_own_findings_and_no_other(found in vec(diagnostic(), 0..6), more in diagnostic()) {
        let path = PROJECT.with(|project| project.path("known.json"));
        _ = std::fs::remove_file(&path);
        Baseline::default().update(&mut report(&found), &path).unwrap();
        let baseline = Baseline::read(&path).unwrap();
        let new_ones = |found: &[Diagnostic]| {
            let mut report = report(found);
            baseline.compare(&mut report);
            report.findings().filter(|finding| !finding.is_known()).count()
        };
        prop_assert_eq!(new_ones(&found), 0);
        prop_assert_eq!(new_ones(&[&found[..], &[more]].concat()), 1);
        prop_assert_eq!(new_ones(&[&found[..], &found].concat()), found.len());
    }

    #[test]
    fn every_format_agrees_and_none_can_steer_a_terminal(found in vec(diagnostic(), 0..4), width in 0..100_usize) {
        let report = report(&found);
        let listed = parsed(&report, Format::Json)["diagnostics"].as_array().unwrap().len();
        let [lines, page] = [Format::Text, Format::Html].map(|format| text(&report, format));
        let excerpts = render(&report, Format::Text, Some(Terminal { has_colour: false, width }));
        prop_assert_eq!(page.matches("data-facets=").count(), listed);
        let is_finding = |line: &&str| {
            !line.starts_with("  ") && !line.split_once(": ").unwrap().1.starts_with("note: ")
        };
        prop_assert_eq!(lines.lines().filter(is_finding).count(), listed);
        for shown in [lines, page, excerpts] {
            prop_assert!(!shown.contains(['\x1b', '\x07', '\u{202e}']), "{}", shown);
        }
        let has_error = found.iter().any(|it| it.severity == Severity::Error);
        prop_assert_eq!(report.verdict() == Verdict::Findings, has_error);
    }
}
