//! From the journal's events to diagnostics: one for each bug, however often it was hit.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use coretrace_abi::journal::{self, Access, Event, Problem};
use coretrace_abi::kind::Kind;
use coretrace_abi::system_headers::normalize;
use coretrace_findings::{Diagnostic, Frame, Location, Related, Stack};

use super::names::bare;
use super::{TOOL, rules};

/// How many functions of a stack a message names, and so a baseline tells apart. With all of them,
/// each test that reaches a bug would be a finding of its own.
const CHAIN_LENGTH: usize = 3;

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

    // All bugs that go through a helper such as `xmalloc` have one site. Without the callers, a known
    // one would hide all new ones.
    let callers = match event.problem {
        // A stack runs out at a chance point of a recursion, and a reachable block is no bug.
        Problem::Error(Kind::StackOverflow) | Problem::Reachable => &[],
        _ => from_site.get(1..).unwrap_or_default(),
    };
    let function = from_site.first().and_then(|frame| frame.function.as_deref()).map(bare);
    let origin = if is_about_block { &[] } else { self::from_site(&event.allocation) };
    let message = [
        Some(headline(event, &rule.summary)),
        chain(callers, function.as_deref()).map(|names| format!(", in a call from {names}")),
        chain(origin, None).map(|names| format!("; allocated in {names}")),
    ];
    let caller = callers.iter().find(|frame| frame.is_user_code);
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
        message: message.into_iter().flatten().collect(),
        rule_id: rule.id,
        severity: rule.severity,
        cwe: rule.cwe,
        function,
        related: notes.into_iter().flatten().collect(),
        stacks: (stacks.into_iter().filter(|(_, frames)| !frames.is_empty()))
            .map(|(label, frames)| stack(label, frames, base))
            .collect(),
    }
}

fn without_line(file: PathBuf) -> Location {
    Location { file, line: 0, column: 0 }
}

fn headline(event: &Event, summary: &str) -> String {
    let direction = match event.access.filter(|_| summary.starts_with("access ")) {
        Some(Access::Read) => "read ",
        Some(Access::Write) => "write ",
        None => "",
    };
    let variable = event.variable.as_ref().map(|name| format!(": '{}'", bare(name)));
    format!("{direction}{summary}{}", variable.unwrap_or_default())
}

/// The user's innermost functions but `callee`. Each counts once, so a recursion's depth does not show.
fn chain(frames: &[journal::Frame], callee: Option<&str>) -> Option<String> {
    let mut seen = HashSet::<_>::from_iter(callee.map(str::to_owned));
    let names = (frames.iter().filter(|frame| frame.is_user_code))
        .filter_map(|frame| frame.function.as_deref().map(bare))
        .filter(|name| seen.insert(name.clone()));
    let quoted = Vec::from_iter(names.take(CHAIN_LENGTH).map(|name| format!("'{name}'")));
    (!quoted.is_empty()).then(|| quoted.join(" from "))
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

#[test]
fn only_an_access_has_a_direction() {
    let message = |kind| {
        let event = Event { access: Some(Access::Write), ..Event::of(Problem::Error(kind)) };
        diagnostic(&event, Path::new("/")).message
    };
    assert_eq!(message(Kind::StackOverflow), "thread that ran out of stack");
    assert_eq!(message(Kind::NullDereference), "write access through a null pointer");
}
