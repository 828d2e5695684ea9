//! The file that `CT_SUPPRESSIONS` names; `docs/guide/ci.md` describes it.

use std::path::Path;

use coretrace_abi::kind::Kind;

use super::{ANY_CHARACTER, Glob, Names, Subject, Suppression, read};
use crate::base::log::{self, printable};

const VERSION: &str = "1";

/// A file that is no list at all has a problem on each line.
const MOST_PROBLEMS_NAMED: usize = 20;

pub fn load(path: &Path) -> Vec<Suppression> {
    let name = printable(&path.to_string_lossy());
    match read(path) {
        Ok(bytes) => {
            let (suppressions, problems) = parse(&bytes);
            for (line, problem) in problems {
                log::warning(format_args!("{name}:{line}: {}", printable(&problem)));
            }
            suppressions
        }
        Err(error) => {
            log::warning(format_args!("ignoring CT_SUPPRESSIONS: cannot read {name}: {error}"));
            Vec::new()
        }
    }
}

/// Returns the suppressions, and the lines that were ignored, each with its number and the reason.
fn parse(bytes: &[u8]) -> (Vec<Suppression>, Vec<(usize, String)>) {
    let text = encoding_rs::UTF_8.decode(bytes).0;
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
                Err(problem) if problems.len() < MOST_PROBLEMS_NAMED => {
                    problems.push((number, format!("ignoring this line: {problem}")));
                }
                Err(_) if problems.len() == MOST_PROBLEMS_NAMED => {
                    problems.push((number, "ignoring this and all later bad lines".to_owned()));
                }
                Err(_) => {}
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
    Ok(Suppression {
        subject: kind.map_or(Subject::Everything, Subject::Kind),
        names: Names::FramesOrParts,
        glob: Glob::new(&glob.replace('?', &ANY_CHARACTER.to_string())),
        template: None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::diagnosis::symbols::matches_function;

    #[test]
    fn a_bad_line_loses_no_other() {
        let (kept, problems) =
            parse(b"version 1\n# note\n\ndouble-free : f\nleek:g\nnonsense\n*:ns::h\n");
        let subjects = Vec::from_iter(kept.iter().map(|s| s.subject));
        assert_eq!(subjects, [Subject::Kind(Kind::DoubleFree), Subject::Everything]);
        assert_eq!(problems.iter().map(|problem| problem.0).collect::<Vec<_>>(), [5, 6]);
    }

    #[test]
    fn a_later_version_is_not_guessed_at() {
        let (kept, problems) = parse(b"version 2\n*:*\n");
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

    #[test]
    fn a_file_of_another_kind_gets_few_warnings() {
        let (kept, problems) = parse(("key: value\n".repeat(1000) + "leak:f").as_bytes());
        assert_eq!((kept.len(), problems.len()), (1, MOST_PROBLEMS_NAMED + 1));
    }

    #[derive(Clone, Debug)]
    enum Line {
        Good(&'static str, String),
        Idle(String),
        Bad(String),
    }

    fn line() -> impl Strategy<Value = Line> {
        let kind = select(vec!["*", "leak", "double-free", "heap-use-after-free"]);
        prop_oneof![
            (kind, "[a-zé:#/(]([a-zé:#/(), ]{0,8}[a-z])?")
                .prop_map(|(k, name)| Line::Good(k, name)),
            "|#[^\n]{0,8}|version 1".prop_map(Line::Idle),
            "[a-z]{1,3}(:[a-z*]{0,3})?|leak:|:f".prop_map(Line::Bad),
        ]
    }

    /// As UTF-8 with or without a byte-order mark, or as UTF-16 in either order.
    fn saved(text: &str, encoding: usize) -> Vec<u8> {
        let marked = format!("\u{feff}{text}");
        match encoding {
            0 => text.into(),
            1 => marked.into(),
            2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }

    fn glob_matches(glob: &[u8], name: &[u8]) -> bool {
        match glob {
            [] => name.is_empty(),
            [b'*', rest @ ..] => (0..=name.len()).any(|at| glob_matches(rest, &name[at..])),
            [first, rest @ ..] => {
                name.first().is_some_and(|c| [b'?', *c].contains(first))
                    && glob_matches(rest, &name[1..])
            }
        }
    }

    proptest! {
        #[test]
        fn each_line_counts_alone_however_the_file_was_saved(
            lines in vec(line(), 0..12),
            blank in "[ \t]{0,2}",
            ending in "\r?\n",
            encoding in 0..4usize,
        ) {
            let (mut texts, mut good, mut bad) = (vec![], vec![], vec![]);
            for (number, line) in (1..).zip(&lines) {
                texts.push(match line {
                    Line::Good(kind, name) => {
                        let subject = Kind::named(kind).map_or(Subject::Everything, Subject::Kind);
                        good.push((subject, name.clone()));
                        format!("{blank}{kind}{blank}:{blank}{name}{blank}")
                    }
                    Line::Idle(text) => format!("{blank}{text}"),
                    Line::Bad(text) => {
                        bad.push(number);
                        format!("{text}{blank}")
                    }
                });
            }
            let (kept, problems) = parse(&saved(&texts.join(&ending), encoding));
            prop_assert_eq!(Vec::from_iter(kept.iter().map(|s| (s.subject, s.glob.pattern()))), good);
            prop_assert_eq!(Vec::from_iter(problems.iter().map(|problem| problem.0)), bad);
        }

        #[test]
        fn junk_loses_no_line_before_it(junk in vec(any::<u8>(), 0..200)) {
            let (kept, _) = parse(&[b"leak:f\n", &junk[..]].concat());
            prop_assert!(kept[0].subject == Subject::Kind(Kind::Leak));
            prop_assert_eq!(kept[0].glob.pattern(), "f");
        }

        #[test]
        fn a_path_matches_from_any_folder_on(glob in "[ab/*?]{1,5}", path in "[ab/]{0,7}") {
            let starts = (0..=path.len()).filter(|&at| at == 0 || path[..at].ends_with('/'));
            let mut tails = starts.map(|at| &path.as_bytes()[at..]);
            let expected = tails.any(|tail| glob_matches(glob.as_bytes(), tail));
            let suppression = parse_line(&format!("*:{glob}")).unwrap();
            prop_assert_eq!(suppression.matches_path(path.as_ref()), expected);
        }
    }
}
