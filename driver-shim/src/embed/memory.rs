//! Makes a command write its IR or bitcode to a pipe, and all else where it would have.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Failure, Mode};
use crate::clang_flags::{self, Meaning, Value};
use crate::response_file::{Expansion, Word};

/// What matters here of a command.
#[derive(Default)]
struct Outline<'a> {
    /// The words that are flags, without the words that are their values.
    flags: Vec<&'a Word>,
    input: Option<&'a OsStr>,
    output: Option<&'a OsStr>,
}

impl<'a> Outline<'a> {
    fn of(words: &'a [Word]) -> Self {
        let mut outline = Outline::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let text = word.text.as_bytes();
            if text == b"--" {
                outline.input = words.by_ref().last().map(|w| &*w.text).or(outline.input);
            } else if !matches!(text, [b'-', _, ..]) {
                outline.input = Some(&word.text);
            } else if let Some((_, Value::NextWord)) = clang_flags::recognise(&word.text) {
                outline.flags.push(word);
                let value = words.next().map(|value| &*value.text);
                if matches!(text, b"-o" | b"--output") {
                    outline.output = value;
                }
            } else {
                outline.flags.push(word);
                let spellings: [&[u8]; 3] = [b"--output=", b"-o=", b"-o"];
                let joined = spellings.iter().find_map(|start| text.strip_prefix(*start));
                outline.output = joined.map(OsStr::from_bytes).or(outline.output);
            }
        }
        outline
    }

    fn has(&self, names: &[&str]) -> bool {
        self.flags.iter().any(|flag| is_one_of(flag, names))
    }

    fn has_start(&self, start: &str) -> bool {
        self.flags.iter().any(|flag| flag.text.as_bytes().starts_with(start.as_bytes()))
    }

    /// clang names the dependency file and its target after the output, which is about to be "-".
    fn dependency_names(&self) -> Vec<OsString> {
        let from_input =
            || Some(Path::new(Path::new(self.input?).file_name()?).with_extension("o"));
        let wanted = ["-MD", "-MMD", "--write-dependencies", "--write-user-dependencies"];
        let target = self.output.map(PathBuf::from).or_else(from_input);
        let Some(target) = target.filter(|_| self.has(&wanted)) else { return Vec::new() };
        let mut flags = Vec::new();
        if !self.has_start("-MF") {
            flags.extend(["-MF".into(), target.with_extension("d").into()]);
        }
        if !self.has_start("-MT") && !self.has_start("-MQ") {
            flags.extend(["-MQ".into(), target.into()]);
        }
        flags
    }
}

fn is_one_of(word: &Word, names: &[&str]) -> bool {
    names.iter().any(|name| word.text == *name)
}

/// The mode that is really meant, and the shim's arguments for it.
pub fn arguments(mode: Mode, given: &[OsString]) -> Result<(Mode, Vec<OsString>), Failure> {
    let expansion = Expansion::of(given.iter().cloned());
    let outline = Outline::of(&expansion.words);
    let (mode, stage) = match mode {
        Mode::File if !outline.has(&["--in-mem", "--in-memory"]) => {
            return Ok((mode, expansion.fold(&expansion.words)));
        }
        Mode::File | Mode::Ir => (Mode::Ir, "-S"),
        Mode::Bitcode => (mode, "-c"),
    };

    // The mode alone chooses between text and bitcode.
    let (stages, others): (Vec<&Word>, Vec<&Word>) =
        outline.flags.iter().partition(|w| is_one_of(w, &["-S", "-c", "--assemble", "--compile"]));
    let stops = |word: &&Word| {
        matches!(
            clang_flags::recognise(&word.text),
            Some((Meaning::Preprocess | Meaning::StopBeforeLink, _))
        )
    };
    if let Some(flag) = others.into_iter().find(stops) {
        return Err(Failure::StopsBeforeIr(flag.text.to_string_lossy().into_owned()));
    }
    let is_kept = |word: &&Word| !stages.iter().any(|stage| std::ptr::eq(*stage, *word));
    let kept: Vec<Word> = expansion.words.iter().filter(is_kept).cloned().collect();

    let mut arguments = Vec::from(["--in-mem", "-emit-llvm", stage].map(OsString::from));
    arguments.extend(outline.dependency_names());
    arguments.extend(expansion.fold(&kept));
    Ok((mode, arguments))
}

/// clang also succeeds when it only prints its version, or is given nothing that it compiles.
pub fn is_product(mode: Mode, output: &[u8]) -> bool {
    match mode {
        Mode::File => true,
        Mode::Ir => output.starts_with(b"; ModuleID"),
        // The second starts the wrapper that Apple's targets have.
        Mode::Bitcode => matches!(output, [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, ..]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bitcode(line: &str) -> String {
        let given: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        let (_, all) = arguments(Mode::Bitcode, &given).unwrap();
        all[3..].join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn a_stage_flag_goes_but_a_value_that_looks_like_one_stays() {
        assert_eq!(bitcode("-S -Xlinker -S -D -E a.c -- -c"), "-Xlinker -S -D -E a.c -- -c");
    }

    #[test]
    fn dependency_files_keep_their_names() {
        for output in ["-o x/b.bc", "-ox/b.bc", "-o=x/b.bc", "--output x/b.bc", "--output=x/b.bc"] {
            let line = format!("-MD a.c {output}");
            assert_eq!(bitcode(&line), format!("-MF x/b.d -MQ x/b.bc {line}"));
        }
        assert_eq!(bitcode("-MMD src/a.c -I x"), "-MF a.d -MQ a.o -MMD src/a.c -I x");
        assert_eq!(bitcode("-MD -MFq -MT t a.c"), "-MD -MFq -MT t a.c");
    }
}
