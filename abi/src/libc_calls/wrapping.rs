//! Which rows the runtime also checks from inside the call, in a wrapper that serves every caller.

use super::function::Function;
use super::rule::Rule;

/// Checked code has hooks, so it calls past the wrappers: through a variable that holds the function's
/// address and then this word. The runtime keeps such a variable pointing at the function itself.
pub const DIRECT_CALL_TAG: u64 = u64::from_le_bytes(*b"\xffct.call");

/// The variadic functions without a format whose arguments are few enough to be all in registers.
const FEW_ARGUMENTS: [&str; 5] = ["fcntl", "ioctl", "mremap", "prctl", "ptrace"];

/// How a wrapper passes a call on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forwarding {
    /// It jumps to the function, and so sees no result.
    Jump,
    /// It calls the function with the same arguments.
    Call,
    /// It calls the function's sibling that takes a `va_list`, as `vsprintf` is that of `sprintf`.
    CallWithList,
}

impl Function {
    pub fn is_wrapped(&self) -> bool {
        use Rule::{Allocates, Execute, Exit, LoadLibrary, MoveBreak, SetBreak, StartChild};
        let needs_hook = |rule: &Rule| {
            matches!(rule, Execute | Exit | LoadLibrary | StartChild | MoveBreak | SetBreak)
        };
        // A wrapper's frame would show in the result of `backtrace`.
        self.name != "backtrace"
            && !self.name.starts_with("_Z")
            && !self.rules.iter().any(needs_hook)
            && self.rules.iter().any(|rule| !matches!(rule, Allocates))
    }

    pub fn forwarding(&self) -> Forwarding {
        let needs_result = |rule: &Rule| !matches!(rule, Rule::Allocates) && rule.applies_after();
        // A `long double` is passed on the stack, which a wrapper's frame would move.
        if !self.rules.iter().any(needs_result) || self.parameters().contains('d') {
            Forwarding::Jump
        } else if !self.signature.ends_with('.') || FEW_ARGUMENTS.contains(&self.name) {
            Forwarding::Call
        } else if self.has_format() {
            Forwarding::CallWithList
        } else {
            Forwarding::Jump
        }
    }

    /// The letters of the signature that stand for the parameters.
    pub fn parameters(&self) -> &'static str {
        self.signature.get(2..).unwrap_or_default()
    }

    pub fn has_format(&self) -> bool {
        self.rules.iter().any(|rule| matches!(rule, Rule::Print(_) | Rule::Scan(_)))
    }
}
