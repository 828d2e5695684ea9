//! The rules that have findings: how many each has in each file, and each one's help.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::grouping::Group;
use crate::{Folders, Rule, Severity, cwe, printable};

const COLUMNS: [(Severity, &str); 3] =
    [(Severity::Error, "Errors"), (Severity::Warning, "Warnings"), (Severity::Info, "Notes")];

/// The number of results for each of [`COLUMNS`].
type Counts = [usize; 3];

/// The rules are keyed by tool and id.
pub struct Rules<'a>(BTreeMap<(&'a str, &'a str), Tally<'a>>);

struct Tally<'a> {
    /// It names the rule's help on the page, since an id may be any text.
    number: usize,
    rule: Option<&'a Rule>,
    total: Counts,
    by_file: BTreeMap<String, Counts>,
}

impl<'a> Rules<'a> {
    pub fn of(results: &[Group<'a>], folders: &Folders) -> Rules<'a> {
        let mut rules = BTreeMap::new();
        for group in results {
            let number = rules.len();
            let tally = rules.entry(key(group)).or_insert_with(|| Tally {
                number,
                rule: group.rule(),
                total: Counts::default(),
                by_file: BTreeMap::new(),
            });
            let in_file = tally.by_file.entry(folders.shown(&group.lead().location.file));
            for counts in [&mut tally.total, in_file.or_default()] {
                for (count, (severity, _)) in counts.iter_mut().zip(COLUMNS) {
                    *count += usize::from(group.severity() == severity);
                }
            }
        }
        Rules(rules)
    }

    /// The worst rules come first, and under each its worst files.
    pub fn table(&self) -> Markup {
        let mut rules = Vec::from_iter(&self.0);
        rules.sort_by_key(|(_, tally)| Reverse(tally.total));
        html! {
            details #overview open {
                summary { "By rule and file" }
                div {
                    table {
                        thead { tr { th { "Rule and file" } @for (_, name) in COLUMNS { th { (name) } } } }
                        @for (&(tool, id), tally) in rules { (tally.rows(tool, id)) }
                    }
                }
            }
        }
    }

    /// The button that shows the help of a result's rule, if it has any.
    pub fn help_button(&self, group: &Group) -> Option<Markup> {
        self.0.get(&key(group))?.help_button()
    }

    /// Each help is on the page once, however many findings its rule has.
    pub fn help(&self) -> Markup {
        html! {
            @for tally in self.0.values() {
                @if let Some(rule) = tally.explained_rule() {
                    section .help id=(tally.help_id()) popover {
                        h2 {
                            (printable(&rule.id))
                            @if let Some(number) = rule.cwe { " " span { (cwe::name(number)) } }
                        }
                        p { (printable(&rule.summary)) }
                        pre { @for line in rule.explanation.lines() { (printable(line)) "\n" } }
                    }
                }
            }
        }
    }
}

fn key<'a>(group: &Group<'a>) -> (&'a str, &'a str) {
    (&group.lead().tool, &group.lead().rule_id)
}

impl Tally<'_> {
    /// Each row has a button that sets the filters to what the row counts.
    fn rows(&self, tool: &str, id: &str) -> Markup {
        let button = |label: &str, file: &str| {
            let filters = [("tool", tool), ("rule", id), ("file", file)];
            let filters = BTreeMap::from(filters.map(|(name, value)| (name, printable(value))));
            html! { button data-filters=(serde_json::json!(filters)) { (printable(label)) } }
        };
        let cells = |counts: &Counts| {
            html! {
                @for (&count, (severity, _)) in counts.iter().zip(COLUMNS) {
                    td .(severity) { @if count > 0 { (count) } }
                }
            }
        };
        let mut files = Vec::from_iter(self.by_file.iter().filter(|(file, _)| !file.is_empty()));
        files.sort_by_key(|&(_, counts)| Reverse(counts));
        html! {
            tbody {
                tr {
                    th {
                        (button(if id.is_empty() { tool } else { id }, ""))
                        @if !id.is_empty() { " " span { (printable(tool)) } }
                        @if let Some(help) = self.help_button() { " " (help) }
                    }
                    (cells(&self.total))
                }
                @for (file, counts) in files { tr { td { (button(file, file)) } (cells(counts)) } }
            }
        }
    }

    fn explained_rule(&self) -> Option<&Rule> {
        self.rule.filter(|rule| !rule.explanation.is_empty())
    }

    fn help_id(&self) -> String {
        format!("help-{}", self.number)
    }

    fn help_button(&self) -> Option<Markup> {
        self.explained_rule().map(|_| html! { button popovertarget=(self.help_id()) { "Help" } })
    }
}
