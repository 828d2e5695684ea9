//! From the journal's events to diagnostics: one for each bug, however often it was hit.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use coretrace_abi::journal::{self, Access, Event, Problem};
use coretrace_abi::kind::Kind;
use coretrace_abi::paths::lexically_normal;
use coretrace_findings::names::bare;
use coretrace_findings::{
    Cause, Diagnostic, Finding, FormerIdentity, Frame, Location, Related, Stack,
};

use super::binaries::Binaries;
use super::comments::Hit;
use super::wrappers::Wrappers;
use super::{TOOL, comments, rules};

/// How many functions of a backtrace a message names, and so a baseline tells apart. With all of
/// them, each test that reaches a bug would be a finding of its own.
const CHAIN_LENGTH: usize = 3;

const IN_WRAPPER: &str = "allocated here, and handed to the caller";

/// Returns a finding for each bug that no comment accepts. It keeps the backtraces that sort first,
/// so that the order in which tests ran does not show. Relative paths start at `base`.
pub fn distinct(events: &[Event], base: &Path) -> Vec<Finding> {
    let mut placer = Placer { base, binaries: Binaries::default(), wrappers: Wrappers::default() };
    let mut all = comments::unaccepted(events.iter().map(|event| placer.hit(event)).collect());
    all.sort_by(|a, b| a.diagnostic.cmp(&b.diagnostic));
    // Repeats are adjacent, since the order compares all that tells bugs apart before the notes.
    all.dedup_by(|later, first| {
        let (a, b) = (&later.diagnostic, &first.diagnostic);
        let is_repeat = (&a.location, &a.rule_id, &a.message, &a.function)
            == (&b.location, &b.rule_id, &b.message, &b.function);
        if is_repeat {
            first.absorb(later);
        }
        is_repeat
    });
    all
}

struct Placer<'a> {
    base: &'a Path,
    binaries: Binaries,
    wrappers: Wrappers,
}

