//! Whether a bug that takes two steps on one path needs a guess.
//!
//! In `if (a) free(p); if (b) use(p);`, the two conditions may exclude each other in a way that no
//! path condition shows. No such doubt is left if one of the steps brings the other with it.

use std::collections::BTreeSet;

use crate::tree::{Expr, ExprKind, Function, Site, Stmt};

#[derive(Default)]
pub struct Certainty {
    /// The first steps after which some path does no harm.
    pub harmless: BTreeSet<Site>,
    /// The second steps that some path reaches without a first.
    pub innocent: BTreeSet<Site>,
}

impl Certainty {
    pub fn is_sure(&self, function: &Function, first: Site, second: Site) -> bool {
        !self.harmless.contains(&first)
            || !self.innocent.contains(&second)
            || !is_guarded(function, first)
    }
}

/// Whether more than a loop's condition decides if the site is reached.
fn is_guarded(function: &Function, site: Site) -> bool {
    let mut is_guarded = false;
    let mut look = |part: &Expr, _| is_guarded |= part.site == site;
    function.body.each_statement(&mut |statement| {
        if let Stmt::If { .. } | Stmt::Switch { .. } = statement {
            statement.inner().iter().for_each(|side| side.each_expression(&mut look));
        }
    });
    function.body.each_expression(&mut |expression, usage| {
        if let ExprKind::And(..) | ExprKind::Or(..) | ExprKind::Conditional(..) = expression.kind {
            let later = expression.operands(usage).into_iter().skip(1);
            later.for_each(|(operand, usage)| operand.each_part(usage, &mut look));
        }
    });
    is_guarded
}
