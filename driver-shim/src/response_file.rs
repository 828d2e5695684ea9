//! Response files (`@FILE`). They are read to make decisions, but reach clang by name whenever the
//! shim changed nothing in them: builds use them for commands too long to execute.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::mem;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use same_file::Handle;

/// The limit on all the response files of one command. Without it, a few files that each name the
/// next twice would expand without end.
pub const MOST_BYTES: u64 = 64 << 20;
/// What the smallest file counts for, as opening it takes time too.
const LEAST_BYTES: u64 = 1 << 10;
pub const DEEPEST: usize = 100;

/// One argument, after expansion.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub text: OsString,
    /// The index of the command-line argument that it came from.
    origin: usize,
}

impl Word {
    /// Another word for the same place in the command.
    pub fn with_text(&self, text: impl Into<OsString>) -> Word {
        Word { text: text.into(), origin: self.origin }
    }
}

#[derive(Default)]
pub struct Expansion {
    pub words: Vec<Word>,
    /// Each argument as given, unless expanding it drained a pipe that clang cannot read again.
    originals: Vec<Option<OsString>>,
    /// The first file that passed a limit. It and all later ones stay as they are.
    pub excess: Option<OsString>,
    bytes_read: u64,
}

impl Expansion {
    pub fn of(arguments: impl IntoIterator<Item = OsString>) -> Expansion {
        Expansion::in_directory(arguments, Path::new(""))
    }

    /// Expands the arguments of a command that runs in another directory.
    pub fn in_directory(
        arguments: impl IntoIterator<Item = OsString>,
        directory: &Path,
    ) -> Expansion {
        let mut expansion = Expansion::default();
        for (origin, argument) in arguments.into_iter().enumerate() {
            expansion.originals.push(Some(argument.clone()));
            expansion.expand(Word { text: argument, origin }, directory, &mut Vec::new());
        }
        expansion
    }

    /// A file that is unreadable or includes itself stays as it is, for clang to report.
    fn expand(&mut self, word: Word, directory: &Path, open_files: &mut Vec<Handle>) {
        let Some((file, contents)) = self.read(&word, directory, open_files) else {
            return self.words.push(word);
        };
        open_files.push(file);
        for text in split(&contents) {
            self.expand(word.with_text(text), directory, open_files);
        }
        open_files.pop();
    }

    fn read(
        &mut self,
        word: &Word,
        directory: &Path,
        open_files: &[Handle],
    ) -> Option<(Handle, Vec<u8>)> {
        let name = word.text.as_bytes().strip_prefix(b"@").filter(|_| self.excess.is_none())?;
        let file = File::open(directory.join(OsStr::from_bytes(name))).ok()?;
        let file = Handle::from_file(file).ok().filter(|file| !open_files.contains(file))?;
        let mut contents = Vec::new();
        file.as_file().take(MOST_BYTES + 1 - self.bytes_read).read_to_end(&mut contents).ok()?;
        self.bytes_read += LEAST_BYTES.max(contents.len() as u64);
        if self.bytes_read > MOST_BYTES || open_files.len() == DEEPEST {
            self.excess = Some(word.text.clone());
            return None;
        }
        if !file.as_file().metadata().ok()?.is_file() {
            self.originals[word.origin] = None;
        }
        Some((file, in_utf8(contents)?))
    }

    /// Turns edited words back into arguments, naming the files whose words are all unchanged.
    pub fn fold(&self, edited: &[Word]) -> Vec<OsString> {
        let mut arguments = Vec::new();
        for group in edited.chunk_by(|a, b| a.origin == b.origin) {
            let origin = group[0].origin;
            let start = self.words.partition_point(|word| word.origin < origin);
            let end = self.words.partition_point(|word| word.origin <= origin);
            match &self.originals[origin] {
                Some(original) if *group == self.words[start..end] => {
                    arguments.push(original.clone())
                }
                _ => arguments.extend(group.iter().map(|word| word.text.clone())),
            }
        }
        arguments
    }
}

/// Clang takes UTF-16 if a byte-order mark announces it, and then only if it is valid.
fn in_utf8(contents: Vec<u8>) -> Option<Vec<u8>> {
    let unit = match contents[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return Some(contents),
    };
    let (pairs, []) = contents.as_chunks() else { return None };
    let units: Vec<_> = pairs.iter().copied().map(unit).collect();
    String::from_utf16(&units).ok().map(String::into_bytes)
}

/// Splits as clang does, which is not as a shell does: there are no comments, and a backslash
/// escapes within either kind of quote.
fn split(contents: &[u8]) -> Vec<OsString> {
    let mut bytes =
        contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(contents).iter().copied();
    let mut words = Vec::new();
    let mut word = Vec::new();
    let mut open_quote = None;
    while let Some(byte) = bytes.next() {
        match (byte, open_quote) {
            (b'\\', _) => word.push(bytes.next().unwrap_or(byte)),
            (_, Some(quote)) if byte == quote => open_quote = None,
            (b'"' | b'\'', None) => open_quote = Some(byte),
            (b' ' | b'\t' | b'\r' | b'\n', None) => words.push(mem::take(&mut word)),
            _ => word.push(byte),
        }
    }
    words.push(word);
    // Clang goes on with C strings.
    let before_nul = |word: Vec<u8>| word.into_iter().take_while(|&byte| byte != 0).collect();
    words
        .into_iter()
        .filter(|word| !word.is_empty())
        .map(before_nul)
        .map(OsString::from_vec)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_escapes_follow_clang() {
        let words = split(b"\xef\xbb\xbf-a \"b c\"\r\n'd\\'e' f\\ g\t#h -D'\"'x \\");
        assert_eq!(words, ["-a", "b c", "d'e", "f g", "#h", "-D\"x", "\\"]);
    }
}
