//! Comments that silence findings.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use crate::source::Source;
use crate::{Cause, Diagnostic, Location, Related};

const PREFIXES: [&str; 2] = ["coretrace-", "cpp-sentinel-"];

/// Reads each source file when it is first asked about.
#[derive(Default)]
pub struct Suppressions {
    files: Mutex<HashMap<PathBuf, Directives>>,
}

/// Why a line is silent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Silence {
    /// The line has an `ignore` comment, which accepts one bug.
    Comment,
    /// The line lies between `disable` and `enable`, which accept all.
    Region,
}

/// What the comments on a line make of the bugs that pass through it.
#[derive(PartialEq)]
pub enum Ruling {
    Uncommented,
    Accepted,
    /// A comment accepts one bug, and among several it does not say which. The note explains that.
    Ambiguous(Related),
}

impl Suppressions {
    pub fn covers(&self, rule_id: &str, location: &Location) -> bool {
        self.silence(rule_id, location).is_some()
    }

    pub fn silence(&self, rule_id: &str, location: &Location) -> Option<Silence> {
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        let directives = files
            .entry(location.file.clone())
            .or_insert_with(|| Directives::of(&Source::read(&location.file)));
        directives.silence(rule_id, location.line)
    }

    /// `bugs` is how many pass through `location`, and are not accepted elsewhere.
    pub fn ruling(&self, rule_id: &str, location: &Location, bugs: usize) -> Ruling {
        match self.silence(rule_id, location) {
            None => Ruling::Uncommented,
            Some(Silence::Comment) if bugs > 1 => Ruling::Ambiguous(Related {
                location: location.clone(),
                message: format!(
                    "the comment on this line accepts one path, but there are {bugs}; put one on \
                     the line of each path that you accept, or put this line between \
                     coretrace-disable and coretrace-enable"
                ),
            }),
            Some(_) => Ruling::Accepted,
        }
    }

    /// What the comments leave of a static finding. One on the line of a cause accepts that cause.
    pub fn apply(&self, mut found: Diagnostic) -> Option<Diagnostic> {
        let is_covered = |cause: &mut Cause| self.covers(&found.rule_id, &cause.location);
        let accepted = Vec::from_iter(found.causes.extract_if(.., is_covered));
        found.related.retain(|note| accepted.iter().all(|cause| cause.location != note.location));
        // The path shows one cause, and must not show an accepted one.
        let is_left = |step: &Related| found.causes.iter().any(|it| it.location == step.location);
        if !accepted.is_empty() && !found.path.iter().any(is_left) {
            found.path.clear();
        }
        match self.ruling(&found.rule_id, &found.location, found.causes.len()) {
            Ruling::Accepted => return None,
            Ruling::Uncommented if found.causes.is_empty() && !accepted.is_empty() => return None,
            Ruling::Uncommented => {}
            Ruling::Ambiguous(note) => found.related.push(note),
        }
        Some(found)
    }
}

struct Directive {
    line: u32,
    action: Action,
    /// An empty list stands for every rule.
    rule_ids: Vec<String>,
}

#[derive(PartialEq)]
enum Action {
    Ignore,
    Disable,
    Enable,
}

/// The suppression comments of one file. Each list is in the order of the file.
struct Directives {
    ignores: Vec<Directive>,
    switches: Vec<Directive>,
}

impl Directives {
    fn of(source: &Source) -> Directives {
        let mut found = Vec::new();
        for line in source.live_lines() {
            for comment in source.comments(line) {
                // A second `//` lets a directive share its line with another tool's.
                found.extend(comment.split("//").filter_map(|text| parse(text, line)));
            }
        }
        let (ignores, switches) = found.into_iter().partition(|it| it.action == Action::Ignore);
        Directives { ignores, switches }
    }

    /// A region includes the lines of the two comments that bound it.
    fn silence(&self, rule_id: &str, line: u32) -> Option<Silence> {
        let concerns =
            |it: &Directive| it.rule_ids.is_empty() || it.rule_ids.iter().any(|id| id == rule_id);
        let [ignores, switches] = [&self.ignores, &self.switches]
            .map(|list| list[..list.partition_point(|it| it.line <= line)].iter().rev());
        let mut in_force = switches.filter(|it| it.action == Action::Disable || it.line < line);
        if in_force.find(|it| concerns(it)).is_some_and(|it| it.action == Action::Disable) {
            return Some(Silence::Region);
        }
        ignores.take_while(|it| it.line == line).any(concerns).then_some(Silence::Comment)
    }
}

/// A directive opens its comment, so that prose which mentions one silences nothing.
fn parse(comment: &str, line: u32) -> Option<Directive> {
    let text = comment.trim_start_matches([' ', '\t', '/', '*', '!', '<']);
    let (verb, rest) = split_word(PREFIXES.iter().find_map(|prefix| text.strip_prefix(prefix))?);
    let action = match verb {
        "ignore" => Action::Ignore,
        "disable" => Action::Disable,
        "enable" => Action::Enable,
        _ => return None,
    };
    Some(Directive { line, action, rule_ids: rule_ids(rest) })
}

