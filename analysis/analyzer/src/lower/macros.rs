//! Notes what macros hide.

use super::Lowering;
use super::head::Head;
use crate::libclang::Cursor;
use crate::tree::{Assertion, Expr, ExprKind, Stmt};

/// Parts of the names of macros that only tell the compiler which branch to expect.
const HINTS: &[&str] = &["likely", "predict"];
const ASSERTIONS: &[&str] = &["assert", "check", "assume", "unreachable"];

impl Lowering<'_> {
    pub(super) fn note_name(&mut self, cursor: Cursor, name: &Expr) {
        if matches!(name.kind, ExprKind::Variable(_) | ExprKind::Member(..))
            && (name.ty.is_pointer() || name.ty.is_smart_pointer())
            && cursor.is_in_macro()
            && !is_in_macro_like(cursor, HINTS)
        {
            self.current.macros.pointers.push(name.site);
        }
    }

    pub(super) fn note_assertion(&mut self, cursor: Cursor, statement: &Stmt) {
        let is_zero = |value: &Expr| match &value.kind {
            ExprKind::Comma(_, folded) => folded.constant() == Some(0),
            _ => value.constant() == Some(0),
        };
        let is_idle = match statement {
            Stmt::Expression(value) | Stmt::DoWhile { condition: value, .. } => is_zero(value),
            Stmt::Scope(list) => {
                matches!(&list[..], [Stmt::Loop { condition: Some(value), .. }] if is_zero(value))
            }
            _ => false,
        };
        if is_idle
            && is_in_macro_like(cursor, ASSERTIONS)
            && let Some(start) =
                cursor.expansion().filter(|&start| Some(start) == cursor.position())
        {
            let (site, tokens) = (self.site_of(start), Head::at(start).parts.concat());
            self.current.macros.assertions.push(Assertion { site, tokens });
        }
    }
}

/// Whether the name of the outermost macro around it has one of these parts.
fn is_in_macro_like(cursor: Cursor, parts: &[&str]) -> bool {
    let name = cursor.expansion().and_then(|start| start.tokens(0).pop());
    let name = name.unwrap_or_default().to_ascii_lowercase();
    parts.iter().any(|part| name.contains(part))
}
