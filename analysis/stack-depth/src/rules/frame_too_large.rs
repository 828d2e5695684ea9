//! A function that needs more stack than there is.

use coretrace_findings::{Diagnostic, Frame, Location, PathStep, RuleInfo, Severity, Stack};

use super::{Clue, FRAME_TOO_LARGE, Rule};
use crate::context::Context;
use crate::depth;
use crate::link::Id;

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: FRAME_TOO_LARGE,
        severity: Severity::Error,
        cwe: None,
        summary: "A function, with what it calls, needs more than the stack limit",
        explanation: "\
The frames on one path of calls add up to more than `--stack-limit`, so the program overflows its
stack if it takes that path. The finding is at the innermost function that is over the limit, and
at a caller only for a path that avoids it. Frames are those of the unit's own optimization level,
so a function's frame includes the variables of what was inlined into it.

    void render(void) { char pixels[16 << 20]; draw(pixels); }

Move large variables to the heap or to static storage. If the program does run with a larger stack,
raise `--stack-limit`.",
    },
    clue: Clue::Depth,
    check,
};

fn check(context: &Context) -> Vec<Diagnostic> {
    let limit = context.request.limit;
    let mut is_wanted = vec![false; context.depths.len()];
    for (id, _) in context.wanted() {
        is_wanted[id] = true;
    }
    // A finding stands for the paths through its function, and for no other path of a caller.
    let depths = depth::measure(&context.compiled, |id, bytes| is_wanted[id] && bytes > limit);
    let report = |(id, location): (Id, &Location)| {
        // The figure stays out of the message, which would change with every edit and compiler.
        let predicate = format!("needs more stack than the limit of {limit} bytes");
        let path = context.path(&depths, id);
        let other = if path.bytes < context.depths[id].bytes { " other" } else { "" };
        let label = format!("deepest{other} path, {}", path.figure());
        let frame = |PathStep { function, location, bytes }| Frame {
            function: format!("{function} ({bytes} bytes)"),
            location,
        };
        let stacks =
            vec![Stack { label, frames: path.steps.into_iter().rev().map(frame).collect() }];
        let symbol = &context.compiled.functions[id].symbol.name;
        Diagnostic { stacks, ..RULE.diagnostic(location, symbol, &predicate) }
    };
    context.wanted().filter(|&(id, _)| depths[id].bytes > limit).map(report).collect()
}
