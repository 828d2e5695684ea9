//! Finds the project's functions that are like `printf` though no attribute says so, and the calls
//! that misuse them.

use super::{Context, format};
use crate::tree::{Call, Expr, ExprKind, Function, Site, TypeKind, Usage};

pub enum Misuse {
    NotLiteral,
    TooFew,
    /// The conversion with this letter takes another kind of value.
    WrongType(char),
}

/// The parameter that the function hands, with a `va_list`, to one of the library's printers.
pub fn summarize(context: &Context, function: &Function) -> Option<usize> {
    let (mut formats, mut changed) = (Vec::new(), Vec::new());
    function.body.each_expression(&mut |expression, usage| match &expression.kind {
        ExprKind::Call(call) => formats.extend(list_format(context, call).and_then(Expr::variable)),
        ExprKind::Variable(variable) if usage.can_change() => changed.push(variable.id()),
        _ => {}
    });
    formats.retain(|format| !changed.contains(&format.id()));
    function.parameters.iter().position(|it| formats.iter().any(|format| format.id() == it.id()))
}

/// The format of a call that takes its values in a `va_list`.
fn list_format<'a>(context: &Context, call: &'a Call) -> Option<&'a Expr> {
    let callee = call.callee.as_ref()?;
    let index = match &*call.name {
        _ if !callee.is_system => context.summary(call)?.format?,
        "vprintf" | "vwarn" | "vwarnx" => 0,
        "vasprintf" | "vdprintf" | "verr" | "verrx" | "vfprintf" | "vsprintf" | "vsyslog" => 1,
        "vsnprintf" => 2,
        _ => return None,
    };
    call.argument(index).filter(|_| index + 1 < callee.parameters.len())
}

pub fn misuses(context: &Context, function: &Function) -> Vec<(Site, Misuse)> {
    let mut found = Vec::new();
    function.body.each_expression(&mut |expression, _| {
        found.extend(expression.call().and_then(|call| misuse(context, call)))
    });
    found
}

fn misuse(context: &Context, call: &Call) -> Option<(Site, Misuse)> {
    let callee = call.callee.as_ref().filter(|it| !it.is_system && !it.is_declared_to_format)?;
    let last = callee.parameters.len().checked_sub(1)?;
    let is_text =
        callee.parameters[last].is_pointer() && callee.parameters[last].target().size == Some(1);
    if !is_text || context.summary(call)?.format != Some(last) {
        return None;
    }
    let [(format, _), values @ ..] = call.arguments.get(last..)? else { return None };
    let Some((literal, _)) = format.string_literal() else {
        return (values.is_empty() && !is_fixed(format))
            .then_some((format.site, Misuse::NotLiteral));
    };
    let letters = format::conversions(literal)?;
    let wrong = letters.iter().zip(values).find(|&(&letter, (value, _))| !fits(letter, value));
    match wrong {
        Some((&letter, (value, _))) => Some((value.site, Misuse::WrongType(letter.into()))),
        None => (values.len() < letters.len()).then_some((format.site, Misuse::TooFew)),
    }
}

/// Whether the program itself supplies the text: it picks or translates a literal, or has it in a
/// static constant.
fn is_fixed(format: &Expr) -> bool {
    let mut is_fixed = format.constant().is_some();
    format.each_part(Usage::Read, &mut |part, _| {
        is_fixed |= matches!(part.kind, ExprKind::String(_))
            || part
                .variable()
                .is_some_and(|it| it.is_static() && (it.ty.is_const || it.ty.target().is_const))
    });
    is_fixed
}

fn fits(letter: u8, value: &Expr) -> bool {
    match value.ty.referent().kind {
        _ if value.constant() == Some(0) => true,
        TypeKind::Pointer(_) | TypeKind::Array(_) => matches!(letter, b'p' | b's'),
        TypeKind::Bool | TypeKind::Number | TypeKind::Enum { .. } => letter != b's',
        TypeKind::Record(_) => false,
        _ => true,
    }
}
