//! One result on the page, with its source and stacks.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::grouping::Group;
use crate::render::{lines, notes, origin};
use crate::source::Sources;
use crate::{Folders, Location, Stack, Standing, cwe, printable};

/// In characters, on each side of the place. A generated file can be all one line.
const WIDEST: usize = 240;

pub fn card(group: &Group, folders: &Folders, sources: &mut Sources) -> Markup {
    let (found, severity) = (group.lead(), group.severity());
    let facets = serde_json::json!(BTreeMap::from(super::facets(group)));
    let rule = group.members[0].run.rules.iter().find(|rule| rule.id == found.rule_id);
    let place = |location| html! { code .place { (printable(&lines::place(location, folders))) } };
    let notes = notes(group);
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
            (excerpt(&found.location, 2, sources))
            @for note in &notes {
                p .note { (place(&note.location)) " " (printable(&note.message)) }
                @if !is_on_line(&note.location, &found.location) { (excerpt(&note.location, 0, sources)) }
            }
            @for it in group.stacks() { (stack(it, folders, sources)) }
            @if let Some(rule) = rule.filter(|rule| !rule.summary.is_empty()) {
                p .rule { (printable(&rule.summary)) }
            }
        }
    }
}

fn is_on_line(a: &Location, b: &Location) -> bool {
    (&a.file, a.line) == (&b.file, b.line)
}

fn stack(stack: &Stack, folders: &Folders, sources: &mut Sources) -> Markup {
    html! {
        section .stack {
            h3 { (printable(&stack.label)) }
            table {
                @for (depth, frame) in stack.frames.iter().enumerate() {
                    @let place = frame.location.as_ref();
                    @let code = place.map(|it| sources.get(&it.file).code(it.line));
                    tr {
                        td { "#" (depth) }
                        td { (printable(&frame.function)) }
                        td .place { @if let Some(it) = place { (printable(&lines::place(it, folders))) } }
                        td { (start_of(&code.unwrap_or_default())) }
                    }
                }
            }
        }
    }
}

/// The line, with `margin` lines on each side; nothing, if the file lacks it.
fn excerpt(location: &Location, margin: u32, sources: &mut Sources) -> Markup {
    let source = sources.get(&location.file);
    let Some((before, rest)) = source.split_at(location) else { return html! {} };
    let word = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len());
    let marked = word.max(rest.chars().next().map_or(0, char::len_utf8));
    let (marked, after) = rest.split_at(if location.column == 0 { 0 } else { marked });
    let numbers = location.line.saturating_sub(margin)..=location.line + margin;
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