/// The ids end where a reason starts. A word in doubt is taken for an id, so that a misspelt rule
/// silences nothing rather than everything.
fn rule_ids(mut rest: &str) -> Vec<String> {
    let mut ids = Vec::new();
    loop {
        let opens = |mark: char| ids.is_empty() && ":=([<\"'`".contains(mark);
        let next = rest
            .trim_start_matches(|mark: char| mark.is_whitespace() || mark == ',' || opens(mark));
        let gap = rest[..rest.len() - next.len()].trim();
        let (word, after) = split_word(next);
        let must_be_id = gap == "," || gap.is_empty() && ids.is_empty();
        if word.is_empty() || !(must_be_id || word.contains(['-', '_'])) {
            return ids;
        }
        // Reports name a rule as `tool/rule`.
        ids.push(word.rsplit_once('/').map_or(word, |(_, rule)| rule).to_owned());
        rest = after;
    }
}

/// A word starts and ends with a letter or digit.
fn split_word(text: &str) -> (&str, &str) {
    if !text.starts_with(char::is_alphanumeric) {
        return ("", text);
    }
    let end = text.find(|it: char| !it.is_alphanumeric() && !"-_./".contains(it));
    let word = text[..end.unwrap_or(text.len())].trim_end_matches(|it: char| !it.is_alphanumeric());
    text.split_at(word.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each line, which of the rules `a-a` and `b-b` are silent.
    fn silent(source: impl AsRef<[u8]>) -> String {
        let source = Source::new(source.as_ref().to_vec());
        let directives = Directives::of(&source);
        let on_line =
            |line| match ["a-a", "b-b"].map(|rule| directives.silence(rule, line).is_some()) {
                [true, true] => '*',
                [true, false] => 'a',
                [false, true] => 'b',
                [false, false] => '.',
            };
        source.line_numbers().map(on_line).collect()
    }

    #[test]
    fn ignore_takes_no_rule_one_or_several_and_a_reason() {
        for (comment, expected) in [
            ("// coretrace-ignore", "*"),
            ("/*cpp-sentinel-ignore*/", "*"),
            ("// coretrace-ignore -- generated, like a-a", "*"),
            ("// coretrace-ignore: generated code", "*"),
            ("// coretrace-ignore a-a", "a"),
            ("/* coretrace-ignore a-a*/", "a"),
            ("// coretrace-ignore: a-a.", "a"),
            ("// coretrace-ignore(a-a)", "a"),
            ("// coretrace-ignore [tool/a-a]", "a"),
            ("// coretrace-ignore a-a b-b", "*"),
            ("// coretrace-ignore other,b-b", "b"),
            ("// coretrace-ignore a-a unlike b-b", "a"),
            ("// coretrace-ignore a-a: b-b is real", "a"),
            ("// NOLINT // coretrace-ignore b-b", "b"),
            ("// coretrace-ignore a-a-a", "."),
            ("// coretrace-ignore typo", "."),
            ("// coretrace-ignored", "."),
            ("// coretrace-ignore-next-line", "."),
            ("// never write coretrace-ignore", "."),
            ("\"// coretrace-ignore\"", "."),
        ] {
            assert_eq!(
                silent(format!("x;\nx; {comment}\nx;")),
                format!(".{expected}."),
                "{comment}"
            );
        }
    }

    #[test]
    fn the_latest_directive_for_a_rule_decides() {
        let source = "x;\n// coretrace-disable\nx;\n// coretrace-enable a-a\nx;\n\
                      // cpp-sentinel-enable\nx;\n/*\n * coretrace-disable a-a\n */\nx;";
        assert_eq!(silent(source), ".***bb..aaa");
    }

    #[test]
    fn a_comment_that_no_build_sees_does_not_count() {
        let (off, on) = ("// coretrace-disable", "// coretrace-enable");
        for (lines, expected) in [
            (format!("#if 0|{off}|#endif|x;"), "...."),
            (format!("{off}|# if (0) // old|{on}|#endif|x;"), "*****"),
            (format!("#if 0|#ifdef A|#else|#endif|{off}|#else|{off} a-a|#endif"), "......aa"),
            (format!("#if 1|#elif A|{off}|#else|{off}|#endif {off} b-b"), ".....b"),
            (format!("#if 0 + A|{off}|#endif"), ".**"),
            (format!("R\"(|#if 0|)\" /*|#if 0|*/|#endif|#else|{off}"), ".......*"),
        ] {
            assert_eq!(silent(lines.replace('|', "\n")), expected, "{lines}");
        }
    }

    #[test]
    fn encodings_and_line_ends_do_not_matter() {
        let source = b"\xef\xbb\xbf// coretrace-ignore\r\n\xe9;\r\n\"\xe9\"; // coretrace-ignore a-a \xe9\r\n";
        assert_eq!(silent(source), "*.a");
    }
}
