//! From the journal's events to diagnostics: one for each bug, however often it was hit.

use std::path::{Path, PathBuf};

use coretrace_abi::journal::{self, Access, Event, Problem};
use coretrace_abi::kind::Kind;
use coretrace_abi::system_headers::normalize;
use coretrace_findings::{Diagnostic, Frame, Location, Related, Stack};

use super::{TOOL, rules};

/// Relative paths start at `base`. Of a bug's stacks the least are kept, and not the first, so
/// that the order in which tests ran does not show.
pub fn distinct(events: &[Event], base: &Path) -> Vec<Diagnostic> {
    let mut all: Vec<_> = events.iter().map(|event| diagnostic(event, base)).collect();
    all.sort();
    // All that tells bugs apart comes before the notes and stacks in that order.
    all.dedup_by(|a, b| {
        (&a.location, &a.rule_id, &a.message, &a.function)
            == (&b.location, &b.rule_id, &b.message, &b.function)
    });
    all
}

fn diagnostic(event: &Event, base: &Path) -> Diagnostic {
    let rule = rules::of(event.problem, event.access == Some(Access::Read));
    let is_about_block = matches!(event.problem, Problem::Error(Kind::Leak) | Problem::Reachable);
    let from_site = from_site(if is_about_block { &event.allocation } else { &event.at });
    let place = |frame: &journal::Frame| {
        location(frame, base).unwrap_or_else(|| without_line(resolve(&frame.module, base)))
    };
    let note = |frame: Option<&journal::Frame>, message: &str| {
        Some(Related { location: location(frame?, base)?, message: message.to_owned() })
    };

    // Every block from a wrapper such as `xmalloc` has one site. Without the caller, a known leak
    // would hide all new ones.
    let caller = from_site.iter().skip(1).find(|frame| frame.is_user_code);
    let caller = caller.filter(|_| event.problem == Problem::Error(Kind::Leak));
    let notes = match is_about_block {
        true => vec![note(caller, "called from here")],
        false => vec![
            note(self::from_site(&event.allocation).first(), "allocated here"),
            note(self::from_site(&event.release).first(), "released here"),
        ],
    };
    let stacks =
        [("at", &event.at), ("allocated", &event.allocation), ("released", &event.release)];
    Diagnostic {
        tool: TOOL.to_owned(),
        location: from_site.first().map_or(without_line(PathBuf::new()), place),
        message: message(event, &rule.summary, caller.and_then(|it| it.function.as_deref())),
        rule_id: rule.id,
        severity: rule.severity,
        cwe: rule.cwe,
        function: from_site.first().and_then(|frame| frame.function.clone()),
        related: notes.into_iter().flatten().collect(),
        stacks: (stacks.into_iter().filter(|(_, frames)| !frames.is_empty()))
            .map(|(label, frames)| stack(label, frames, base))
            .collect(),
    }
}

fn without_line(file: PathBuf) -> Location {
    Location { file, line: 0, column: 0 }
}

fn message(event: &Event, summary: &str, caller: Option<&str>) -> String {
    let access = event.access.map(|access| match access {
        Access::Read => "read ",
        Access::Write => "write ",
    });
    let variable = event.variable.as_ref().map(|name| format!(": '{name}'"));
    let caller = caller.map(|name| format!(", in a call from '{name}'"));
    [access, Some(summary), variable.as_deref(), caller.as_deref()].into_iter().flatten().collect()
}

/// The frames from the one that the runtime's own report names: the innermost of the user's.
fn from_site(frames: &[journal::Frame]) -> &[journal::Frame] {
    let with_line = frames.iter().position(|frame| frame.is_user_code && frame.position.is_some());
    &frames[with_line.or_else(|| frames.iter().position(|frame| frame.is_user_code)).unwrap_or(0)..]
}

fn stack(label: &str, frames: &[journal::Frame], base: &Path) -> Stack {
    let frame = |frame: &journal::Frame| Frame {
        function: frame.function.clone().unwrap_or_else(|| {
            format!("<unknown in {}>", frame.module.file_name().unwrap_or_default().display())
        }),
        location: location(frame, base),
    };
    Stack { label: label.to_owned(), frames: frames.iter().map(frame).collect() }
}

fn location(frame: &journal::Frame, base: &Path) -> Option<Location> {
    let at = frame.position.as_ref()?;
    Some(Location { file: resolve(&at.file, base), line: at.line, column: at.column })
}

pub fn resolve(file: &Path, base: &Path) -> PathBuf {
    normalize(&base.join(file))
}
