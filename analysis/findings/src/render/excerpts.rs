//! Findings with their source lines, for a terminal.

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Renderer, Snippet};

use super::{lines, markers, notes, origin, path};
use crate::printable::is_unsafe;
use crate::source::Sources;
use crate::{Folders, Location, Report, Severity, printable};

#[derive(Clone, Copy, Debug)]
pub struct Terminal {
    pub has_colour: bool,
    pub width: usize,
}

pub fn render(report: &Report, terminal: Terminal) -> String {
    let renderer = if terminal.has_colour { Renderer::styled() } else { Renderer::plain() };
    let renderer = renderer.term_width(terminal.width);
    let mut sources = report.sources();
    let mut text = String::new();
    // Among several tools, a rule's id does not say whose it is.
    let names_tools = report.runs.len() > 1;
    for result in report.results() {
        let (found, notes) = (result.lead(), notes(&result));
        let level = match result.severity() {
            Severity::Info => Level::INFO,
            Severity::Warning => Level::WARNING,
            Severity::Error => Level::ERROR,
        };
        let mut excerpt = |location| excerpt(location, &report.folders, &mut sources);
        let is_enough = !names_tools && !found.rule_id.is_empty();
        let id = printable(&if is_enough { found.rule_id.clone() } else { origin(found) });
        let title = level.primary_title(printable(&found.message) + &markers(&result));
        let mut groups = vec![title.id(id).elements(found.place().map(&mut excerpt))];
        groups.extend(notes.iter().map(|note| {
            Level::NOTE.secondary_title(printable(&note.message)).element(excerpt(&note.location))
        }));
        text += &renderer.render(&groups);
        let path = path::render(&result, &notes, &report.folders, Some(&mut sources));
        text += &format!("\n{path}{}\n", lines::stacks(&result, &report.folders));
    }
    text
}

/// The line, with the word at the column underlined; or only the place, if the file lacks it.
fn excerpt(location: &Location, folders: &Folders, sources: &mut Sources) -> Element<'static> {
    let Some((before, rest)) = sources.get(&location.file).split_at(location) else {
        return Origin::path(printable(&lines::place(location, folders))).into();
    };
    // One character for another, so that the column stays true.
    let [before, rest] = [before, rest].map(|text| text.replace(is_unsafe, "\u{fffd}"));
    let word = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len());
    let underline = AnnotationKind::Primary.span(before.len()..before.len() + word);
    Snippet::source(before + &rest)
        .path(printable(&folders.shown(&location.file)))
        .line_start(location.line as usize)
        .annotation(underline)
        .into()
}