impl Placer<'_> {
    fn hit(&mut self, event: &Event) -> Hit {
        let (frames, in_wrappers) = self.frames_from_bug(event);
        let mut found = diagnostic(event, frames, self.base);
        let wrapper_lines =
            Vec::from_iter(in_wrappers.iter().filter_map(|frame| location(frame, self.base)));
        for location in wrapper_lines.iter().cloned() {
            found.related.push(Related { location, message: IN_WRAPPER.into() });
        }
        // The wrappers are causes, so that a known leak of the caller cannot hide a new one inside
        // them.
        found.add_causes(in_wrappers.into_iter().map(|frame| self.cause(frame)));
        let stacks =
            [("at", &event.at), ("allocated", &event.allocation), ("released", &event.release)];
        let stacks = stacks.into_iter().filter(|(_, frames)| !frames.is_empty());
        found.stacks = stacks.map(|(label, frames)| self.stack(label, frames)).collect();
        if let Some((site, callers)) = frames.split_first().filter(|_| has_exact_site(event)) {
            if lacks_line(site) {
                found.function = Some(self.binaries.address(site));
            }
            // Callers without lines may lack names too, so more of them are needed to tell bugs
            // apart.
            let callers = Vec::from_iter(callers.iter().filter(|frame| frame.is_user_code));
            let count =
                if callers.first().is_some_and(|it| lacks_line(it)) { CHAIN_LENGTH } else { 1 };
            found.add_causes(callers.into_iter().take(count).map(|frame| self.cause(frame)));
        }
        let former = self.former_identity(event);
        let has_changed = (&former.location, &former.function, &former.message)
            != (&found.location, &found.function, &found.message);
        let mut finding = Finding::from(found);
        finding.former_identities.extend(has_changed.then_some(former));
        Hit { finding, description: description(event, frames), wrapper_lines }
    }

    /// Returns the backtrace from the frame that has the bug, and the wrappers that were passed
    /// over.
    fn frames_from_bug<'e>(
        &mut self,
        event: &'e Event,
    ) -> (&'e [journal::Frame], Vec<&'e journal::Frame>) {
        let (mut frames, mut passed) = (self.frames_from_site(subject(event)), Vec::new());
        while let [site, callers @ ..] = frames
            && event.problem == Problem::Error(Kind::Leak)
            && callers.iter().any(|frame| frame.is_user_code)
        {
            let (name, call) = (site.function.as_deref().map(bare), location(site, self.base));
            if !self.wrappers.is_wrapper(&name.unwrap_or_default(), call.as_ref()) {
                break;
            }
            passed.push(site);
            frames = self.frames_from_site(callers);
        }
        (frames, passed)
    }

    /// A stripped library's bugs are its own, and not those of the nearest caller that has a line.
    fn frames_from_site<'e>(&self, frames: &'e [journal::Frame]) -> &'e [journal::Frame] {
        let rest = from_site(frames);
        let passed = &frames[..frames.len() - rest.len()];
        let is_stripped = |frame| lacks_line(frame) && self.binaries.is_stripped(frame);
        passed.iter().position(is_stripped).map_or(rest, |start| &frames[start..])
    }

    fn cause(&self, frame: &journal::Frame) -> Cause {
        let function = match &frame.function {
            Some(name) if !lacks_line(frame) => bare(name),
            _ => self.binaries.address(frame),
        };
        Cause { location: place(frame, self.base), function }
    }

    fn stack(&self, label: &str, frames: &[journal::Frame]) -> Stack {
        let frame = |frame: &journal::Frame| Frame {
            function: match &frame.function {
                _ if lacks_line(frame) => self.binaries.address(frame),
                Some(name) => name.clone(),
                None => {
                    let module = frame.module.file_name().unwrap_or_default();
                    format!("<unknown in {}>", module.display())
                }
            },
            location: location(frame, self.base),
        };
        Stack { label: label.to_owned(), frames: frames.iter().map(frame).collect() }
    }

    /// Returns the identity that version 1 of the baseline gave the event. That version knew
    /// neither wrappers, offsets, suspicions nor separate debug files.
    fn former_identity(&self, event: &Event) -> FormerIdentity {
        let [at, allocation] =
            [&event.at, &event.allocation].map(|it| self.without_debug_files(it));
        let problem = match event.problem {
            Problem::Suspected(kind) => Problem::Error(kind),
            other => other,
        };
        let event = Event { problem, at, allocation, ..event.clone() };
        let Diagnostic { location, function, message, .. } =
            diagnostic(&event, from_site(subject(&event)), self.base);
        FormerIdentity { location, function, message }
    }

    fn without_debug_files(&self, frames: &[journal::Frame]) -> Vec<journal::Frame> {
        let mut bare_frames = Vec::new();
        // The frames of inlined calls share an address, and the last has the function's symbol.
        for inlined in frames.chunk_by(|a, b| (&a.module, a.offset) == (&b.module, b.offset)) {
            let last = &inlined[inlined.len() - 1];
            if last.position.is_some() && self.binaries.is_stripped(last) {
                let function = self.binaries.function_start(last).and(last.function.clone());
                let last = last.clone();
                bare_frames.push(journal::Frame {
                    function,
                    position: None,
                    is_user_code: true,
                    ..last
                });
            } else {
                bare_frames.extend_from_slice(inlined);
            }
        }
        bare_frames
    }
}

fn is_about_block(event: &Event) -> bool {
    matches!(event.problem, Problem::Error(Kind::Leak) | Problem::Reachable)
}

/// The backtrace in which the finding is placed.
fn subject(event: &Event) -> &[journal::Frame] {
    if is_about_block(event) { &event.allocation } else { &event.at }
}

/// A stack runs out at a chance point of a recursion, and a reachable block is no bug.
fn has_exact_site(event: &Event) -> bool {
    !matches!(event.problem, Problem::Error(Kind::StackOverflow) | Problem::Reachable)
}

fn lacks_line(frame: &journal::Frame) -> bool {
    frame.is_user_code && frame.position.is_none()
}

