//! Splits a string of sanitizer options into keys and values.

const SEPARATORS: &[u8] = b" ,:\t\r\n";

pub struct Pair<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
}

/// A value in quotes may hold separators. There are no escapes.
pub fn split(mut text: &[u8]) -> Result<Vec<Pair<'_>>, String> {
    let mut pairs = Vec::new();
    loop {
        text = split_before(text, |byte| !SEPARATORS.contains(byte)).1;
        if text.is_empty() {
            return Ok(pairs);
        }
        let (key, rest) = split_before(text, |byte| *byte == b'=' || SEPARATORS.contains(byte));
        let complaint = |what| format!("{what} after {:?}", String::from_utf8_lossy(key));
        let value;
        (value, text) = match rest {
            [b'=', quote @ (b'"' | b'\''), rest @ ..] => match split_before(rest, |b| b == quote) {
                (value, [_, rest @ ..]) => (value, rest),
                (_, []) => return Err(complaint("a quote is not closed")),
            },
            [b'=', rest @ ..] => split_before(rest, |byte| SEPARATORS.contains(byte)),
            _ => return Err(complaint("'=' is missing")),
        };
        pairs.push(Pair { key, value });
    }
}

fn split_before(text: &[u8], is_end: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(is_end).unwrap_or(text.len()))
}
