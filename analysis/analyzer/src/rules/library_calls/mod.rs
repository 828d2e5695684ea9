//! Misuses of the C library that show in a single call. Most are clang's own warnings.

pub mod deprecated_gets;
pub mod format_mismatch;
pub mod format_not_literal;
pub mod sizeof_pitfall;

use super::Finding;
use crate::memory::Context;
use crate::memory::printers::{self, Misuse};
use crate::tree::{Function, Site, Unit, Warning, WarningKind};

fn warnings(unit: &Unit, kind: WarningKind) -> Vec<Finding> {
    let warnings = unit.text.warnings.iter().filter(|warning| warning.kind == kind);
    warnings.map(|warning| finding(unit, warning.site, warning.message.clone())).collect()
}

/// The same for the project's own printers, which clang does not know.
fn misprints(context: &Context, function: &Function, kind: WarningKind) -> Vec<Finding> {
    let finding = |(site, misuse)| {
        let (own, message) = match misuse {
            Misuse::NotLiteral => (WarningKind::FormatNotLiteral, Warning::NOT_LITERAL.into()),
            Misuse::TooFew => (WarningKind::FormatMismatch, Warning::TOO_FEW.into()),
            Misuse::WrongType(letter) => (
                WarningKind::FormatMismatch,
                format!("this argument is not of a type that '%{letter}' takes"),
            ),
        };
        (own == kind)
            .then(|| Finding::new(context.unit.location(site), &function.symbol().name, message))
    };
    printers::misuses(context, function).into_iter().filter_map(finding).collect()
}

fn finding(unit: &Unit, site: Site, message: String) -> Finding {
    let around = unit.functions.iter().filter(|it| (it.site..=it.end).contains(&site));
    let innermost = around.max_by_key(|function| function.site);
    Finding::new(unit.location(site), innermost.map_or("", |it| &it.symbol().name), message)
}
