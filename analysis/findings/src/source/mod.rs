//! The source files that findings point into. They are bytes, as they are to a compiler.

mod comments;
mod conditionals;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::Location;

/// A cache of source files, which reads each file once.
#[derive(Default)]
pub struct Sources {
    files: HashMap<PathBuf, Source>,
    only_below: Option<PathBuf>,
}

impl Sources {
    /// Makes a set in which every file outside `folder` is empty.
    pub fn confined_to(folder: PathBuf) -> Sources {
        Sources { only_below: Some(folder), ..Sources::default() }
    }

    pub fn get(&mut self, file: &Path) -> &Source {
        let is_below = |folder| file.canonicalize().is_ok_and(|file| file.starts_with(folder));
        self.files.entry(file.to_owned()).or_insert_with(|| {
            let is_open = self.only_below.as_ref().is_none_or(is_below);
            if is_open { Source::read(file) } else { Source::new(Vec::new()) }
        })
    }
}

pub struct Source {
    bytes: Vec<u8>,
    /// The byte ranges of the lines, without their line breaks.
    lines: Vec<Range<usize>>,
    comments: Vec<Range<usize>>,
    /// Where a `#` stands outside comments and literals.
    hashes: Vec<usize>,
    /// Each line's code, [`unspaced`].
    codes: OnceCell<HashSet<String>>,
}

impl Source {
    /// A file that cannot be read has no lines: a finding is worth reporting without its text.
    pub fn read(file: &Path) -> Source {
        let contents = file.is_file().then(|| fs::read(file).ok()).flatten();
        Source::new(contents.unwrap_or_default())
    }

    pub fn new(bytes: Vec<u8>) -> Source {
        let comments::Found { comments, hashes } = comments::find(&bytes);
        Source { lines: lines(&bytes), comments, hashes, codes: OnceCell::new(), bytes }
    }

    /// The numbers of the file's lines, which count from 1.
    pub fn line_numbers(&self) -> Range<u32> {
        1..self.lines.len() as u32 + 1
    }

    pub fn text(&self, number: u32) -> Option<String> {
        Some(text(&self.bytes[self.line(number)?]))
    }

    /// The column in bytes, for one that counts each character as `width` says.
    pub fn byte_column(&self, line: u32, column: u32, width: fn(char) -> usize) -> Option<u32> {
        let line = str::from_utf8(&self.bytes[self.line(line)?]).ok()?;
        let mut left = column.checked_sub(1)? as usize;
        // A compiler counts the bytes of a byte-order mark, which is no character.
        let mut end = line.len() - line.trim_start_matches('\u{feff}').len();
        while left > 0 {
            let character = line[end..].chars().next()?;
            left = left.saturating_sub(width(character));
            end += character.len_utf8();
        }
        Some(end as u32 + 1)
    }

    /// The text before `location` on its line, and the rest of that line.
    pub fn split_at(&self, location: &Location) -> Option<(String, String)> {
        let line = &self.bytes[self.line(location.line)?];
        let (before, rest) = line.split_at_checked(location.column.saturating_sub(1) as usize)?;
        Some((text(before), text(rest)))
    }

    /// A line without its comments, and with one space for each run of white space.
    pub fn code(&self, number: u32) -> String {
        self.uncommented(number).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// A line with spaces in place of its comments, so that the rest keeps its columns.
    pub fn uncommented(&self, number: u32) -> String {
        let Some(line) = self.line(number) else { return String::new() };
        let mut code = self.bytes[line.clone()].to_vec();
        for comment in self.comment_spans(line.clone()) {
            code[comment.start - line.start..comment.end - line.start].fill(b' ');
        }
        text(&code)
    }

    /// Whether some line's code is `code`, which is [`unspaced`].
    pub fn has_code(&self, code: &str) -> bool {
        let all = || self.line_numbers().map(|number| unspaced(&self.code(number))).collect();
        self.codes.get_or_init(all).contains(code)
    }

    /// The numbers of the lines, but for those that `#if 0` or its like hides from every build.
    pub fn live_lines(&self) -> impl Iterator<Item = u32> {
        let mut conditionals = conditionals::Conditionals::default();
        self.line_numbers()
            .filter(move |&number| conditionals.admit(self.directive(number).as_deref()))
    }

    /// What follows the `#`, if the line is for the preprocessor.
    fn directive(&self, number: u32) -> Option<String> {
        let line = self.line(number)?;
        let next = self.hashes.partition_point(|&at| at < line.start);
        self.hashes.get(next).filter(|at| line.contains(at))?;
        Some(self.code(number).strip_prefix('#')?.trim_start().to_owned())
    }

    /// The part of each comment that is on this line, with its delimiters.
    pub fn comments(&self, number: u32) -> impl Iterator<Item = String> {
        let spans = self.line(number).into_iter().flat_map(|line| self.comment_spans(line));
        spans.map(|span| text(&self.bytes[span]))
    }

    fn line(&self, number: u32) -> Option<Range<usize>> {
        self.lines.get(number.checked_sub(1)? as usize).cloned()
    }

    fn comment_spans(&self, line: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = self.comments.partition_point(|comment| comment.end <= line.start);
        self.comments[first..]
            .iter()
            .take_while(move |comment| comment.start < line.end)
            .map(move |comment| comment.start.max(line.start)..comment.end.min(line.end))
    }
}

pub fn unspaced(code: &str) -> String {
    code.split_whitespace().collect()
}

fn text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode_with_bom_removal(bytes).0.into_owned()
}

fn lines(bytes: &[u8]) -> Vec<Range<usize>> {
    let (mut lines, mut start) = (Vec::new(), 0);
    while start < bytes.len() {
        let end = (start..bytes.len()).find(|&at| line_break(&bytes[at..]) > 0);
        let end = end.unwrap_or(bytes.len());
        lines.push(start..end);
        start = end + line_break(&bytes[end..]);
    }
    lines
}

/// The length of the line break that `rest` starts with, if any. These are the three that clang knows.
fn line_break(rest: &[u8]) -> usize {
    match rest {
        [b'\r', b'\n', ..] => 2,
        [b'\r' | b'\n', ..] => 1,
        _ => 0,
    }
}

#[test]
fn code_is_a_line_less_its_comments_and_spacing() {
    let source =
        Source::new(b"\xef\xbb\xbf  a  =\t1; // one\r\nb(\"//\"); /* two\rend */ c;".into());
    let lines: Vec<_> = (0..5).map(|number| source.code(number)).collect();
    assert_eq!(lines, ["", "a = 1;", "b(\"//\");", "c;", ""]);
}
