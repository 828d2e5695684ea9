//! The rules. Each is a file, with the text that `explain` prints.

mod expensive_copy;
mod lock_order_inversion;
mod missing_override;
mod modelled;
mod redundant_move_return;
mod unbalanced_lock;
mod unchecked_null_result;
mod use_after_move;

use coretrace_findings::{Cause, Diagnostic, Location, Related, RuleInfo, Silence};

use crate::flow::{Turn, TurnKind};
use crate::locks::Model;
use crate::memory::Context;
use crate::tree::{Function, Unit};

const JUMP_NOTE: &str = "this jump skips the release";
const BRANCH_NOTE: &str = "this condition can skip the release";

/// The registry of this crate's rules. Those of each tool are in the order of their ids.
static REGISTRY: &[&Rule] = &[
    &expensive_copy::RULE,
    &lock_order_inversion::RULE,
    &missing_override::RULE,
    &redundant_move_return::RULE,
    &unbalanced_lock::RULE,
    &unchecked_null_result::RULE,
    &use_after_move::RULE,
    &modelled::negative_stack_index::RULE,
    &modelled::double_release::RULE,
    &modelled::missing_release::RULE,
    &modelled::use_after_release::RULE,
    &modelled::stack_buffer_overflow::RULE,
    &modelled::stack_pointer_escape::RULE,
];

/// The rules whose findings are reported under the name `tool`, in the order of their ids.
pub fn of_tool(tool: &str) -> impl Iterator<Item = &'static Rule> {
    REGISTRY.iter().copied().filter(move |rule| rule.tool() == tool)
}

pub fn find(id: &str) -> Option<&'static Rule> {
    REGISTRY.iter().copied().find(|rule| rule.info.id == id)
}

pub struct Rule {
    pub info: RuleInfo,
    pub(crate) check: Check,
}

/// What a rule looks at. No rule sees another's findings.
pub(crate) enum Check {
    Unit(fn(&Unit) -> Vec<Finding>),
    Function(fn(&Unit, &Function) -> Vec<Finding>),
    Modelled(fn(&Context, &Function) -> Vec<Finding>),
    /// The rule looks at the locks of the whole project, once every unit is in.
    Locks(fn(&Model, &Audience) -> Vec<Finding>),
}

/// Tells a rule that can choose where to report which places the user will see.
pub(crate) struct Audience<'a> {
    pub is_reported: &'a dyn Fn(&Location) -> bool,
    /// Says which of the reported places a rule should choose first.
    pub is_preferred: &'a dyn Fn(&Location) -> bool,
    pub silence: &'a dyn Fn(&Location) -> Option<Silence>,
}

/// A diagnostic, less what the rule's description gives.
pub(crate) struct Finding {
    location: Location,
    message: String,
    function: Option<String>,
    related: Vec<Related>,
    causes: Vec<Cause>,
    /// The CWE of this finding, if it differs from the rule's.
    cwe: Option<u32>,
}

impl Finding {
    fn new(location: Location, function: &str, message: String) -> Finding {
        Finding {
            location,
            message,
            function: Some(function.into()),
            related: Vec::new(),
            causes: Vec::new(),
            cwe: None,
        }
    }

    fn with_note(mut self, location: Location, message: impl Into<String>) -> Finding {
        self.related.push(Related { location, message: message.into() });
        self
    }

    fn with_cause(mut self, location: Location, function: &str) -> Finding {
        self.causes.push(Cause { location, function: function.into() });
        self
    }

    /// A path on which the finding's function leaves without a release. The path is known by the
    /// `turn` that takes it past the release, or else by its `end`.
    fn with_path(self, turn: Option<Turn<Location>>, end: Location, end_note: &str) -> Finding {
        let function = self.function.clone().unwrap_or_default();
        let cause = turn.as_ref().map_or(&end, |turn| &turn.at).clone();
        let mut finding = self.with_cause(cause, &function);
        let turn = turn.map(|Turn { at, kind }| {
            let message = if kind == TurnKind::Jump { JUMP_NOTE } else { BRANCH_NOTE };
            Related { location: at, message: message.into() }
        });
        for note in turn.into_iter().chain([Related { location: end, message: end_note.into() }]) {
            finding.related.retain(|earlier| *earlier != note);
            finding.related.push(note);
        }
        finding
    }
}

impl Rule {
    fn tool(&self) -> &'static str {
        match self.check {
            Check::Modelled(_) => crate::STACK_TOOL,
            Check::Unit(_) | Check::Function(_) | Check::Locks(_) => crate::TOOL,
        }
    }

    pub(crate) fn diagnostic(
        &self,
        Finding { location, message, function, related, causes, cwe }: Finding,
    ) -> Diagnostic {
        let RuleInfo { id, severity, .. } = self.info;
        let mut diagnostic = Diagnostic {
            tool: self.tool().into(),
            location,
            rule_id: id.into(),
            severity,
            message,
            cwe: cwe.or(self.info.cwe),
            function,
            related,
            stacks: Vec::new(),
            causes: Vec::new(),
        };
        diagnostic.add_causes(causes);
        diagnostic
    }
}
