//! Tells whether a function is an allocation wrapper: one that hands its new block to its caller,
//! as `xmalloc` does. A leak of that block is the caller's bug.
//!
//! A run has no compile commands, so this reads the function's tokens and parses nothing. A wrong
//! answer moves a finding by one frame, and never drops it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use coretrace_findings::{Location, Source};
use regex::Regex;

#[derive(Default)]
pub struct Wrappers {
    files: HashMap<PathBuf, Tokens>,
}

/// What a function does with a block that it has allocated.
#[derive(Debug, PartialEq)]
enum Handover {
    /// The function returns the block whenever the allocation succeeded.
    Always,
    /// The function returns the block on some paths, stores it through a pointer, or passes it to a
    /// call that may return another.
    Sometimes,
    Never,
}

impl Wrappers {
    /// `call` is where `function` allocates. If the source is inconclusive, the function's name
    /// decides.
    pub fn is_wrapper(&mut self, function: &str, call: Option<&Location>) -> bool {
        let handover = call.and_then(|call| {
            let entry = self.files.entry(call.file.clone());
            entry.or_insert_with_key(|file| Tokens::of(&Source::read(file))).handover(call)
        });
        match handover {
            Some(Handover::Always) => true,
            Some(Handover::Sometimes) | None => is_named_like_an_allocator(function),
            Some(Handover::Never) => false,
        }
    }
}

fn is_named_like_an_allocator(function: &str) -> bool {
    let name = function.rsplit("::").next().unwrap_or(function).to_ascii_lowercase();
    ["alloc", "strdup", "strndup", "memdup", "operator new"].iter().any(|word| name.contains(word))
}

/// The tokens of one file, without its preprocessor lines.
struct Tokens {
    words: Vec<String>,
    /// The line and column of each word.
    places: Vec<(u32, u32)>,
}

impl Tokens {
    fn of(source: &Source) -> Tokens {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|\w+|->|[=!<>]=|&&|\|\||\S"#)
                .expect("a regex")
        });
        let mut tokens = Tokens { words: Vec::new(), places: Vec::new() };
        for line in source.live_lines() {
            let code = source.uncommented(line);
            if !code.trim_start().starts_with('#') {
                for token in TOKEN.find_iter(&code) {
                    tokens.words.push(token.as_str().to_owned());
                    tokens.places.push((line, token.start() as u32 + 1));
                }
            }
        }
        tokens
    }

    /// Says what becomes of the block that `call` allocates, or returns `None` if the call is not
    /// in a function of this file.
    fn handover(&self, call: &Location) -> Option<Handover> {
        let at = self.places.partition_point(|&place| place < (call.line, call.column));
        self.places.get(at).filter(|place| place.0 == call.line)?;
        let words = Vec::from_iter(self.words.iter().map(String::as_str));
        let body = function_body(&words, at)?;
        let start = statement_start(&words, at);
        let returns_pointer = words[statement_start(&words, body)..body]
            .iter()
            .take_while(|&&word| word != "(")
            .any(|&word| word == "*");
        let before = &words[start..at];
        if let Some(position) = before.iter().position(|&word| word == "return") {
            let value = &before[position + 1..];
            return Some(match returns_pointer || is_cast(value) {
                true if is_argument(value) => Handover::Sometimes,
                true => Handover::Always,
                false => Handover::Never,
            });
        }
        let equals = before.iter().rposition(|&word| word == "=");
        let target = match equals {
            Some(equals) => &before[..equals],
            // With no assignment, the block may be an out-parameter, as in `posix_memalign(&block,
            // ...)`.
            None => match &words[at..] {
                [_, "(", "&", block, ..] => &[*block][..],
                _ => &[],
            },
        };
        Some(match target {
            [] | [.., "->" | ".", _] | [.., "]"] => Handover::Never,
            ["*", _] | [.., "(", "*", _] => Handover::Sometimes,
            [.., block] => {
                let rest = &words[start..closer(&words, body)];
                let is_passed_on = equals.is_some_and(|it| is_argument(&before[it + 1..]));
                match returns(rest, block, returns_pointer) {
                    Handover::Always if is_passed_on => Handover::Sometimes,
                    handover => handover,
                }
            }
        })
    }
}

