//! Tells the forms of `new` and `delete` apart by their tokens, since libclang does not.

use clang_sys::*;

use super::Lowering;
use crate::libclang::Cursor;
use crate::tree::Form;

/// Enough for a long type name.
const MAX_BYTES: u32 = 300;

impl Lowering<'_> {
    pub(super) fn note_form(&mut self, expression: Cursor) {
        let tokens = expression.spelled_start().map_or(Vec::new(), |it| it.tokens(MAX_BYTES));
        let words = Vec::from_iter(tokens.iter().map(|it| &**it).skip_while(|&it| it == "::"));
        let form = match words[..] {
            ["delete", "[", ..] => Form::Array,
            // A macro's parameter may stand for the brackets.
            ["delete", ..] if is_followed_by_operand(expression, &words) => Form::Single,
            ["new", ref rest @ ..] => form_of_new(expression, rest),
            _ => Form::Unknown,
        };
        let site = self.site(expression);
        // One macro can have several.
        let known = self.unit.text.forms.entry(site).or_insert(form);
        if *known != form && *known != Form::Placement {
            *known = if form == Form::Placement { form } else { Form::Unknown };
        }
    }
}

fn is_followed_by_operand(deletion: Cursor, words: &[&str]) -> bool {
    let is_name = |word: &&str| word.starts_with(|it: char| it.is_alphabetic() || it == '_');
    !deletion.is_in_macro() || !words.get(2).is_some_and(is_name)
}

fn form_of_new(expression: Cursor, mut words: &[&str]) -> Form {
    let mut operands = expression.operands();
    if let ["(", rest @ ..] = words {
        match rest.iter().position(|&word| word == ")") {
            Some(end @ 1..) if rest[end - 1] == "nothrow" => words = &rest[end + 1..],
            _ => return Form::Placement,
        }
        operands.retain(|operand| !operand.ty().spelling().contains("nothrow_t"));
    }
    let mut depth = 0;
    let after_type = words.iter().find(|&&word| {
        match word {
            "<" => depth += 1,
            ">" => depth -= 1,
            ">>" => depth -= 2,
            _ => {}
        }
        depth <= 0 && matches!(word, "[" | "(" | "{" | ";" | ")" | "," | ":" | "}")
    });
    let is_number =
        |it: &Cursor| (CXType_Bool..=CXType_Int128).contains(&it.ty().canonical().kind());
    // A type's name may hide a length, which then shows as an operand that is not written.
    match (after_type, &operands[..]) {
        (Some(&"["), [_, ..]) => Form::Array,
        (Some(_), []) => Form::Single,
        (Some(&("(" | "{")), [_]) => Form::Single,
        (Some(_), [only]) if !is_number(only) => Form::Single,
        _ => Form::Unknown,
    }
}
