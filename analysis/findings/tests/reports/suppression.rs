//! Generated sources with suppression comments, against a plain model of what those mean.

use std::fs;

use coretrace_findings::{Location, Suppressions};
use coretrace_test_support::mutator;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use tempfile::NamedTempFile;

const RULES: [&str; 2] = ["a-a", "b-b"];
/// Where `@` is a directive that counts.
const COMMENTS: &[&str] = &[
    "x; // @",
    "/* @ */ x;",
    "'\"'; /*@*/",
    "1'0; // NOLINT // @ -- why",
    "\"/*\"; //! @: why",
    "R\"(\")\"; // @",
];
/// Where it does not.
const DECOYS: &[&str] = &[
    "\"// @\";",
    "\"\\\" // @\";",
    "// never @",
    "R\"x(\n// @\n)x\";",
    "#if 0\n// @\n#endif",
    "#if 1\n#else\n/* @ */\n#endif",
];

#[derive(Clone, Debug)]
struct Piece {
    form: &'static str,
    verb: &'static str,
    rules: Vec<&'static str>,
}

fn pieces() -> impl Strategy<Value = Vec<Piece>> {
    let verb = select(&["ignore", "disable", "enable"][..]);
    let piece = (select([COMMENTS, DECOYS].concat()), verb, subsequence(&RULES[..], 0..=2));
    vec(piece.prop_map(|(form, verb, rules)| Piece { form, verb, rules }), 1..12)
}

fn source(pieces: &[Piece], line_end: &str) -> String {
    let spell = |Piece { form, verb, rules }: &Piece| {
        form.replace('@', &format!("coretrace-{verb} {}", rules.join(", "))) + "\n"
    };
    String::from_iter(pieces.iter().map(spell)).replace('\n', line_end)
}

fn modelled(pieces: &[Piece], rule: &str) -> Vec<bool> {
    let (mut lines, mut is_off) = (Vec::new(), false);
    for Piece { form, verb, rules } in pieces {
        let counts = COMMENTS.contains(form) && (rules.is_empty() || rules.contains(&rule));
        lines.extend(form.lines().map(|_| is_off || counts && *verb != "enable"));
        if counts && *verb != "ignore" {
            is_off = *verb == "disable";
        }
    }
    lines
}

fn silenced(source: &[u8], rule: &str, lines: usize) -> Vec<bool> {
    let (file, suppressions) = (NamedTempFile::new().unwrap(), Suppressions::default());
    fs::write(&file, source).unwrap();
    let place = |line| Location { file: file.path().to_owned(), line, column: 1 };
    (1..=lines as u32).map(|line| suppressions.covers(rule, &place(line))).collect()
}

proptest! {
    #[test]
    fn only_real_comments_silence_and_only_what_they_name(
        pieces in pieces(), line_end in select(&["\n", "\r\n", "\r"][..]), rule in select(&RULES[..]),
    ) {
        let expected = modelled(&pieces, rule);
        prop_assert_eq!(silenced(source(&pieces, line_end).as_bytes(), rule, expected.len()), expected);
    }

    #[test]
    fn what_follows_a_line_does_not_decide_on_it(pieces in pieces(), later in pieces(), mutator in mutator()) {
        let expected = modelled(&pieces, RULES[0]);
        let whole = [source(&pieces, "\n").into_bytes(), mutator.mutate(source(&later, "\n"))].concat();
        prop_assert_eq!(&silenced(&whole, RULES[0], expected.len() + 40)[..expected.len()], expected);
    }
}
