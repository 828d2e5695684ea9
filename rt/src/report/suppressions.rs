//! The file that `CT_SUPPRESSIONS` names; `docs/settings.md` describes it.

use std::path::Path;
use std::sync::OnceLock;

use coretrace_abi::kind::Kind;
use wildmatch::WildMatch;

use super::log::{self, printable};
use super::symbolizer::{Frame, Stack};
use crate::leaks::program_hooks;

const VERSION: &str = "1";

/// Far above any list that people keep; it stops a mistaken `/dev/zero` or core file.
const LARGEST_FILE: u64 = 16 << 20;

struct Suppression {
    /// `None` for every kind.
    kind: Option<Kind>,
    glob: WildMatch,
}

static LOADED: OnceLock<Vec<Suppression>> = OnceLock::new();
static BUILT_IN: OnceLock<Vec<Suppression>> = OnceLock::new();

pub fn load(path: &Path) {
    let name = printable(&path.to_string_lossy());
    match read(path) {
        Ok(bytes) => {
            let (suppressions, problems) = parse(&encoding_rs::UTF_8.decode(&bytes).0);
            for (line, problem) in problems {
                log::warning(format_args!("{name}:{line}: {}", printable(&problem)));
            }
            LOADED.get_or_init(|| suppressions);
        }
        Err(error) => {
            log::warning(format_args!("ignoring CT_SUPPRESSIONS: cannot read {name}: {error}"))
        }
    }
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    use std::io::{Error, Read};
    let mut bytes = Vec::new();
    let length = std::fs::File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    if length as u64 > LARGEST_FILE {
        Err(Error::other("it is over the limit of 16 MB"))
    } else {
        Ok(bytes)
    }
}

/// Also returns the lines that were ignored, each with its number and the reason.
fn parse(text: &str) -> (Vec<Suppression>, Vec<(usize, String)>) {
    let (mut suppressions, mut problems) = (Vec::new(), Vec::new());
    let lines = (1..).zip(text.lines().map(str::trim));
    for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix("version ").map(str::trim) {
            Some(VERSION) => {}
            Some(other) => {
                let problem = format!(
                    "ignoring the rest: it has version {other}, and this CoreTrace reads {VERSION}"
                );
                problems.push((number, problem));
                break;
            }
            None => match parse_line(line) {
                Ok(suppression) => suppressions.push(suppression),
                Err(problem) => problems.push((number, format!("ignoring this line: {problem}"))),
            },
        }
    }
    (suppressions, problems)
}

fn parse_line(line: &str) -> Result<Suppression, String> {
    let parts = line.split_once(':').map(|(kind, glob)| (kind.trim(), glob.trim()));
    let (name, glob) = parts.filter(|(_, glob)| !glob.is_empty()).ok_or("write it as KIND:GLOB")?;
    let kind = Kind::named(name);
    if kind.is_none() && name != "*" {
        return Err(format!("'{name}' is not a kind; use one of *{}", Kind::LISTED));
    }
    Ok(Suppression { kind, glob: WildMatch::new(glob) })
}

fn applicable(kind: Kind) -> impl Iterator<Item = &'static Suppression> {
    let built_in = (kind == Kind::Leak).then(|| BUILT_IN.get_or_init(built_in));
    LOADED
        .get()
        .into_iter()
        .chain(built_in)
        .flatten()
        .filter(move |s| s.kind.is_none_or(|k| k == kind))
}

/// The list that a program defines for LeakSanitizer.
fn built_in() -> Vec<Suppression> {
    let text = program_hooks::default_suppressions();
    text.lines()
        .filter_map(|line| line.trim().strip_prefix("leak:"))
        .map(from_leak_sanitizer)
        .collect()
}

/// Its patterns match anywhere in a name, unless anchored.
fn from_leak_sanitizer(pattern: &str) -> Suppression {
    let glob = pattern.strip_prefix('^').map_or(format!("*{pattern}"), str::to_owned);
    let glob = glob.strip_suffix('$').map_or(format!("{glob}*"), str::to_owned);
    Suppression { kind: Some(Kind::Leak), glob: WildMatch::new(&glob) }
}

pub fn exist_for(kind: Kind) -> bool {
    applicable(kind).next().is_some()
}

pub fn cover(kind: Kind, stack: &Stack) -> bool {
    applicable(kind).any(|suppression| stack.0.iter().any(|frame| suppression.matches(frame)))
}

impl Suppression {
    fn matches(&self, frame: &Frame) -> bool {
        frame.function.as_deref().is_some_and(|name| matches_function(&self.glob, name))
            || frame
                .position
                .as_ref()
                .is_some_and(|at| self.matches_path(&at.compile_dir.join(&at.file)))
            || self.matches_path(&frame.module)
    }

    /// In full, or from any folder on.
    fn matches_path(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        let starts = path.match_indices('/').map(|(at, _)| at + 1).chain([0]);
        starts.into_iter().any(|start| self.glob.matches(&path[start..]))
    }
}

/// With its parameters or without.
pub fn matches_function(glob: &WildMatch, name: &str) -> bool {
    let ends = name.match_indices('(').map(|(at, _)| at).chain([name.len()]);
    ends.into_iter().any(|end| glob.matches(&name[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_line_loses_no_other() {
        let (kept, problems) =
            parse("version 1\n# note\n\ndouble-free : f\nleek:g\nnonsense\n*:ns::h\n");
        assert_eq!(kept.iter().map(|s| s.kind).collect::<Vec<_>>(), [Some(Kind::DoubleFree), None]);
        assert_eq!(problems.iter().map(|problem| problem.0).collect::<Vec<_>>(), [5, 6]);
    }

    #[test]
    fn a_later_version_is_not_guessed_at() {
        let (kept, problems) = parse("version 2\n*:*\n");
        assert!(kept.is_empty() && problems[0].1.contains("version 2"));
    }

    #[test]
    fn globs_match_whole_names() {
        let of = |glob: &str| parse_line(&format!("*:{glob}")).unwrap();
        assert!(
            matches_function(&of("ns::f").glob, "ns::f(int)")
                && !matches_function(&of("ns::f").glob, "ns::fill()")
        );
        assert!(of("zlib/*.c").matches_path("/src/zlib/inflate.c".as_ref()));
        assert!(!of("late.c").matches_path("/src/zlib/inflate.c".as_ref()));
    }
}
