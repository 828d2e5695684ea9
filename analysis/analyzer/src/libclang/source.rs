//! Files, positions in them, and their tokens.

use std::cell::RefCell;
use std::ops::Range;
use std::{ptr, slice};

use clang_sys::*;

use super::{Cursor, FromRaw};

thread_local! {
    /// The true contents of the files for which clang is given other text, by name.
    static KEPT: RefCell<Vec<(String, &'static [u8])>> = RefCell::default();
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct File {
    pub(super) unit: CXTranslationUnit,
    pub(super) raw: CXFile,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub file: File,
    pub line: u32,
    pub column: u32,
    pub offset: u32,
}

pub struct Token {
    pub text: String,
    pub is_identifier: bool,
    pub start: Position,
    end: Position,
}

impl Token {
    pub fn end(&self) -> Position {
        self.end
    }

    pub fn bytes(&self) -> Range<usize> {
        self.start.offset as usize..self.end.offset as usize
    }
}

type Decoder = unsafe fn(CXSourceLocation, *mut CXFile, *mut u32, *mut u32, *mut u32);

impl Position {
    /// Returns where the user wrote something. In a macro, that is an argument's place, or else the
    /// macro's use.
    pub(super) fn written(unit: CXTranslationUnit, location: CXSourceLocation) -> Option<Position> {
        Position::by(clang_getFileLocation, unit, location)
    }

    /// Returns the position of `location`, or of the macro use that it was expanded from.
    pub(super) fn expanded(
        unit: CXTranslationUnit,
        location: CXSourceLocation,
    ) -> Option<Position> {
        Position::by(clang_getExpansionLocation, unit, location)
    }

    fn by(
        decode: Decoder,
        unit: CXTranslationUnit,
        location: CXSourceLocation,
    ) -> Option<Position> {
        let (mut raw, mut line, mut column, mut offset) = (ptr::null_mut(), 0, 0, 0);
        // SAFETY: the location is of a unit that is never freed.
        unsafe { decode(location, &mut raw, &mut line, &mut column, &mut offset) };
        (!raw.is_null()).then_some(Position { file: File { unit, raw }, line, column, offset })
    }

    /// Returns where a token is spelt, maybe in a macro's definition. Before version 19, only the
    /// tokenizer can tell.
    pub(super) fn spelled(unit: CXTranslationUnit, location: CXSourceLocation) -> Option<Position> {
        // SAFETY: the location and the token are of `unit`.
        let found = each_token(unit, location, location, |token| unsafe {
            Position::written(unit, clang_getTokenLocation(unit, token))
        });
        *found.first()?
    }

    /// The tokens that start in the next `bytes` bytes, without comments.
    pub fn tokens(self, bytes: u32) -> Vec<String> {
        self.read_tokens(bytes, |token| Some(spelling(self.file.unit, token)))
    }

    /// The same tokens, with their places.
    pub fn placed_tokens(self, bytes: u32) -> Vec<Token> {
        let unit = self.file.unit;
        // SAFETY: the token is of `unit`.
        self.read_tokens(bytes, |token| unsafe {
            let extent = clang_getTokenExtent(unit, token);
            Some(Token {
                text: spelling(unit, token),
                is_identifier: clang_getTokenKind(token) == CXToken_Identifier,
                start: Position::written(unit, clang_getRangeStart(extent))?,
                end: Position::written(unit, clang_getRangeEnd(extent))?,
            })
        })
    }

    fn read_tokens<T>(self, bytes: u32, read: impl Fn(CXToken) -> Option<T>) -> Vec<T> {
        let end = self.offset.saturating_add(bytes).min(self.file.contents().len() as u32);
        let [start, end] = [self.offset, end].map(|offset| self.file.location(offset));
        let tokens = each_token(self.file.unit, start, end, |token| {
            // SAFETY: the token is of the file's unit.
            (unsafe { clang_getTokenKind(token) } != CXToken_Comment).then(|| read(token))?
        });
        tokens.into_iter().flatten().collect()
    }

    /// The innermost node here.
    pub fn cursor(self) -> Option<Cursor> {
        // SAFETY: the location is of the file's unit, which is never freed.
        FromRaw::from_raw(unsafe {
            clang_getCursor(self.file.unit, self.file.location(self.offset))
        })
    }
}

fn spelling(unit: CXTranslationUnit, token: CXToken) -> String {
    // SAFETY: the token is of `unit`.
    String::from_raw(unsafe { clang_getTokenSpelling(unit, token) })
}

fn each_token<T>(
    unit: CXTranslationUnit,
    start: CXSourceLocation,
    end: CXSourceLocation,
    read: impl Fn(CXToken) -> T,
) -> Vec<T> {
    let (mut tokens, mut count) = (ptr::null_mut(), 0);
    // SAFETY: libclang returns `count` tokens, which are read before they are disposed of.
    unsafe {
        clang_tokenize(unit, clang_getRange(start, end), &mut tokens, &mut count);
        let results = (0..count as usize).map(|index| read(*tokens.add(index))).collect();
        clang_disposeTokens(unit, tokens, count);
        results
    }
}

impl File {
    /// Returns the name by which clang opened the file, which may be relative.
    pub fn name(self) -> String {
        // SAFETY: the file is of a unit that is never freed.
        String::from_raw(unsafe { clang_getFileName(self.raw) })
    }

    fn location(self, offset: u32) -> CXSourceLocation {
        // SAFETY: the file is of this unit, and callers keep the offset inside it.
        unsafe { clang_getLocationForOffset(self.unit, self.raw, offset) }
    }

    /// Makes [`File::contents`] give these bytes in later parses, whatever text stands in for them.
    pub(super) fn keep_contents(self) {
        let entry = (self.name(), self.contents());
        KEPT.with_borrow_mut(|kept| kept.push(entry));
    }

    /// What was kept for one unit must not stand for another's files.
    pub(super) fn forget_kept() {
        KEPT.take();
    }

    pub fn contents(self) -> &'static [u8] {
        let kept = KEPT.with_borrow(|kept| {
            kept.iter().find(|(name, _)| *name == self.name()).map(|&(_, bytes)| bytes)
        });
        if let Some(bytes) = kept {
            return bytes;
        }
        let mut size = 0;
        // SAFETY: the buffer has `size` bytes, and belongs to a unit that is never freed.
        unsafe {
            let bytes = clang_getFileContents(self.unit, self.raw, &mut size);
            if bytes.is_null() { &[] } else { slice::from_raw_parts(bytes.cast(), size) }
        }
    }

    pub fn is_system(self) -> bool {
        // SAFETY: the location is of a unit that is never freed.
        unsafe { clang_Location_isInSystemHeader(self.location(0)) != 0 }
    }
}
