//! The rules that model files drive. They belong to the stack analyzer.

mod double_release;
mod missing_release;
mod negative_stack_index;
mod stack_buffer_overflow;
mod stack_pointer_escape;
mod use_after_release;

use super::{Finding, Rule};
use crate::memory::Context;
use crate::memory::bounds::Overrun;
use crate::memory::resources::{self, Violation, Misuse};
use crate::tree::Function;

/// In the order of their ids.
pub static MODELLED: &[&Rule] = &[
    &negative_stack_index::RULE,
    &double_release::RULE,
    &missing_release::RULE,
    &use_after_release::RULE,
    &stack_buffer_overflow::RULE,
    &stack_pointer_escape::RULE,
];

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

fn overrun(
    context: &Context,
    function: &Function,
    overrun: &Overrun,
    message: String,
    cwe_of_read: u32,
) -> Finding {
    let finding =
        Finding::new(context.unit.location(overrun.site), &function.symbol().name, message);
    Finding { cwe: (!overrun.is_write).then_some(cwe_of_read), ..finding }
        .with_note(context.unit.location(overrun.declared_at), "it is declared here")
}