/// `words` run from the allocation's statement to the end of its function.
fn returns(words: &[&str], block: &str, returns_pointer: bool) -> Handover {
    let (mut hands_over, mut can_lose, mut failure_end) = (false, false, 0);
    let mut own_end = statement_end(words, 0);
    for (at, &word) in words.iter().enumerate() {
        if word == "if" && words.get(at + 1) == Some(&"(") {
            let close = closer(words, at + 1);
            if tests_for_null(&words[at + 1..close], block) {
                failure_end = failure_end.max(statement_end(words, close + 1));
            }
        } else if word == "else" && at > own_end {
            // The other branch of the allocation's own `if` never has the block.
            if words[own_end..at].iter().all(|&word| matches!(word, ";" | "}")) {
                own_end = statement_end(words, at + 1);
            }
        } else if word == block {
            can_lose |= at > own_end.max(failure_end) && is_overwritten(words, at);
        } else if word == "return" {
            let value = &words[at + 1..statement_end(words, at)];
            let is_block = |index: usize| {
                value[index] == block
                    && !matches!(value[..index], [.., "*" | "->" | "."])
                    && !matches!(value[index + 1..], ["->" | "[" | ".", ..])
                    && (returns_pointer || index + 1 == value.len() && is_cast(&value[..index]))
            };
            let is_returned = (0..value.len()).any(is_block);
            hands_over |= is_returned;
            let is_result = |index| is_block(index) && !is_argument(&value[..index]);
            can_lose |= !(0..value.len()).any(is_result) && at >= failure_end;
        }
    }
    match (hands_over, can_lose) {
        (true, false) => Handover::Always,
        (true, true) => Handover::Sometimes,
        (false, _) => Handover::Never,
    }
}

/// Whether the variable at `at` gets a value there that has nothing to do with its block.
fn is_overwritten(words: &[&str], at: usize) -> bool {
    let (block, end) = (words[at], statement_end(words, at));
    let ["=", value @ ..] = &words[at + 1..end] else { return false };
    let is_another = matches!(words[..at], [.., "*" | "->" | "."]);
    let is_released = matches!(words[..at], [.., "(", it, ")", ";"] | [.., "delete", it, ";"] if it == block)
        && matches!(value, ["0" | "NULL" | "nullptr"]);
    let is_kept = (0..value.len()).any(|it| value[it] == block && !is_argument(&value[..it]));
    end < words.len() && !(is_another || is_released || is_kept)
}

/// Whether the value that follows these words goes into a call that may return something else.
fn is_argument(mut words: &[&str]) -> bool {
    const RETURN_THEIR_FIRST: [&str; 9] =
        ["memcpy", "memmove", "memset", "strcpy", "strncpy", "strcat", "strncat", "realloc", "new"];
    while let Some(open) = opener(words, words.len(), ["(", ")"]) {
        let is_call = match words[..open] {
            [.., ">"] => !words[..open].iter().any(|word| word.ends_with("_cast")),
            [.., name] if RETURN_THEIR_FIRST.contains(&name) => words[open..].contains(&","),
            [.., name] => name.starts_with(|it: char| it.is_alphabetic() || it == '_'),
            [] => false,
        };
        if is_call {
            return true;
        }
        words = &words[..open];
    }
    false
}

fn tests_for_null(condition: &[&str], block: &str) -> bool {
    (0..condition.len()).filter(|&at| condition[at] == block).any(|at| {
        match (&condition[..at], &condition[at + 1..]) {
            (_, ["->" | "[" | ".", ..]) => false,
            ([.., "!" | "=="], _) | (_, ["==" | "=", ..]) => true,
            _ => false,
        }
    })
}

/// Whether these words leave the value that follows them as it is.
fn is_cast(words: &[&str]) -> bool {
    matches!(words, [] | ["(", .., ")"] | ["static_cast" | "reinterpret_cast", .., ">", "("])
}

/// The opening brace of the innermost function or lambda around `at`.
fn function_body(words: &[&str], mut at: usize) -> Option<usize> {
    loop {
        at = opener(words, at, ["{", "}"])?;
        let keyword = match words[..at] {
            [.., ")"] => words[opener(words, at - 1, ["(", ")"])?.checked_sub(1)?],
            [.., last] => last,
            [] => return None,
        };
        let starts_block = ["if", "else", "for", "while", "do", "switch", "try", "catch"];
        if !starts_block.contains(&keyword) && !matches!(keyword, ";" | "{" | "}" | ":" | "=") {
            return Some(at);
        }
    }
}

fn statement_start(words: &[&str], at: usize) -> usize {
    words[..at].iter().rposition(|&word| matches!(word, ";" | "{" | "}")).map_or(0, |end| end + 1)
}

