//! The runtime's kinds, as the rules of a report.

use coretrace_abi::journal::Problem;
use coretrace_abi::kind::{CallWarning, Kind};
use coretrace_findings::{Rule, Severity};

pub fn all() -> Vec<Rule> {
    let errors = Kind::ALL.iter().copied().map(Problem::Error);
    let warnings = CallWarning::ALL.iter().copied().map(Problem::Warning);
    errors.chain(warnings).chain([Problem::Reachable]).map(|problem| of(problem, false)).collect()
}

pub fn of(problem: Problem, is_read: bool) -> Rule {
    let (id, severity, cwe, summary) = match problem {
        Problem::Error(it) => (it.name(), Severity::Error, Some(it.cwe(is_read)), it.summary()),
        Problem::Suspected(it) => {
            (it.name(), Severity::Warning, Some(it.cwe(is_read)), it.summary())
        }
        Problem::Warning(it) => (it.name(), Severity::Warning, Some(it.cwe(is_read)), it.summary()),
        // A reachable block has no CWE, so that it cannot confirm a static tool's leak.
        Problem::Reachable => {
            ("reachable-block", Severity::Info, None, "heap block that is still reachable at exit")
        }
    };
    let explanation = format!("Found by running the program: {summary}.");
    Rule { id: id.to_owned(), severity, cwe, summary: summary.to_owned(), explanation }
}

/// Whether the problem is a bad load or store, so that its message says which of the two it was.
pub fn is_access(problem: Problem) -> bool {
    let (Problem::Error(kind) | Problem::Suspected(kind)) = problem else { return false };
    match kind {
        Kind::HeapBufferOverflow
        | Kind::HeapUseAfterFree
        | Kind::StackBufferOverflow
        | Kind::StackUseAfterScope
        | Kind::StackUseAfterReturn
        | Kind::GlobalBufferOverflow
        | Kind::InitializationOrderFiasco
        | Kind::IntraObjectOverflow
        | Kind::UseAfterPoison
        | Kind::ContainerOverflow
        | Kind::NullDereference
        | Kind::WildAccess => true,
        Kind::DoubleFree
        | Kind::UninitializedValue
        | Kind::InvalidFree
        | Kind::AllocDeallocMismatch
        | Kind::NewDeleteTypeMismatch
        | Kind::MemcpyParamOverlap
        | Kind::InvalidContainerAnnotation
        | Kind::AllocationSizeTooBig
        | Kind::AllocationSizeOverflow
        | Kind::InvalidAllocationAlignment
        | Kind::OutOfMemory
        | Kind::InvalidSizeQuery
        | Kind::OdrViolation
        | Kind::StackOverflow
        | Kind::ArithmeticFault
        | Kind::IllegalInstruction
        | Kind::Trap
        | Kind::Abort
        | Kind::Leak => false,
    }
}

#[test]
fn the_manual_lists_every_rule_with_its_cwes() {
    let manual = include_str!("../../../docs/reference/rules.md");
    for Rule { id, severity, cwe, .. } in all() {
        let row = manual.lines().find(|line| line.starts_with(&format!("| `{id}` | {severity} |")));
        let of_read = Kind::named(&id).map(|kind| kind.cwe(true));
        let lists = |row: &str| cwe.iter().chain(&of_read).all(|n| row.contains(&n.to_string()));
        assert!(row.is_some_and(lists), "{id}");
    }
}
