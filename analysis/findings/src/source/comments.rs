//! As much of a C and C++ lexer as it takes to tell comments from literals.

use std::ops::Range;

use super::line_break;

const RAW_PREFIXES: [&[u8]; 5] = [b"R", b"LR", b"uR", b"UR", b"u8R"];
const LONGEST_RAW_DELIMITER: usize = 16;

/// What the lexer finds. Each list is in the order of the file.
#[derive(Default)]
pub struct Found {
    /// The byte ranges of the comments, including their delimiters.
    pub comments: Vec<Range<usize>>,
    /// Where a `#` stands outside comments and literals.
    pub hashes: Vec<usize>,
}

pub fn find(source: &[u8]) -> Found {
    let (mut found, mut start) = (Found::default(), 0);
    while start < source.len() {
        let rest = &source[start..];
        let length = match rest {
            [b'/', b'/', ..] => line_comment(rest),
            [b'/', b'*', body @ ..] => 2 + through(body, b"*/"),
            [b'"' | b'\'', ..] => quoted(rest),
            [b'0'..=b'9', ..] => number(rest),
            _ => word(rest).max(1),
        };
        match rest {
            [b'/', b'/' | b'*', ..] => found.comments.push(start..start + length),
            [b'#', ..] => found.hashes.push(start),
            _ => {}
        }
        start += length;
    }
    found
}

// Each of these gives the length of the token that `rest` starts with.

fn line_comment(rest: &[u8]) -> usize {
    let mut at = 0;
    while at < rest.len() && line_break(&rest[at..]) == 0 {
        at += 1 + if rest[at] == b'\\' { line_break(&rest[at + 1..]) } else { 0 };
    }
    at
}

/// An open quote, as in `#error don't`, reaches only to the end of its line.
fn quoted(rest: &[u8]) -> usize {
    let mut at = 1;
    while at < rest.len() && line_break(&rest[at..]) == 0 {
        if rest[at] == rest[0] {
            return at + 1;
        }
        at += 1 + if rest[at] == b'\\' { line_break(&rest[at + 1..]).max(1) } else { 0 };
    }
    at.min(rest.len())
}

/// The quote in `1'000` opens nothing.
fn number(rest: &[u8]) -> usize {
    let goes_on = |at: usize| match rest[at..] {
        [b'\'', next, ..] => is_in_word(next),
        _ => is_in_word(rest[at]) || rest[at] == b'.',
    };
    (0..rest.len()).take_while(|&at| goes_on(at)).count()
}

/// Measures a word, together with the raw string that follows if the word is its prefix.
fn word(rest: &[u8]) -> usize {
    let (word, after) = rest.split_at(rest.iter().take_while(|&&byte| is_in_word(byte)).count());
    word.len() + RAW_PREFIXES.contains(&word).then(|| raw_string(after)).flatten().unwrap_or(0)
}

fn raw_string(rest: &[u8]) -> Option<usize> {
    let inside = rest.strip_prefix(b"\"")?;
    let open = inside.iter().take(LONGEST_RAW_DELIMITER + 1).position(|&byte| byte == b'(')?;
    let close = [b")", &inside[..open], b"\""].concat();
    Some(1 + open + through(&inside[open..], &close))
}

fn through(rest: &[u8], close: &[u8]) -> usize {
    let found = rest.windows(close.len()).position(|window| window == close);
    found.map_or(rest.len(), |at| at + close.len())
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

#[test]
fn comments_are_told_from_literals() {
    let cases: &[(&str, &[&str])] = &[
        ("a / b; // one\nc; /* two\n*/ /*/ */", &["// one", "/* two\n*/", "/*/ */"]),
        (r#""// no \" /* no */" "\\" // yes"#, &["// yes"]),
        (r#"'"' /* yes */ '\'' u8'/' // "too""#, &["/* yes */", r#"// "too""#]),
        ("u8R\"x(\n// no )\" \n)x\" // yes", &["// yes"]),
        ("BAR\"(\" // yes", &["// yes"]),
        ("1'000 + 0xa'b'c'd // yes", &["// yes"]),
        ("#error don't\n// yes", &["// yes"]),
        ("// one \\\r\n two\r\nthree", &["// one \\\r\n two"]),
        ("\"one \\\r\n // no\" /* open", &["/* open"]),
        ("\"open \\", &[]),
    ];
    for (source, expected) in cases {
        let found: Vec<_> =
            find(source.as_bytes()).comments.into_iter().map(|at| &source[at]).collect();
        assert_eq!(found, *expected, "{source}");
    }
}
