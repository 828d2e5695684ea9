//! The report as one page that needs no other file. Templates escape all that they are given.

mod finding;
mod rules;
mod stack_use;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::{counted, summary};
use crate::grouping::Group;
use crate::{Diagnostic, Folders, Report, Severity, ToolKind, ToolRun, Verdict, printable};
use rules::Rules;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("filters.js");

pub fn render(report: &Report) -> String {
    let mut results = report.results();
    results.sort_by_key(|it| {
        (it.is_known(), Reverse(it.severity()), !it.is_confirmed, &it.lead().location)
    });
    let mut sources = report.sources();
    let rules = Rules::of(&results, &report.folders);
    let project = report.folders.base.file_name().unwrap_or_default().to_string_lossy();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy());
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "CoreTrace report: " (printable(&project)) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { "CoreTrace report " span { (printable(&project)) } }
                    (verdict(report, &results))
                    (counts(report, &results))
                }
                main {
                    (gaps(report))
                    @if !results.is_empty() { (rules.table()) (filters(&results, &report.folders)) }
                    @for group in &results {
                        (finding::card(group, &rules, &report.folders, &mut sources)) "\n"
                    }
                    p #nothing hidden { "No finding matches these filters." }
                    (stack_use::section(report))
                    (tools(report))
                    (rules.help())
                }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string() + "\n"
}

/// A second defence: the page loads nothing, and runs no script but its own.
fn policy() -> String {
    let [style, script] = [STYLE, SCRIPT].map(|it| BASE64_STANDARD.encode(Sha256::digest(it)));
    format!("default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'")
}

fn verdict(report: &Report, results: &[Group]) -> Markup {
    let (class, word) = match report.verdict() {
        Verdict::Clean => ("passed", "Passed"),
        Verdict::Findings => ("failed", "Failed"),
        Verdict::Incomplete => ("incomplete", "Incomplete"),
    };
    let fails = |it: &&Group| it.new_severity().is_some_and(|it| report.fail_on.includes(it));
    let reason = summary::gate(report).unwrap_or_else(|| match report.verdict() {
        Verdict::Findings => {
            let failing = results.iter().filter(fails).count();
            format!(
                "{} fail{} the gate.",
                counted(failing, "finding"),
                if failing == 1 { "s" } else { "" }
            )
        }
        _ => "No finding fails the gate.".into(),
    });
    html! { p #verdict .(class) { strong { (word) } " " (printable(&reason)) } }
}

fn counts(report: &Report, results: &[Group]) -> Markup {
    let count = |holds: &dyn Fn(&Group) -> bool| results.iter().filter(|it| holds(it)).count();
    let mut tiles = vec![
        ("error", "Errors", count(&|it| it.severity() == Severity::Error)),
        ("warning", "Warnings", count(&|it| it.severity() == Severity::Warning)),
        ("info", "Notes", count(&|it| it.severity() == Severity::Info)),
    ];
    let has = |kind| report.runs.iter().any(|run| run.kind == kind);
    if has(ToolKind::Static) && has(ToolKind::Checked) {
        tiles.push(("confirmed", "Confirmed by a run", count(&|it| it.is_confirmed)));
    }
    if results.iter().any(|it| it.standing().is_some()) {
        tiles.push(("known", "In the baseline", count(&|it| it.is_known())));
    }
    tiles.extend(report.comparison.map(|it| ("fixed", "Fixed", it.fixed)));
    html! {
        dl #counts {
            @for (class, name, count) in tiles {
                div .(class) .none[count == 0] { dt { (name) } dd { (count) } }
            }
        }
    }
}

/// What the counts leave out.
fn gaps(report: &Report) -> Markup {
    html! {
        @if !report.is_complete() {
            section .gap {
                h2 { "Work that was not done" }
                @for failure in report.failures() {
                    p { (printable(&failure.heading(|file| report.folders.shown(file)))) }
                    @if !failure.details.is_empty() { (verbatim(&failure.details)) }
                }
            }
        }
        @for run in report.runs.iter().filter(|run| run.is_uninterpreted) {
            section .gap {
                h2 { "Output of " (printable(&run.tool)) ", not interpreted" }
                p { "No count includes it, and it may describe bugs." }
                (verbatim(run.output.iter().map(|output| &output.text)))
            }
        }
    }
}

fn verbatim<'a>(texts: impl IntoIterator<Item = &'a String>) -> Markup {
    html! { pre { @for line in texts.into_iter().flat_map(|it| it.lines()) { (printable(line)) "\n" } } }
}

/// The values by which each filter finds a result.
fn facets(group: &Group, folders: &Folders) -> [(&'static str, BTreeSet<String>); 5] {
    let each = |part: fn(&Diagnostic) -> &str| {
        let parts = group.members.iter().map(|it| part(it.diagnostic()));
        parts.filter(|it| !it.is_empty()).map(printable).collect()
    };
    let standing = group.standing().map(|_| if group.is_known() { "baseline" } else { "new" });
    let statuses = standing.into_iter().chain(group.is_confirmed.then_some("confirmed"));
    [
        ("severity", [group.severity().to_string()].into()),
        ("tool", each(|it| &it.tool)),
        ("rule", each(|it| &it.rule_id)),
        (
            "file",
            group.lead().place().iter().map(|it| printable(&folders.shown(&it.file))).collect(),
        ),
        ("status", statuses.map(String::from).collect()),
    ]
}

fn filters(results: &[Group], folders: &Folders) -> Markup {
    let mut menus =
        facets(&results[0], folders).map(|(name, _)| (name, BTreeMap::<_, usize>::new()));
    for group in results {
        for ((_, menu), (_, values)) in menus.iter_mut().zip(facets(group, folders)) {
            values.into_iter().for_each(|value| *menu.entry(value).or_default() += 1);
        }
    }
    html! {
        // The script shows it, as it is of no use without.
        form #filters hidden {
            @for (name, menu) in menus.iter().filter(|(_, menu)| !menu.is_empty()) {
                label {
                    (name)
                    select name=(name) {
                        option value="" { "All" }
                        @for (value, count) in menu { option value=(value) { (value) " (" (count) ")" } }
                    }
                }
            }
            label .search { "search" input type="search" name="text" placeholder="File, function or message"; }
            output name="shown" {}
        }
    }
}

fn tools(report: &Report) -> Markup {
    let state = |run: &ToolRun| match (run.failures.is_empty(), run.is_uninterpreted) {
        (false, _) => "Incomplete",
        (true, true) => "Output not interpreted",
        (true, false) => "Complete",
    };
    html! {
        section #tools {
            h2 { "Tools" }
            table {
                tr { th { "Tool" } th { "Version" } th { "Kind" } th { "Findings" } th { "State" } }
                @for run in &report.runs {
                    tr {
                        td { (printable(&run.tool)) }
                        td { (printable(run.version.as_deref().unwrap_or_default())) }
                        td { @if run.kind == ToolKind::Static { "Static" } @else { "Checked run" } }
                        td { @if run.is_uninterpreted { "Unknown" } @else { (run.findings.len()) } }
                        td { (state(run)) }
                    }
                }
                @for tool in &report.skipped_tools {
                    tr .skipped { td { (printable(tool)) } td colspan="3" {} td { "Skipped: not installed" } }
                }
            }
        }
    }
}
