//! Mutates valid input for the property tests of parsers, since random bytes seldom get past a
//! parser's first check.

#![forbid(unsafe_code)]

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

/// The limits of the integer types, and a number that fits none of them.
const EXTREMES: &[&str] = &[
    "0",
    "-1",
    "4294967295",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "99999999999999999999999",
];

/// A few random edits. Their positions are relative, so they apply to input of any length.
#[derive(Clone, Debug)]
pub struct Mutator(Vec<(Index, Edit)>);

#[derive(Clone, Debug)]
enum Edit {
    FlipBit(u8),
    CutShort,
    Remove(usize),
    Insert(Vec<u8>),
    Repeat {
        length: usize,
        times: usize,
    },
    /// Replaces the next decimal number with this one.
    Renumber(&'static str),
}

/// The strategy that generates a [`Mutator`].
pub fn mutator() -> impl Strategy<Value = Mutator> {
    let punctuation = select(&b"\"'\\/*#@{}[]():,;=%- \t\r\n\0\xc3\xff"[..]);
    let edit = prop_oneof![
        4 => (0..8_u8).prop_map(Edit::FlipBit),
        1 => Just(Edit::CutShort),
        2 => (1..40_usize).prop_map(Edit::Remove),
        2 => vec(punctuation, 1..4).prop_map(Edit::Insert),
        2 => (1..40_usize, 2..300_usize).prop_map(|(length, times)| Edit::Repeat { length, times }),
        3 => select(EXTREMES).prop_map(Edit::Renumber),
    ];
    vec((any::<Index>(), edit), 1..4).prop_map(Mutator)
}

impl Mutator {
    pub fn mutate(&self, input: impl AsRef<[u8]>) -> Vec<u8> {
        let mut bytes = input.as_ref().to_vec();
        for (place, edit) in &self.0 {
            let rest = bytes.split_off(place.index(bytes.len() + 1));
            bytes.extend(edit.apply(&rest));
        }
        bytes
    }

    pub fn mutate_text(&self, input: &str) -> String {
        String::from_utf8_lossy(&self.mutate(input)).into_owned()
    }
}

impl Edit {
    /// Returns the edited form of `rest`, which is the input from the position of the edit on.
    fn apply(&self, rest: &[u8]) -> Vec<u8> {
        let split = |length: usize| rest.split_at(length.min(rest.len()));
        match *self {
            Edit::FlipBit(bit) => {
                let (first, after) = split(1);
                first.iter().map(|byte| byte ^ 1 << bit).chain(after.iter().copied()).collect()
            }
            Edit::CutShort => Vec::new(),
            Edit::Remove(length) => split(length).1.to_vec(),
            Edit::Insert(ref more) => [more, rest].concat(),
            Edit::Repeat { length, times } => [&split(length).0.repeat(times), rest].concat(),
            Edit::Renumber(number) => {
                let (before, from) =
                    split(rest.iter().take_while(|it| !it.is_ascii_digit()).count());
                let digits = from.iter().take_while(|it| it.is_ascii_digit()).count();
                [before, number.as_bytes(), &from[digits..]].concat()
            }
        }
    }
}
