//! Makes a parameter a `const` reference.

use clang_sys::*;

use super::{Change, written_tokens};
use crate::libclang::{Cursor, Position, Token};
use crate::lower::{Lowering, copying};
use crate::tree::{Copying, Site};

/// The tokens, other than names, that can end a type.
const TYPE_ENDS: &[&str] = &[">", ">>", "const"];

impl Lowering<'_> {
    /// Only a function that is private to the unit's own file has all its declarations and callers
    /// in sight.
    pub(in crate::lower) fn rewrite_parameters(&mut self, function: Cursor) -> Option<()> {
        let is_private = function.kind() == CXCursor_FunctionDecl
            && function.linkage() == CXLinkage_Internal
            && !function.has_attributes()
            && function.template().is_none();
        let parameters = function.arguments().filter(|_| is_private)?;
        let mut costly = Vec::from_iter(parameters.into_iter().enumerate());
        costly.retain(|(_, parameter)| {
            self.copyings.of(parameter.ty()) == Copying::Costly
                && copying::is_plain_value(parameter.ty())
        });
        if costly.is_empty() {
            return None;
        }
        let (start, end, site) = (function.start()?, function.end()?, self.site(function));
        let is_own = self.unit.location(site).file == self.request.main_file
            && function.first_declaration().position()?.file == start.file
            && end.file == start.file;
        let tokens = is_own.then(|| self.tokens_of(start.file))?;
        let (mut declarations, mut calls) = (Vec::new(), Vec::new());
        for position in mentions(&tokens, &function.name()) {
            match position.cursor().filter(|named| {
                named.kind() == CXCursor_FunctionDecl
                    && named.first_declaration().key() == function.first_declaration().key()
            }) {
                Some(declaration) => declarations.push(declaration),
                None => calls.push(self.site_of(position)),
            }
        }
        let is_listed = |wanted: Cursor| declarations.iter().any(|it| it.key() == wanted.key());
        if !is_listed(function) || !is_listed(function.first_declaration()) {
            return None;
        }
        let [first, last] = [start, end]
            .map(|bound| tokens.partition_point(|token| token.start.offset < bound.offset));
        for (index, parameter) in costly {
            let changes = declarations.iter().map(|&it| as_reference(it, index, &tokens));
            let Some(changes) = changes.collect::<Option<Vec<_>>>() else { continue };
            let site = self.site(parameter);
            let uses = mentions(&tokens[first..last], &parameter.name());
            let uses = uses.into_iter().map(|position| self.site_of(position));
            let others: Vec<Site> = uses.filter(|&it| it != site).chain(calls.clone()).collect();
            let changes = Vec::from_iter(changes.into_iter().flatten());
            self.rewrite(site, "Take a const reference", &changes, others);
        }
        Some(())
    }
}

/// Where `name` stands, other than as a member.
fn mentions(tokens: &[Token], name: &str) -> Vec<Position> {
    let pairs = tokens.windows(2);
    let named = pairs.filter(|pair| pair[1].text == name && !matches!(&*pair[0].text, "." | "->"));
    named.map(|pair| pair[1].start).collect()
}

fn as_reference(declaration: Cursor, index: usize, file: &[Token]) -> Option<Vec<Change>> {
    let parameter = *declaration.arguments()?.get(index)?;
    let (tokens, name) = (written_tokens(parameter)?, parameter.name());
    let (ty, reference) = match tokens.split_last()? {
        (last, _) if name.is_empty() => (&tokens[..], Change::insertion(last.end(), " &")),
        (last, ty) => (ty, Change::insertion(last.start, (last.text == name).then_some("&")?)),
    };
    // A parameter's extent lacks the qualifiers that stand before its type.
    let at = file.partition_point(|token| token.start.offset < tokens[0].start.offset);
    let is_const = parameter.ty().canonical().is_const();
    let before = &file.get(at.checked_sub(1)?)?.text;
    let is_plain = (matches!(&**before, "(" | ",") || is_const && before == "const")
        && ty.last().is_some_and(|last| last.is_identifier || TYPE_ENDS.contains(&&*last.text))
        && !ty.iter().any(|token| matches!(&*token.text, "=" | "#" | "register" | "volatile"))
        && !parameter.has_attributes()
        && !declaration.is_in_macro();
    let qualifier = (!is_const).then(|| Change::insertion(tokens[0].start, "const "));
    is_plain.then(|| qualifier.into_iter().chain([reference]).collect())
}
