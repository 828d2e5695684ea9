//! The edits of fixes. Each is made from the tokens as they are written, and none is made where a
//! macro or an unusual declarator leaves any doubt about them.

mod overriders;
mod parameters;
mod returns;

use std::rc::Rc;

use coretrace_findings::{Edit, Fix};
use rustc_hash::FxHashMap;

use super::Lowering;
use crate::libclang::{Cursor, File, Position, Token};
use crate::tree::{Rewrite, Site};

/// What is worked out once for all the rewrites of a unit.
#[derive(Default)]
pub struct Files {
    digests: FxHashMap<File, [u8; 32]>,
    tokens: FxHashMap<File, Rc<[Token]>>,
}

/// Replaces the text between two positions.
struct Change(Position, Position, &'static str);

impl Change {
    fn insertion(at: Position, text: &'static str) -> Change {
        Change(at, at, text)
    }
}

impl Lowering<'_> {
    /// All the changes are in one file.
    fn rewrite(&mut self, site: Site, description: &str, changes: &[Change], mentions: Vec<Site>) {
        let Some(&Change(Position { file, .. }, ..)) = changes.first() else { return };
        let digests = &mut self.rewritten.digests;
        let digest = *digests.entry(file).or_insert_with(|| blake3::hash(file.contents()).into());
        let edit = |&Change(start, end, text): &Change| {
            let [start, end] = [start, end].map(|position| {
                let site = self.site_of(position);
                self.unit.location(site)
            });
            Edit { start, end, text: text.into() }
        };
        let edits = changes.iter().map(edit).collect();
        let fix = Fix { description: description.into(), edits, digest: Some(digest) };
        self.unit.text.rewrites.insert(site, Rewrite { fix, mentions });
    }

    /// They include those that the preprocessor skips.
    fn tokens_of(&mut self, file: File) -> Rc<[Token]> {
        let read =
            || Position { file, line: 1, column: 1, offset: 0 }.placed_tokens(u32::MAX).into();
        self.rewritten.tokens.entry(file).or_insert_with(read).clone()
    }
}

/// The tokens of a whole declaration or statement, unless a macro begins it.
fn written_tokens(cursor: Cursor) -> Option<Vec<Token>> {
    let (start, end) = (cursor.start()?, cursor.end()?);
    let is_plain = cursor.spelled_start() == Some(start) && !cursor.is_in_macro();
    let length = end.offset.checked_sub(start.offset).filter(|_| is_plain)?;
    let mut tokens = start.placed_tokens(length);
    tokens.retain(|token| token.start.offset < end.offset);
    (start.file == end.file).then_some(tokens)
}
