//! Shows what a C++20 module exports.
//!
//! libclang has no way into an `export` declaration. The unit means the same to itself without the
//! keyword, so it is parsed from copies in which spaces stand for `export` and for its braces.

use std::ffi::CString;
use std::ops::Range;

use clang_sys::*;
use rustc_hash::FxHashMap;

use super::{Cursor, File};

/// Bounds the search for the token after `export`, which a comment may precede.
const LOOKAHEAD_BYTES: u32 = 1 << 10;

/// The text to parse in place of a file. Every byte is where it was.
pub struct StandIn {
    pub name: CString,
    pub text: Vec<u8>,
}

/// `files` are the unit's own. Those of the modules that it imports stay as they are.
pub fn stand_ins(root: Cursor, files: &[File]) -> Vec<StandIn> {
    let mut texts = FxHashMap::<File, Vec<u8>>::default();
    for (file, bytes) in marks(root).into_iter().filter(|(file, _)| files.contains(file)) {
        let text = texts.entry(file).or_insert_with(|| file.contents().to_vec());
        text[bytes].fill(b' ');
    }
    let stand_in = |(file, text): (File, _)| {
        file.keep_contents();
        Some(StandIn { name: CString::new(file.name()).ok()?, text })
    };
    texts.into_iter().filter_map(stand_in).collect()
}

type Mark = (File, Range<usize>);

#[allow(non_upper_case_globals, reason = "libclang's constants, as patterns")]
fn marks(scope: Cursor) -> Vec<Mark> {
    let children = scope.children().into_iter().filter(|child| !child.is_in_system_header());
    let of_child = |child: Cursor| match child.kind() {
        CXCursor_UnexposedDecl if child.first_token() == "export" => {
            marks_of_export(child).unwrap_or_default()
        }
        CXCursor_Namespace | CXCursor_LinkageSpec | CXCursor_UnexposedDecl => marks(child),
        _ => Vec::new(),
    };
    children.flat_map(of_child).collect()
}

/// A macro may stand for the keyword, for it and the opening brace, or for the closing brace.
fn marks_of_export(export: Cursor) -> Option<Vec<Mark>> {
    let mut spelled = export.spelled_start()?.placed_tokens(LOOKAHEAD_BYTES).into_iter();
    let keyword = spelled.next()?;
    let next = match spelled.next().filter(|next| next.start.line == keyword.start.line) {
        Some(next) => next,
        None => export.position()?.placed_tokens(LOOKAHEAD_BYTES).into_iter().nth(1)?,
    };
    let mut marks = vec![(keyword.start.file, keyword.bytes())];
    if next.text == "{" {
        let end = export.end()?;
        let before = end.file.contents().get(..end.offset as usize)?;
        let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        let length = before.iter().rev().take_while(is_in_word).count().max(1);
        marks.push((next.start.file, next.bytes()));
        marks.push((end.file, before.len().checked_sub(length)?..before.len()));
    }
    (next.text != "import").then_some(marks)
}
