use std::collections::BTreeSet;
use std::{iter, ptr};

use coretrace_findings::{RuleInfo, Severity};
use heck::ToSnakeCase;
use rustc_hash::FxHashSet;

use super::{Check, Finding, Rule};
use crate::tree::{Call, Expr, ExprKind, Function, Origin, Stmt, Unit, Usage};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "DuplicateIfCondition",
        severity: Severity::Warning,
        cwe: Some(561),
        summary: "An `else if` repeats an earlier test, and so cannot run",
        explanation: "\
An earlier branch of the chain takes every case in which this condition holds. Most often the line
was copied, and one name in it was not changed.

    if (kind == CIRCLE) draw_circle();
    else if (kind == SQUARE) draw_square();
    else if (kind == CIRCLE) draw_line();       // reported

Correct the condition, or remove the branch.

Not reported: different names for one value, such as `EAGAIN` and `EWOULDBLOCK`, chains that a macro
writes, and conditions that may give another answer the second time: those that read a `volatile` or
an atomic, or follow an assignment or a call that does more than ask.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Unit(check),
};

/// The functions of the C library that only look at their arguments, other than by their endings.
const LOOKUPS: &[&str] = &["memchr", "strchr", "strlen", "strrchr", "strstr", "tolower", "toupper"];
/// The first words of functions that only ask.
const QUESTIONS: &[&str] = &["contains", "ends", "equal", "equals", "has", "is", "starts"];

fn check(unit: &Unit) -> Vec<Finding> {
    let mut findings = Vec::new();
    // In an instantiation, two conditions may be equal by chance.
    for function in unit.functions.iter().filter(|function| function.origin == Origin::Written) {
        let mut seen = FxHashSet::default();
        function.body.each_statement(&mut |statement| {
            if matches!(statement, Stmt::If { .. }) && !seen.contains(&ptr::from_ref(statement)) {
                let chain = Vec::from_iter(iter::successors(Some(statement), |it| next(it)));
                seen.extend(chain.iter().map(|&link| ptr::from_ref(link)));
                findings.extend(repeats(unit, function, &chain));
            }
        });
    }
    findings
}

/// The `else if` that follows, unless it declares something first.
fn next(link: &Stmt) -> Option<&Stmt> {
    let Stmt::If { otherwise, .. } = link else { return None };
    let Stmt::Scope(only) = &**otherwise else { return None };
    let [next @ Stmt::If { .. }] = &only[..] else { return None };
    Some(next)
}

fn repeats(unit: &Unit, function: &Function, chain: &[&Stmt]) -> Vec<Finding> {
    let (mut findings, mut failed) = (Vec::new(), Vec::new());
    for link in chain {
        let Stmt::If { condition, .. } = link else { continue };
        let words = unit.text.chained_tests.get(&condition.site);
        let Some(words) = words.filter(|_| only_asks(condition)) else {
            failed.clear();
            continue;
        };
        let covers = |(earlier, its_words): &&(&Expr, &BTreeSet<String>)| {
            (words.is_subset(its_words) || words.is_superset(its_words))
                && implies(condition, earlier)
        };
        if let Some((earlier, _)) = failed.iter().find(covers) {
            let message =
                "an earlier condition holds whenever this one does, so its branch never runs";
            let finding = Finding::new(
                unit.location(condition.site),
                &function.symbol().name,
                message.into(),
            );
            findings
                .push(finding.with_note(unit.location(earlier.site), "it is tested here first"));
        }
        failed.push((condition, words));
    }
    findings
}

fn implies(premise: &Expr, conclusion: &Expr) -> bool {
    match (&premise.kind, &conclusion.kind) {
        (ExprKind::Or(left, right), _) => implies(left, conclusion) && implies(right, conclusion),
        (_, ExprKind::And(left, right)) => implies(premise, left) && implies(premise, right),
        (ExprKind::And(left, right), _) => implies(left, conclusion) || implies(right, conclusion),
        (_, ExprKind::Or(left, right)) => implies(premise, left) || implies(premise, right),
        // A constant is a setting of the build.
        _ => {
            premise.constant().is_none()
                && premise.spelling().is_some_and(|own| conclusion.spelling() == Some(own))
                && casts(premise) == casts(conclusion)
        }
    }
}

/// A spelling leaves them out.
fn casts(condition: &Expr) -> Vec<usize> {
    let mut types = Vec::new();
    condition.each_part(Usage::Tested, &mut |part, _| {
        types.extend(matches!(part.kind, ExprKind::Cast(_)).then_some(part.ty.identity))
    });
    types
}

fn only_asks(condition: &Expr) -> bool {
    let mut only_asks = true;
    condition.each_part(Usage::Tested, &mut |part, usage| {
        // C's `_Atomic` types are among those that the tree does not describe.
        let is_undescribed =
            part.ty.is_unknown() && part.call().is_none() && part.function().is_none();
        let can_vary = part.ty.is_volatile
            || part.ty.is_std(&["atomic", "atomic_flag"])
            || is_undescribed
            || matches!(usage, Usage::Modified | Usage::Overwritten);
        only_asks &= !can_vary && part.call().is_none_or(is_question);
    });
    only_asks
}

fn is_question(call: &Call) -> bool {
    let name = call.name.to_snake_case();
    let is_const_method = call.is(|callee| callee.is_method)
        && call
            .receiver
            .as_ref()
            .is_some_and(|(_, usage)| matches!(usage, Usage::Read | Usage::Tested));
    // The last are behind `errno` and the macros of `<ctype.h>`.
    let is_of_library = call.is(|callee| callee.is_system)
        && (LOOKUPS.contains(&&*name)
            || name.starts_with("is")
            || name.ends_with("_location")
            || name.ends_with("_loc"));
    is_const_method
        || is_of_library
        || matches!(call.name.strip_prefix("operator"), Some("==" | "!=" | "<" | ">" | "<=" | ">="))
        || name.ends_with("cmp")
        || name.ends_with("streq")
        || name.split('_').next().is_some_and(|first| QUESTIONS.contains(&first))
}
