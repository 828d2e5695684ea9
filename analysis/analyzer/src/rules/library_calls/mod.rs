//! Misuses of the C library that show in a single call. Most are clang's own warnings.

pub mod deprecated_gets;
pub mod format_mismatch;
pub mod format_not_literal;
pub mod sizeof_pitfall;

use super::Finding;
use crate::tree::{Site, Unit, WarningKind};

fn warnings(unit: &Unit, kind: WarningKind) -> Vec<Finding> {
    let warnings = unit.text.warnings.iter().filter(|warning| warning.kind == kind);
    warnings.map(|warning| finding(unit, warning.site, warning.message.clone())).collect()
}

fn finding(unit: &Unit, site: Site, message: String) -> Finding {
    let around = unit.functions.iter().filter(|it| (it.site..=it.end).contains(&site));
    let innermost = around.max_by_key(|function| function.site);
    Finding::new(unit.location(site), innermost.map_or("", |it| &it.symbol().name), message)
}