/// The semicolon or closing brace of the statement that starts at `at`.
fn statement_end(words: &[&str], at: usize) -> usize {
    match words.get(at) {
        Some(&"{") => closer(words, at),
        _ => (at..words.len()).find(|&index| words[index] == ";").unwrap_or(words.len()),
    }
}

/// The nearest bracket before `at` that is still open there.
fn opener(words: &[&str], at: usize, [open, close]: [&str; 2]) -> Option<usize> {
    let mut depth = 0;
    words[..at].iter().rposition(|&word| {
        depth += i32::from(word == close) - i32::from(word == open);
        depth < 0
    })
}

/// The partner of the brace or parenthesis at `at`, or the end.
fn closer(words: &[&str], at: usize) -> usize {
    let (open, mut depth) = (words[at], 0);
    let close = if open == "{" { "}" } else { ")" };
    let is_partner = |&index: &usize| {
        depth += i32::from(words[index] == open) - i32::from(words[index] == close);
        depth == 0
    };
    (at..words.len()).find(is_partner).unwrap_or(words.len())
}

#[cfg(test)]
mod tests {
    use super::Handover::{Always, Never, Sometimes};
    use super::*;

    /// The call is where `@` stands.
    fn handover(code: &str) -> Option<Handover> {
        let (before, _) = code.split_once('@').unwrap();
        let (line, column) = (before.split('\n').count(), before.rsplit('\n').next()?.len() + 1);
        let call = Location { file: PathBuf::new(), line: line as u32, column: column as u32 };
        Tokens::of(&Source::new(code.replace('@', "").into())).handover(&call)
    }

    #[test]
    fn a_wrapper_is_known_by_what_it_returns() {
        for (code, expected) in [
            ("void *f(int n) { return @malloc(n); }", Always),
            ("Ptr f(int n) { /* } */ return (Ptr)@malloc(n); }", Always),
            ("char *f(char *s) { return strcpy(@malloc(9), s); }", Always),
            ("T *f() {\n  T *p = @new T;\n  p->s = \"}\";\n  return p;\n}", Always),
            ("T *f() { if (a) { p = @get(); } if (!p) { log(); return 0; } return p; }", Always),
            ("T *f() { if ((p = @get()) == NULL) return NULL; return p + 1; }", Always),
            ("void *f() { void *p; @posix_memalign(&p, 8, 8); return p; }", Always),
            ("T *f() { T *p = @get(); if (!p) abort(); if (bad) return 0; return p; }", Sometimes),
            ("T *f() { T *p = @get(); if (!p->ok) return 0; return p; }", Sometimes),
            ("T *f() { return static_cast<T *>(@malloc(9)); }", Always),
            ("T *f() { if (a) { p = @get(); } else { p = other(); } return p; }", Always),
            ("T *f() { p = @get(); if (!p) p = other(); p = realloc(p, 9); return p; }", Always),
            ("T *f() { p = @get(); if (bad) { free(p); p = NULL; } return p; }", Always),
            ("T *f() { T *p = @get(); p = other(); return p; }", Sometimes),
            ("T *f() { T *p = @get(); p = copy(p); return p; }", Sometimes),
            ("T *f() { T *p = @get(); return copy(p); }", Sometimes),
            ("T *f() { T *p = copy(@get()); return p; }", Sometimes),
            ("T *f() { return copy(@get()); }", Sometimes),
            ("char *f(char *s) { return strcpy(s, @get()); }", Sometimes),
            ("int f(T **out) { *out = @get(); return 0; }", Sometimes),
            ("int f(char *s) { return strlen(@strdup(s)); }", Never),
            ("int f() { int *p = @get(); return *p + p[1] + use(p); }", Never),
            ("T *f() { T *p = @get(); return p->next; }", Never),
            ("T *f(T *p) { p->p = @get(); return p; }", Never),
            ("void f() { p = @get(); } T *g() { return p; }", Never),
            ("void *f() { @get(); return 0; }", Never),
        ] {
            assert_eq!(handover(code), Some(expected), "{code}");
        }
    }

    #[test]
    fn code_that_is_cut_short_anywhere_is_survived() {
        let code =
            "T *f() { if (a) { p = @get(); } if (!p) { return 0; } if (p == 0) return (T *)p; }";
        assert_eq!(handover("T *p = @get();"), None);
        for end in code.find('@').unwrap() + 1..code.len() {
            assert_ne!(handover(&code[..end]), Some(Sometimes), "{}", &code[..end]);
        }
    }
}
