//! Response files (`@FILE`). They are read to make decisions, but reach clang by name whenever the
//! shim changed nothing in them: builds use them for commands too long to execute.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::mem;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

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

pub struct Expansion {
    pub words: Vec<Word>,
    /// Each argument as given, unless expanding it drained a pipe that clang cannot read again.
    originals: Vec<Option<OsString>>,
}

impl Expansion {
    pub fn of(arguments: impl IntoIterator<Item = OsString>) -> Expansion {
        Expansion::in_directory(arguments, Path::new(""))
    }

    /// For a command that runs somewhere else.
    pub fn in_directory(
        arguments: impl IntoIterator<Item = OsString>,
        directory: &Path,
    ) -> Expansion {
        let mut expansion = Expansion { words: Vec::new(), originals: Vec::new() };
        for (origin, argument) in arguments.into_iter().enumerate() {
            expansion.originals.push(Some(argument.clone()));
            expansion.expand(Word { text: argument, origin }, directory, &mut Vec::new());
        }
        expansion
    }

    /// A file that is unreadable or includes itself stays as it is, for clang to report.
    fn expand(&mut self, word: Word, directory: &Path, open_files: &mut Vec<PathBuf>) {
        let path = word
            .text
            .as_bytes()
            .strip_prefix(b"@")
            .map(|name| directory.join(OsStr::from_bytes(name)));
        let path = path.filter(|path| !open_files.contains(path));
        let Some((contents, path)) = path.and_then(|path| Some((fs::read(&path).ok()?, path)))
        else {
            self.words.push(word);
            return;
        };
        if !path.is_file() {
            self.originals[word.origin] = None;
        }
        open_files.push(path);
        for text in split(&contents) {
            self.expand(word.with_text(text), directory, open_files);
        }
        open_files.pop();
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
    words.into_iter().filter(|word| !word.is_empty()).map(OsString::from_vec).collect()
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
