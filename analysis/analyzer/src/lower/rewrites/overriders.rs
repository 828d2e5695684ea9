//! Adds `override`.

use clang_sys::*;

use super::Change;
use crate::libclang::{Cursor, Position, Token};
use crate::lower::{Lowering, is_marked_as_overrider};

/// The most source that is read for a method's parameters and what follows them.
const WINDOWS: [u32; 2] = [1 << 8, 1 << 13];

const QUALIFIERS: &[&str] = &["const", "volatile", "&", "&&", "noexcept", "throw"];
const ENDS: &[&str] = &[";", "{", "=", "try"];
/// In a type, a name follows one of these. Anywhere else it is a macro.
const BEFORE_A_NAME: &[&str] = &["->", "::", "<", ",", "typename"];

impl Lowering<'_> {
    /// Clang warns by default of a class that marks only some of its overriders, and many builds
    /// stop at that. So a class that has no mark yet gets all of them or none.
    pub(in crate::lower) fn rewrite_overriders(&mut self, members: &[Cursor]) {
        let overriders = members.iter().filter(|member| !member.overridden().is_empty());
        let (marked, mut unmarked): (Vec<Cursor>, Vec<Cursor>) =
            overriders.partition(|&&method| is_marked_as_overrider(method));
        unmarked.retain(|method| method.kind() != CXCursor_Destructor);
        let places = Vec::from_iter(unmarked.iter().map(|&method| place_for_override(method)));
        let has_mark = marked
            .iter()
            .flat_map(|method| method.children())
            .any(|child| child.kind() == CXCursor_CXXOverrideAttr);
        if !has_mark && places.contains(&None) {
            return;
        }
        for (method, place) in unmarked.into_iter().zip(places) {
            let (site, change) =
                (self.site(method), place.map(|at| Change::insertion(at, " override")));
            self.rewrite(site, "Add 'override'", change.as_slice(), Vec::new());
        }
    }
}

fn place_for_override(method: Cursor) -> Option<Position> {
    let name = method.position().filter(|_| !method.is_in_macro())?;
    WINDOWS.into_iter().find_map(|bytes| {
        let tokens = name.placed_tokens(bytes);
        let rest = after_declarator(&tokens, &method.name())?;
        Some(tokens[tokens.len() - rest.len() - 1].end())
    })
}

/// `tokens` start with the method's name.
fn after_declarator<'a>(tokens: &'a [Token], name: &str) -> Option<&'a [Token]> {
    let parameters = match &*tokens.first()?.text {
        "operator" if name == "operator()" => 3,
        "operator" => tokens.iter().position(|token| token.text == "(")?,
        first => (first == name).then_some(1)?,
    };
    let mut rest = after_parentheses(tokens.get(parameters..)?)?;
    while QUALIFIERS.contains(&&*rest.first()?.text) {
        rest = after_parentheses(&rest[1..]).unwrap_or(&rest[1..]);
    }
    if rest.first()?.text == "->" {
        rest = after_type(rest)?;
    }
    ENDS.contains(&&*rest.first()?.text).then_some(rest)
}

/// `tokens` start with the arrow of a trailing return type.
fn after_type(tokens: &[Token]) -> Option<&[Token]> {
    let (mut rest, mut expects_name) = (tokens, true);
    loop {
        let token = rest.first()?;
        match &*token.text {
            text if ENDS.contains(&text) => return Some(rest),
            "#" | "[" | "__attribute__" | "requires" => return None,
            _ if token.is_identifier && !expects_name => return None,
            "const" | "volatile" => {}
            text => expects_name = BEFORE_A_NAME.contains(&text),
        }
        rest = if token.text == "(" { after_parentheses(rest)? } else { &rest[1..] };
    }
}

/// `None` unless `tokens` start with balanced parentheses that hold no directive.
fn after_parentheses(tokens: &[Token]) -> Option<&[Token]> {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        match &*token.text {
            "(" => depth += 1,
            text if depth == 0 || text == "#" => return None,
            ")" if depth == 1 => return Some(&tokens[index + 1..]),
            ")" => depth -= 1,
            _ => {}
        }
    }
    None
}
