//! Reads the text files that users save, whichever editor or shell wrote them.

use std::borrow::Cow;
use std::path::Path;
use std::{fs, io};

/// Reads a file as UTF-8, or as UTF-16 if its byte-order mark says so, as PowerShell's does.
///
/// The mark is dropped. An invalid byte becomes U+FFFD, so that a comment in another encoding does
/// no harm.
pub fn read_text(path: &Path) -> io::Result<String> {
    Ok(decode_text(&fs::read(path)?).into_owned())
}

/// Decodes the contents of a file as [`read_text`] does.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

#[test]
fn the_byte_order_mark_decides_and_is_dropped() {
    let saved: [&[u8]; 4] =
        [b"a\xc3\xa9", b"\xef\xbb\xbfa\xc3\xa9", b"\xff\xfea\0\xe9\0", b"\xfe\xff\0a\0\xe9"];
    assert_eq!(saved.map(decode_text), ["aé"; 4]);
    assert_eq!(decode_text(b"a\xe9"), "a\u{fffd}");
}
