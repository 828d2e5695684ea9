//! Checks the ranges that a loop's preheader has the runtime validate, which no count of instructions
//! can show.
//!
//! The checked function is inlined into a caller with constant arguments. The optimizer then folds
//! the preheader's arithmetic, and leaves either no call or the numbers in it.

use std::fs;

use anyhow::{Context, Result};
use coretrace_abi::strided_range::{
    MAY_BE_CUT_SHORT, MUST_NOT_CHANGE, ROOT_MOVES, SKIPS_LAST, WORDS, WRITES,
};
use coretrace_abi::symbols::RANGES_ARE_VALID;

use super::{body_of, compile};
use crate::toolchain::Toolchain;

/// The arguments `%p` and `%q`.
const P: i64 = 1 << 40;
const Q: i64 = 2 << 40;

const FLAGS: [(u32, &str); 5] = [
    (WRITES, " writes"),
    (MUST_NOT_CHANGE, " must-not-change"),
    (ROOT_MOVES, " root-moves"),
    (SKIPS_LAST, " skips-last"),
    (MAY_BE_CUT_SHORT, " may-be-cut-short"),
];

/// The directive `n=N validates RANGES`, for a function of `(ptr %p, ptr %q, i64 %n)`.
pub struct Expectation<'a> {
    function: &'a str,
    n: &'a str,
    ranges: &'a str,
}

impl<'a> Expectation<'a> {
    pub fn parse(function: &'a str, directive: &'a str) -> Option<Self> {
        let (n, ranges) = directive.strip_prefix("n=")?.split_once(" validates ")?;
        Some(Expectation { function, n, ranges })
    }

    fn caller_name(&self) -> String {
        format!("{}.{}", self.function, self.n)
    }

    fn caller(&self) -> String {
        let [p, q] = [P, Q].map(|address| format!("ptr inttoptr (i64 {address} to ptr)"));
        let call = format!("call void @{}({p}, {q}, i64 {}) alwaysinline", self.function, self.n);
        format!("\ndefine void @{}() {{\n{call}\nret void\n}}\n", self.caller_name())
    }
}

/// Describes each expectation that the checked module does not bear out.
pub fn faults(
    expectations: &[Expectation],
    module: &str,
    toolchain: &Toolchain,
) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    if expectations.is_empty() {
        return Ok(faults);
    }
    let source = tempfile::Builder::new().suffix(".ll").tempfile()?;
    fs::write(&source, expectations.iter().fold(module.to_owned(), |text, f| text + &f.caller()))?;
    let folded = compile(source.path(), toolchain, &["-O1"])?;
    for expectation @ Expectation { function, n, ranges } in expectations {
        let body = body_of(&expectation.caller_name(), &folded)?;
        let found =
            ranges_in(body).with_context(|| format!("cannot read the preheader in {body}"))?;
        if found != *ranges {
            faults.push(format!("{function} with n={n} validates {found}\n  and not {ranges}"));
        }
    }
    Ok(faults)
}

/// A constant, or none for a value that the loop loads.
type Word = Option<i64>;

fn ranges_in(body: &str) -> Option<String> {
    let Some((before, call)) = body.split_once(RANGES_ARE_VALID) else {
        return Some("nothing".into());
    };
    let word = |operand: &str| operand.strip_prefix("i64 ")?.split(',').next()?.parse().ok();
    let mut arguments = call.split(')').next()?.rsplit(", ").map(word);
    let (last, count): (Word, i64) = (arguments.next()?, arguments.next()??);
    let stores = before.lines().filter_map(|line| line.trim_start().strip_prefix("store "));
    let words: Vec<Word> = stores.map(word).collect();
    let first = words.len().checked_sub(count as usize * WORDS as usize)?;
    let ranges = words[first..].chunks(WORDS as usize).map(range).collect::<Option<Vec<_>>>()?;
    Some(format!("last={} {}", number(last), ranges.join(" ")))
}

fn range(words: &[Word]) -> Option<String> {
    let &[start, step, root, Some(size_and_flags)] = words else { return None };
    let (size, flags) = (size_and_flags as u32, (size_and_flags >> 32) as u32);
    let root = if root == start { String::new() } else { format!(" root={}", address(root)) };
    let flags: String =
        FLAGS.iter().filter(|(flag, _)| flags & flag != 0).map(|&(_, name)| name).collect();
    Some(format!("{{start={} step={} size={size}{root}{flags}}}", address(start), number(step)))
}

fn number(word: Word) -> String {
    word.map_or("?".into(), |number| number.to_string())
}

fn address(word: Word) -> String {
    let Some(address) = word else { return number(word) };
    let (name, offset) =
        if address < P.midpoint(Q) { ("p", address - P) } else { ("q", address - Q) };
    if offset == 0 { name.into() } else { format!("{name}{offset:+}") }
}
