//! Takes `std::move` out of a `return`.

use super::{Change, written_tokens};
use crate::libclang::Cursor;
use crate::lower::Lowering;
use crate::tree::{Expr, ExprKind};

impl Lowering<'_> {
    pub(in crate::lower) fn rewrite_return(&mut self, statement: Cursor, value: &Expr) {
        let moved = value.without_copies();
        if let ExprKind::Move(operand) = &moved.kind
            && let Some(variable) = operand.variable()
            && let Some(changes) = without_move(statement, &variable.symbol.name)
        {
            self.rewrite(moved.site, "Remove 'std::move'", &changes, Vec::new());
        }
    }
}

fn without_move(statement: Cursor, variable: &str) -> Option<[Change; 2]> {
    let tokens = written_tokens(statement)?;
    let mut call = tokens.get(1..)?;
    while let [open, inner @ .., close] = call
        && (&*open.text, &*close.text) == ("(", ")")
    {
        call = inner;
    }
    let [callee @ .., open, name, close] = call else { return None };
    let spelling = String::from_iter(callee.iter().map(|token| &*token.text));
    let is_plain = matches!(&*spelling, "move" | "std::move" | "::std::move")
        && [&*open.text, &*name.text, &*close.text] == ["(", variable, ")"];
    let start = callee.first().filter(|_| is_plain)?.start;
    let written = &start.file.contents()[start.offset as usize..close.bytes().end];
    // A comment would go with the call.
    if written.contains(&b'/') {
        return None;
    }
    let gap = if tokens[0].end() == start { " " } else { "" };
    Some([Change(start, name.start, gap), Change(name.end(), close.end(), "")])
}
