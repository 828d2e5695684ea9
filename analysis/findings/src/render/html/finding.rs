//! One result on the page, with its source, path and stacks.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::rules::Rules;
use crate::grouping::{Group, Member};
use crate::render::{lines, origin};
use crate::source::Sources;
use crate::{Diagnostic, Folders, Location, Standing, cwe, printable};

/// How many characters are shown on each side of the place, since a generated file can be all one
/// line.
const WIDEST: usize = 240;
/// How many lines are shown above and below the place.
const MARGIN: u32 = 2;
/// More are a whole path through the program, which would bury the next finding.
const MOST_OPEN_NOTES: usize = 4;
/// A longer path starts folded, for the same reason.
const MOST_OPEN_STEPS: usize = 8;

/// A frame's function or a note's message, and its place.
type Step<'a> = (&'a str, Option<&'a Location>);

pub fn card(group: &Group, rules: &Rules, folders: &Folders, sources: &mut Sources) -> Markup {
    let (found, severity) = (group.lead(), group.severity());
    let facets = serde_json::json!(BTreeMap::from(super::facets(group, folders)));
    let summary = group.rule().map(|it| &it.summary).filter(|it| !found.message.contains(*it));
    let (path, help) = (group.path(), rules.help_button(group));
    let place = |location| html! { code .place { (printable(&lines::place(location, folders))) } };
    let (notes, stacks) = (notes(group), group.stacks());
    html! {
        details .finding .(severity) open[!group.is_known()] data-facets=(facets) {
            summary {
                span .heading {
                    span .badge.severity { (severity) }
                    @if group.is_confirmed { span .badge.confirmed { "confirmed" } }
                    @match group.standing() {
                        Some(Standing::Known) => span .badge.known { "baseline" },
                        Some(Standing::New) => span .badge.new { "new" },
                        None => {},
                    }
                    span .message { (printable(&found.message)) }
                }
                span .facts {
                    @if let Some(location) = found.place() { (place(location)) " " }
                    @if let Some(function) = &found.function { span { "in " code { (printable(function)) } } " " }
                    span { (printable(&origin(found))) } " "
                    @if let Some(number) = found.cwe { span { (cwe::name(number)) } }
                }
            }
            (excerpt(&found.location, sources))
            @for other in group.others() {
                @let said = other.diagnostic();
                p .other .confirmed[other.is_hit()] {
                    strong { @if other.is_hit() { "Confirmed by a run" } @else { "Also reported" } } " "
                    (printable(&said.message)) " " span { (printable(&origin(said))) }
                }
            }
            @for stack in &stacks {
                @let frames = stack.frames.iter().map(|it| (it.function.as_str(), it.location.as_ref()));
                (steps("stack", &stack.label, frames.collect(), true, folders, sources))
            }
            @if !notes.is_empty() {
                @let is_open = notes.len() <= MOST_OPEN_NOTES;
                (steps("notes", "related places", notes, is_open, folders, sources))
            }
            @if !path.is_empty() {
                @let before = path.iter().map(|it| (it.message.as_str(), Some(&it.location)));
                @let all = before.chain([(found.message.as_str(), found.place())]).collect();
                (steps("path", "path", all, path.len() <= MOST_OPEN_STEPS, folders, sources))
            }
            @if let Some(fix) = group.fix() {
                p .fix { strong { "Fix" } " " (printable(&fix.description)) }
            }
            @if summary.is_some() || help.is_some() {
                p .rule {
                    @if let Some(summary) = summary { (printable(summary)) " " }
                    @if let Some(help) = help { (help) }
                }
            }
        }
    }
}

/// The related places of all members, but for those of a member's own stacks.
fn notes<'a>(group: &Group<'a>) -> Vec<Step<'a>> {
    let of = |found: &'a Diagnostic| {
        let frames = || found.stacks.iter().flat_map(|stack| &stack.frames);
        let notes = found.related.iter().map(|it| (it.message.as_str(), Some(&it.location)));
        notes.filter(move |(_, place)| frames().all(|frame| frame.location.as_ref() != *place))
    };
    group.members.iter().map(Member::diagnostic).flat_map(of).collect()
}

fn steps(
    class: &str,
    label: &str,
    steps: Vec<Step>,
    is_open: bool,
    folders: &Folders,
    sources: &mut Sources,
) -> Markup {
    html! {
        details .steps .(class) open[is_open] {
            summary { (printable(label)) @if !is_open { " (" (steps.len()) ")" } }
            table {
                @for (words, place) in steps {
                    @let code = place.map(|it| sources.get(&it.file).code(it.line));
                    tr {
                        td { (printable(words)) }
                        td { @if let Some(it) = place { (printable(&lines::place(it, folders))) } }
                        td { (start_of(&code.unwrap_or_default())) }
                    }
                }
            }
        }
    }
}

/// The line and its neighbours; nothing, if the file lacks it.
fn excerpt(location: &Location, sources: &mut Sources) -> Markup {
    let source = sources.get(&location.file);
    let Some((before, rest)) = source.split_at(location) else { return html! {} };
    let word = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len());
    let marked = word.max(rest.chars().next().map_or(0, char::len_utf8));
    let (marked, after) = rest.split_at(if location.column == 0 { 0 } else { marked });
    let numbers = location.line.saturating_sub(MARGIN)..=location.line + MARGIN;
    html! {
        pre .excerpt {
            @for (number, text) in numbers.filter_map(|it| Some((it, source.text(it)?))) {
                @if number == location.line {
                    span .here data-line=(number) {
                        (end_of(&before)) mark { (start_of(marked)) } (start_of(after)) "\n"
                    }
                } @else {
                    span data-line=(number) { (start_of(&text)) "\n" }
                }
            }
        }
    }
}

fn start_of(text: &str) -> String {
    match text.char_indices().nth(WIDEST) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

fn end_of(text: &str) -> String {
    match text.char_indices().nth_back(WIDEST) {
        Some((start, _)) => format!("…{}", printable(&text[start..])),
        None => printable(text),
    }
}
