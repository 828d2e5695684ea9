//! Files, positions in them, and their tokens.

use std::{ptr, slice};

use clang_sys::*;

use super::FromRaw;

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
        let File { unit, raw } = self.file;
        let end = self.offset.saturating_add(bytes).min(self.file.contents().len() as u32);
        // SAFETY: both offsets are inside the file.
        let [start, end] = [self.offset, end]
            .map(|offset| unsafe { clang_getLocationForOffset(unit, raw, offset) });
        // SAFETY: the token is of `unit`.
        let spellings = each_token(unit, start, end, |token| unsafe {
            (clang_getTokenKind(token) != CXToken_Comment)
                .then(|| String::from_raw(clang_getTokenSpelling(unit, token)))
        });
        spellings.into_iter().flatten().collect()
    }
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

    pub fn contents(self) -> &'static [u8] {
        let mut size = 0;
        // SAFETY: the buffer has `size` bytes, and belongs to a unit that is never freed.
        unsafe {
            let bytes = clang_getFileContents(self.unit, self.raw, &mut size);
            if bytes.is_null() { &[] } else { slice::from_raw_parts(bytes.cast(), size) }
        }
    }

    pub fn is_system(self) -> bool {
        // SAFETY: the file is of this unit.
        unsafe {
            clang_Location_isInSystemHeader(clang_getLocationForOffset(self.unit, self.raw, 0)) != 0
        }
    }
}
