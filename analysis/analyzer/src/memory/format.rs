//! Reads the formats of `printf` and `scanf`, as clang spells their literals.

use std::iter::Peekable;

/// A stretch of what `printf` prints.
#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    /// At least the first number of bytes, and at most the second.
    Bytes(i64, Option<i64>),
    /// All of the string in this argument, counted from the one after the format.
    String(usize),
}

/// The bytes of a literal, with a stand-in for each escape. `None` if one of them is zero.
pub fn bytes(literal: &str) -> Option<Vec<u8>> {
    let mut spelt = literal.strip_prefix('"')?.strip_suffix('"')?.bytes();
    let mut bytes = Vec::new();
    while let Some(byte) = spelt.next() {
        if byte == b'\\'
            && let first @ b'0'..=b'7' = spelt.next()?
            && [first, spelt.next()?, spelt.next()?] == *b"000"
        {
            return None;
        }
        bytes.push(byte);
    }
    Some(bytes)
}

pub fn printed(literal: &str) -> Option<Vec<Piece>> {
    Some(read(literal)?.0)
}

/// The letter of the conversion that takes each argument of `printf`, or `*` for an amount.
pub fn conversions(literal: &str) -> Option<Vec<u8>> {
    Some(read(literal)?.1)
}

fn read(literal: &str) -> Option<(Vec<Piece>, Vec<u8>)> {
    let (mut rest, mut pieces) = (bytes(literal)?.into_iter().peekable(), Vec::new());
    let mut letters = Vec::new();
    while let Some(byte) = rest.next() {
        if byte != b'%' || rest.next_if_eq(&b'%').is_some() {
            pieces.push(Piece::Bytes(1, Some(1)));
            continue;
        }
        while rest.next_if(|flag| b"-+ #0'".contains(flag)).is_some() {}
        let mut amount = |rest: &mut Peekable<_>| {
            let is_given = rest.next_if_eq(&b'*').is_some();
            letters.extend(is_given.then_some(b'*'));
            (!is_given).then(|| number(rest).unwrap_or(0))
        };
        let width = amount(&mut rest);
        let precision = rest.next_if_eq(&b'.').map(|_| amount(&mut rest));
        let mut is_long = false;
        while let Some(size) = rest.next_if(|size| b"hlLqjzt".contains(size)) {
            is_long |= size != b'h';
        }
        let digits = precision.flatten().unwrap_or(1);
        let letter = rest.next()?;
        letters.push(letter);
        let (least, most) = match letter {
            b's' if width == Some(0) && precision.is_none() && !is_long => {
                pieces.push(Piece::String(letters.len() - 1));
                continue;
            }
            b's' => (0, precision.flatten()),
            b'c' => (1, Some(1)),
            b'x' | b'X' => (digits, Some(if is_long { 16 } else { 8 })),
            b'd' | b'i' | b'u' | b'o' | b'p' => (digits, Some(if is_long { 20 } else { 11 })),
            b'a' | b'e' | b'f' | b'g' | b'A' | b'E' | b'F' | b'G' => (1, Some(24)),
            _ => return None,
        };
        let least = least.max(width.unwrap_or(0));
        pieces.push(Piece::Bytes(least, width.and(most).map(|most| most.max(least))));
    }
    Some((pieces, letters))
}

/// The arguments into which `scanf` stores a string, each with the greatest length if there is one.
pub fn scanned(literal: &str) -> Option<Vec<(usize, Option<i64>)>> {
    let (mut rest, mut strings) = (bytes(literal)?.into_iter().peekable(), Vec::new());
    let mut argument = 0;
    while rest.any(|byte| byte == b'%') {
        let is_stored = rest.next_if_eq(&b'*').is_none();
        let width = number(&mut rest);
        let is_plain = rest.peek().is_some_and(|next| b"s[".contains(next));
        match rest.find(|size| !b"hlLqjztm".contains(size))? {
            b'%' => continue,
            b'$' => return None,
            b'[' => {
                rest.next_if_eq(&b'^');
                rest.next();
                rest.find(|&byte| byte == b']')?;
            }
            _ => {}
        }
        strings.extend((is_stored && is_plain).then_some((argument, width)));
        argument += usize::from(is_stored);
    }
    Some(strings)
}

fn number(rest: &mut Peekable<std::vec::IntoIter<u8>>) -> Option<i64> {
    let digits = std::iter::from_fn(|| rest.next_if(u8::is_ascii_digit));
    let digits = digits.map(|digit| i64::from(digit - b'0'));
    digits.reduce(|number, digit| (number * 10 + digit).min(i32::MAX.into()))
}

#[test]
fn a_format_is_measured_by_its_conversions() {
    use Piece::*;
    let one = || Bytes(1, Some(1));
    assert_eq!(
        printed(r#""%%\n\303%04x%.*s%s""#),
        Some(vec![one(), one(), one(), Bytes(4, Some(8)), Bytes(0, None), String(3)])
    );
    assert_eq!(printed(r#""a\000b""#), None);
    assert_eq!(printed(r#""%1$s""#), None);
    assert_eq!(conversions(r#""%% %-*.3ld%s""#), Some(b"*ds".into()));
    assert_eq!(scanned(r#""%d %*s %7[^]%] %% %ms %s""#), Some(vec![(1, Some(7)), (3, None)]));
}
