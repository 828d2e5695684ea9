//! Reads the parentheses after `if`, `for` and `switch`.
//!
//! libclang leaves out absent parts without a mark, so `for (a;;)` and `for (;;a)` look alike, and
//! it never shows the init-statement of a `switch` or a range `for`. Only the tokens tell.

use crate::libclang::{Cursor, Position};

/// The most source that is read for a head. No real head comes near it.
const MAX_BYTES: u32 = 1 << 16;

#[derive(Default)]
pub struct Head {
    /// The tokens between the semicolons. Empty if a macro hides them.
    pub parts: Vec<Vec<String>>,
}

impl Head {
    pub fn of(statement: Cursor) -> Head {
        statement.spelled_start().map(Head::at).unwrap_or_default()
    }

    /// Reads the parentheses after the word at `start`.
    pub fn at(start: Position) -> Head {
        let windows = std::iter::successors(Some(128), |bytes| Some(bytes * 8));
        let mut windows = windows.take_while(|&bytes| bytes <= MAX_BYTES);
        windows.find_map(|bytes| Head::read(start.tokens(bytes))).unwrap_or_default()
    }

    /// `None` if the tokens end too soon.
    fn read(tokens: Vec<String>) -> Option<Head> {
        let is_constexpr = tokens.get(1)? == "constexpr";
        let mut tokens = tokens.into_iter().skip(1 + usize::from(is_constexpr));
        if tokens.next()? != "(" {
            return Some(Head::default());
        }
        let (mut parts, mut part, mut depth) = (Vec::new(), Vec::new(), 0);
        for token in tokens {
            match &*token {
                ";" | ")" if depth == 0 => {
                    parts.push(std::mem::take(&mut part));
                    if token == ")" {
                        return Some(Head { parts });
                    }
                    continue;
                }
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
            part.push(token);
        }
        None
    }
}
