//! Finds places in the source from the debug information of textual IR.

use std::cell::RefCell;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use coretrace_analyzer::input::path;
use coretrace_findings::Location;
use rustc_hash::FxHashMap;

pub struct Metadata<'a> {
    /// The text of each node, by its number.
    nodes: FxHashMap<&'a str, &'a str>,
    files: RefCell<FxHashMap<&'a str, PathBuf>>,
}

impl<'a> Metadata<'a> {
    pub fn new(ir: &'a str) -> Metadata<'a> {
        let nodes = ir.lines().filter_map(|line| line.strip_prefix('!')?.split_once(" = "));
        Metadata { nodes: nodes.collect(), files: RefCell::default() }
    }

    /// Of an instruction, or of a function's first line.
    pub fn location(&self, line: &str) -> Option<Location> {
        let node = self.nodes.get(digits_after(line, "!dbg !")?)?;
        let scope = if node.contains("!DILocation(") {
            self.nodes.get(digits_after(node, "scope: !")?)?
        } else {
            node
        };
        let number = |field| digits_after(node, field)?.parse().ok();
        Some(Location {
            file: self.file(digits_after(scope, " file: !")?)?,
            line: number("line: ").filter(|&line| line > 0)?,
            column: number("column: ").unwrap_or(0),
        })
    }

    fn file(&self, id: &'a str) -> Option<PathBuf> {
        let node = self.nodes.get(id)?;
        let text = |field| Some(unescape(node.split_once(field)?.1.split_once('"')?.0));
        let mut files = self.files.borrow_mut();
        if !files.contains_key(id) {
            let (directory, name) = (text("directory: \"")?, text("filename: \"")?);
            files.insert(id, path::resolve(Path::new(&directory), name));
        }
        files.get(id).cloned()
    }
}

fn digits_after<'t>(text: &'t str, marker: &str) -> Option<&'t str> {
    text.rsplit_once(marker)?.1.split(|it: char| !it.is_ascii_digit()).next()
}

/// IR doubles a backslash, and writes other special bytes as one with two hexadecimal digits.
pub fn unescape(mut text: &str) -> OsString {
    let mut bytes = Vec::new();
    while let Some((plain, escaped)) = text.split_once('\\') {
        let coded = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.extend(plain.bytes().chain([coded.unwrap_or(b'\\')]));
        text = escaped.get(if coded.is_some() { 2.. } else { 1.. }).unwrap_or_default();
    }
    bytes.extend(text.bytes());
    OsString::from_vec(bytes)
}
