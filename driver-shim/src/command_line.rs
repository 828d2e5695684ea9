//! Reads the user's arguments once, and gives back those that are for clang.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use coretrace_abi::language;

use crate::clang_flags::{self, EVEN_IF_UNUSED, Meaning, Value};
use crate::job::Job;
use crate::own_flags::Request;
use crate::response_file::{Expansion, Word};
use crate::{Error, asan_flags};

enum Argument {
    /// A flag, or a flag's value.
    Flag(Word),
    /// A word of a flag that only AddressSanitizer has a use for.
    AsanFlag(Word),
    /// A flag that any sanitizer claims, and that may have none left when we stand in.
    SanitizerFlag(Word),
    /// An input file, with the `-x` name that keeps it C under `clang++`, if it needs one.
    Input(Word, Option<&'static str>),
}

/// How to pass on the inputs that are C by their extension.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CFiles {
    AsGiven,
    PinnedToC,
}

#[derive(Default)]
pub struct CommandLine {
    pub request: Request,
    pub job: Job,
    /// The last flag lacks its value, and would swallow anything appended.
    pub is_cut_short: bool,
    arguments: Vec<Argument>,
}

impl CommandLine {
    pub fn parse(expansion: &Expansion) -> Result<CommandLine, Error> {
        if let Some(word) = &expansion.excess {
            return Err(Error::ResponseFilesTooLarge(word.clone()));
        }
        let mut line = CommandLine::default();
        let mut words = expansion.words.iter();
        while let Some(word) = words.next() {
            if word.text == "--" {
                // Dropped, so that flags can follow the inputs.
                words.by_ref().for_each(|input| line.add_input(input));
            } else if word.text.is_empty() {
                line.arguments.push(Argument::Flag(word.clone()));
            } else if !looks_like_flag(&word.text) {
                line.add_input(word);
            } else if !line.request.take(&word.text.to_string_lossy())? {
                line.add_clang_flag(word, &mut words);
            }
        }
        Ok(line)
    }

    fn add_input(&mut self, word: &Word) {
        self.job.add_input(&word.text);
        let c_name = language::c_name(&word.text).filter(|_| self.job.forced_language.is_none());
        let word = if looks_like_flag(&word.text) {
            word.with_text(Path::new(".").join(&word.text))
        } else {
            word.clone()
        };
        self.arguments.push(Argument::Input(word, c_name));
    }

    fn add_clang_flag<'a>(&mut self, word: &Word, rest: &mut impl Iterator<Item = &'a Word>) {
        let mut words = vec![word.clone()];
        let mut asan_flag = None;
        let mut add = |meaning, value: &OsStr| {
            if meaning == Meaning::LlvmOption {
                asan_flag = asan_flags::Flag::of_pass(&value.to_string_lossy());
            }
            self.job.add_flag(meaning, value);
        };
        match clang_flags::recognise(&word.text) {
            None => asan_flag = asan_flags::Flag::of_driver(&word.text.to_string_lossy()),
            Some((meaning, Value::Here(value))) => {
                add(meaning, value);
                let respell = |flag| vec![word.with_text(flag), word.with_text(value)];
                match meaning {
                    Meaning::OutputWithEquals => words = respell("-o"),
                    Meaning::LanguageWithEquals => words = respell("-x"),
                    Meaning::TrapReasons => {
                        return self.arguments.push(Argument::SanitizerFlag(word.clone()));
                    }
                    _ => {}
                }
            }
            Some((meaning, Value::NextWord)) => match rest.next() {
                Some(value) => {
                    add(meaning, &value.text);
                    words.push(value.clone());
                }
                None => self.is_cut_short = true,
            },
        }
        let kind = if asan_flag.is_some() { Argument::AsanFlag } else { Argument::Flag };
        self.arguments.extend(words.into_iter().map(kind));
        if let Some(flag) = asan_flag {
            if let asan_flags::Effect::Set(switch, on) = flag.effect {
                self.request.set(switch, on);
            }
            self.job.asan_flags.push(flag);
        }
    }

    pub fn for_clang(&self, expansion: &Expansion, c_files: CFiles) -> Vec<OsString> {
        let last_input = self.arguments.iter().rposition(|a| matches!(a, Argument::Input(..)));
        let mut words = Vec::new();
        for (index, argument) in self.arguments.iter().enumerate() {
            match argument {
                Argument::Input(file, Some(name)) if c_files == CFiles::PinnedToC => {
                    words.extend([file.with_text("-x"), file.with_text(name), file.clone()]);
                    // clang warns of a `-x` after the last input.
                    if Some(index) != last_input {
                        words.extend([file.with_text("-x"), file.with_text("none")]);
                    }
                }
                Argument::AsanFlag(_) if self.request.is_checked(&self.job) => {}
                Argument::SanitizerFlag(word) if self.job.sanitizers.stand_in().is_some() => {
                    let [start, end] = EVEN_IF_UNUSED.map(|flag| word.with_text(flag));
                    words.extend([start, word.clone(), end]);
                }
                Argument::Input(word, _)
                | Argument::Flag(word)
                | Argument::AsanFlag(word)
                | Argument::SanitizerFlag(word) => words.push(word.clone()),
            }
        }
        expansion.fold(&words)
    }
}

/// A lone dash is standard input.
pub fn looks_like_flag(word: &OsStr) -> bool {
    matches!(word.as_bytes(), [b'-', _, ..])
}
