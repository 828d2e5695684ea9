//! The rules. Each is a file, with the text that `explain` prints.

mod duplicate_if_condition;
mod expensive_copy;
mod finding;
mod library_calls;
mod lock_order_inversion;
mod missing_override;
mod modelled;
mod null_pointer_dereference;
mod overflows;
mod redundant_move_return;
mod unbalanced_lock;
mod unchecked_null_result;
mod uninitialized_local_read;
mod use_after_move;

use coretrace_findings::{Diagnostic, Location, RuleInfo, Silence};

use crate::locks::Model;
use crate::memory::Context;
use crate::tree::{Function, Unit};
pub(crate) use finding::Finding;

/// The registry of this crate's rules. Those of each tool are in the order of their ids.
static REGISTRY: &[&Rule] = &[
    &expensive_copy::RULE,
    &lock_order_inversion::RULE,
    &missing_override::RULE,
    &redundant_move_return::RULE,
    &unbalanced_lock::RULE,
    &unchecked_null_result::RULE,
    &use_after_move::RULE,
    &duplicate_if_condition::RULE,
    &library_calls::format_not_literal::RULE,
    &overflows::global_buffer_overflow::RULE,
    &overflows::heap_buffer_overflow::RULE,
    &overflows::member_buffer_overflow::RULE,
    &overflows::negative_stack_index::RULE,
    &null_pointer_dereference::RULE,
    &modelled::double_release::RULE,
    &modelled::mismatched_release::RULE,
    &modelled::missing_destructor_release::RULE,
    &modelled::missing_release::RULE,
    &modelled::use_after_release::RULE,
    &library_calls::sizeof_pitfall::RULE,
    &overflows::stack_buffer_overflow::RULE,
    &modelled::stack_pointer_escape::RULE,
    &library_calls::deprecated_gets::RULE,
    &library_calls::format_mismatch::RULE,
    &uninitialized_local_read::RULE,
];

/// The rules whose findings are reported under the name `tool`, in the order of their ids.
pub fn of_tool(tool: &str) -> impl Iterator<Item = &'static Rule> {
    REGISTRY.iter().copied().filter(move |rule| rule.tool == tool)
}

pub fn find(id: &str) -> Option<&'static Rule> {
    REGISTRY.iter().copied().find(|rule| rule.info.id == id)
}

pub struct Rule {
    pub info: RuleInfo,
    /// The tool under whose name its findings are reported.
    pub tool: &'static str,
    pub(crate) check: Check,
}

impl Rule {
    pub(crate) fn diagnostic(&self, finding: Finding) -> Diagnostic {
        finding.into_diagnostic(self.tool, &self.info)
    }
}

/// What a rule looks at. No rule sees another's findings.
pub(crate) enum Check {
    Unit(OfUnit),
    Function(OfFunction),
    Both(OfUnit, OfFunction),
    /// The rule looks at the locks of the whole project, once every unit is in.
    Locks(fn(&Model, &Audience) -> Vec<Finding>),
}

type OfUnit = fn(&Unit) -> Vec<Finding>;
type OfFunction = fn(&Context, &Function) -> Vec<Finding>;

impl Check {
    pub fn of_unit(&self) -> Option<OfUnit> {
        if let Check::Unit(check) | Check::Both(check, _) = *self { Some(check) } else { None }
    }

    pub fn of_function(&self) -> Option<OfFunction> {
        if let Check::Function(check) | Check::Both(_, check) = *self { Some(check) } else { None }
    }
}

/// Tells a rule that can choose where to report which places the user will see.
pub(crate) struct Audience<'a> {
    pub is_reported: &'a dyn Fn(&Location) -> bool,
    /// Says which of the reported places a rule should choose first.
    pub is_preferred: &'a dyn Fn(&Location) -> bool,
    pub silence: &'a dyn Fn(&Location) -> Option<Silence>,
}
