//! The rules that model files drive. They belong to the stack analyzer.

pub(super) mod double_release;
pub(super) mod missing_release;
pub(super) mod stack_pointer_escape;
pub(super) mod use_after_release;

use super::Finding;
use crate::memory::Context;
use crate::memory::resources::{self, Misuse, Violation};
use crate::tree::Function;

/// `problem` follows the handle's name.
fn misuses(
    context: &Context,
    function: &Function,
    violation: Violation,
    problem: &str,
    note: &str,
) -> Vec<Finding> {
    let place = |site| context.unit.location(site);
    let finding = |Misuse { name, site, causes, losses }| {
        let message = format!("'{name}' {problem}");
        let mut finding = Finding::new(place(site), &function.symbol().name, message);
        for cause in causes {
            if violation == Violation::Leak {
                for turn in losses.turns(site, cause) {
                    finding = finding.with_path(turn.map(|it| it.map(place)), place(cause), note);
                }
            } else {
                finding = finding.with_note(place(cause), note);
            }
        }
        finding
    };
    resources::find(context, function, violation).into_iter().map(finding).collect()
}
