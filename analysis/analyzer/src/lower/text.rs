//! Notes what the rules need to know of the source text.

use clang_sys::*;

use super::Lowering;
use super::head::Head;
use crate::libclang::Cursor;
use crate::tree::Expr;

impl Lowering<'_> {
    /// `cursor` is a `sizeof` or one of its kin.
    pub(super) fn note_pointer_size(&mut self, cursor: Cursor) {
        let Some(mut operand) = cursor.operands().pop() else { return };
        while operand.kind() == CXCursor_ParenExpr
            && let Some(inner) = operand.operands().pop()
        {
            operand = inner;
        }
        if matches!(operand.kind(), CXCursor_DeclRefExpr | CXCursor_MemberRefExpr)
            && operand.ty().canonical().kind() == CXType_Pointer
            // All that a macro's body holds has one site.
            && cursor.spelled_start() == cursor.position()
            && let Some(pointer) = self.expression(operand).spelling()
        {
            let site = self.site(cursor);
            self.unit.text.pointer_sizes.insert(site, pointer);
        }
    }

    /// `last` is the last branch of the `if` statement. No branch is lowered yet.
    pub(super) fn note_chained_test(&mut self, statement: Cursor, last: Cursor, condition: &Expr) {
        let follows = self.next_in_chains.pop_if(|next| next.is(statement)).is_some();
        let goes_on = last.kind() == CXCursor_IfStmt;
        self.next_in_chains.extend(goes_on.then_some(last));
        if (follows || goes_on)
            && !statement.is_in_macro()
            && let [test] = &Head::of(statement).parts[..]
        {
            let is_word = |token: &&String| {
                token.ends_with(|end: char| end.is_alphanumeric() || "_\"'".contains(end))
            };
            let words = test.iter().filter(is_word).cloned().collect();
            self.unit.text.chained_tests.insert(condition.site, words);
        }
    }
}
