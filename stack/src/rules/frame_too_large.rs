//! A function that needs more stack than there is.

use coretrace_findings::{Diagnostic, Frame, Location, PathStep, RuleInfo, Severity, Stack};

use super::finding;
use crate::depth;
use crate::link::Id;
use crate::program::Whole;

pub static RULE: RuleInfo = RuleInfo {
    id: "StackFrameTooLarge",
    severity: Severity::Error,
    cwe: None,
    summary: "A function, with what it calls, needs more than the stack limit",
    explanation: "\
The frames on one path of calls add up to more than `--stack-limit`, so the program overflows its
stack if it takes that path. The finding is at the innermost function that is over the limit, and
not again at its callers. Frames are those of the unit's own optimization level, so a function's
frame includes the variables of what was inlined into it.

    void render(void) { char pixels[16 << 20]; draw(pixels); }

Move large variables to the heap or to static storage. If the program does run with a larger stack,
raise `--stack-limit`.",
};

pub fn check(whole: &Whole) -> Vec<Diagnostic> {
    let limit = whole.request.limit;
    let is_over = |id: Id| whole.depths[id].bytes > limit;
    let mut is_reportable = vec![false; whole.depths.len()];
    whole.wanted().for_each(|(id, _)| is_reportable[id] = is_over(id));
    let is_innermost = |id: Id| {
        let is_own_fault = whole.compiled.functions[id].body.frame > limit;
        is_own_fault || !depth::path(&whole.depths, id).skip(1).any(|callee| is_reportable[callee])
    };
    let report = |(id, location): (Id, &Location)| {
        // The figure stays out of the message, which would change with every edit and compiler.
        let predicate = format!("needs more stack than the limit of {limit} bytes");
        let path = whole.path(id);
        let label = format!("deepest path, {}", path.figure());
        let frame = |PathStep { function, location, bytes }| Frame {
            function: format!("{function} ({bytes} bytes)"),
            location,
        };
        let stacks =
            vec![Stack { label, frames: path.steps.into_iter().rev().map(frame).collect() }];
        let symbol = &whole.compiled.functions[id].symbol.name;
        Diagnostic { stacks, ..finding(&RULE, location, symbol, &predicate) }
    };
    whole.wanted().filter(|&(id, _)| is_over(id) && is_innermost(id)).map(report).collect()
}