/// Makes a diagnostic at the first frame of `from_site`, without backtraces or causes.
fn diagnostic(event: &Event, from_site: &[journal::Frame], base: &Path) -> Diagnostic {
    let rule = rules::of(event.problem, event.access == Some(Access::Read));
    let is_about_block = is_about_block(event);
    let note = |frame: Option<&journal::Frame>, message: &str| {
        Some(Related { location: location(frame?, base)?, message: message.to_owned() })
    };

    let caller = callers(event, from_site).iter().find(|frame| frame.is_user_code);
    let notes = match is_about_block {
        true => vec![note(caller, "called from here")],
        false => vec![
            note(self::from_site(&event.allocation).first(), "allocated here"),
            note(self::from_site(&event.release).first(), "released here"),
        ],
    };
    Diagnostic {
        tool: TOOL.to_owned(),
        location: from_site.first().map(|frame| place(frame, base)).unwrap_or_default(),
        message: qualifiers(event) + &description(event, from_site),
        rule_id: rule.id,
        severity: rule.severity,
        cwe: rule.cwe,
        function: function(from_site),
        related: notes.into_iter().flatten().collect(),
        stacks: Vec::new(),
        causes: Vec::new(),
        path: Vec::new(),
        fix: None,
    }
}

/// The frame's line, or else its module.
fn place(frame: &journal::Frame, base: &Path) -> Location {
    let module = || Location { file: resolve(&frame.module, base), ..Location::default() };
    location(frame, base).unwrap_or_else(module)
}

fn function(from_site: &[journal::Frame]) -> Option<String> {
    from_site.first()?.function.as_deref().map(bare)
}

/// The frames that tell apart bugs with one site, as all that go through a helper have. Without
/// them, a known bug would hide every new one.
fn callers<'a>(event: &Event, from_site: &'a [journal::Frame]) -> &'a [journal::Frame] {
    from_site.get(1..).filter(|_| has_exact_site(event)).unwrap_or_default()
}

/// The words that start a message, and say how certain the error is and which way the access went.
fn qualifiers(event: &Event) -> String {
    // Unmarked, a suspicion would stand for an error at the same place, in reports and baselines.
    let certainty = if matches!(event.problem, Problem::Suspected(_)) { "possible " } else { "" };
    let direction = match event.access.filter(|_| rules::is_access(event.problem)) {
        Some(Access::Read) => "read ",
        Some(Access::Write) => "write ",
        None => "",
    };
    format!("{certainty}{direction}")
}

/// The rest of a message after its [`qualifiers`].
fn description(event: &Event, from_site: &[journal::Frame]) -> String {
    let mut text = rules::of(event.problem, false).summary;
    if let Some(name) = &event.variable {
        text += &format!(": '{}'", bare(name));
    }
    if let Some(names) = chain(callers(event, from_site), function(from_site).as_deref()) {
        text += &format!(", in a call from {names}");
    }
    if !is_about_block(event)
        && let Some(names) = chain(self::from_site(&event.allocation), None)
    {
        text += &format!("; allocated in {names}");
    }
    text
}

/// Names the user's innermost functions except `callee`. Each counts once, so that the depth of a
/// recursion does not show.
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

fn location(frame: &journal::Frame, base: &Path) -> Option<Location> {
    let at = frame.position.as_ref()?;
    Some(Location { file: resolve(&at.file, base), line: at.line, column: at.column })
}

pub fn resolve(file: &Path, base: &Path) -> PathBuf {
    lexically_normal(&base.join(file))
}

#[test]
fn only_an_access_has_a_direction() {
    let message = |kind| {
        let event = Event { access: Some(Access::Write), ..Event::of(Problem::Error(kind)) };
        diagnostic(&event, &[], Path::new("/")).message
    };
    assert_eq!(message(Kind::StackOverflow), "thread that ran out of stack");
    assert_eq!(message(Kind::NullDereference), "write access through a null pointer");
}

#[test]
fn a_suspicion_does_not_stand_for_an_error_at_its_place() {
    let kind = Kind::HeapBufferOverflow;
    let events = [Problem::Suspected(kind), Problem::Error(kind)].map(Event::of);
    assert_eq!(distinct(&events, Path::new("/")).len(), 2);
}

#[test]
fn a_suspicion_was_an_error_in_version_1() {
    let kind = Kind::HeapBufferOverflow;
    let [suspicion, error] = [Problem::Suspected(kind), Problem::Error(kind)]
        .map(|problem| distinct(&[Event::of(problem)], Path::new("/")).remove(0));
    assert_eq!(suspicion.former_identities.first().unwrap().message, error.diagnostic.message);
}
