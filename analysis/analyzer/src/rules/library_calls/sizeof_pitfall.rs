use coretrace_findings::{RuleInfo, Severity};

use crate::rules::{Check, Finding, Rule};
use crate::tree::{Call, Expr, ExprKind, Site, Stmt, Type, Unit, Warning, WarningKind};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "SizeofPitfall",
        severity: Severity::Warning,
        cwe: Some(467),
        summary: "The size of a pointer is used where that of its object was meant",
        explanation: "\
`sizeof` of a pointer is 4 or 8, whatever it points to. An array parameter is a pointer too.

    memset(record, 0, sizeof record);           // reported
    snprintf(text, sizeof text, \"%d\", n);       // reported, if `text` is a pointer
    node = malloc(sizeof node);                 // reported

Write `sizeof *record`, or pass the size of an array along with it.

Also reported are three other slips in a size: the swapped arguments of `memset`, a comparison that a
misplaced parenthesis makes the size, and the whole size of the destination given to `strncat`.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Unit(check),
};

const ALLOCATORS: &[&str] = &["alloca", "calloc", "malloc", "realloc"];

/// Clang knows only the functions of `<string.h>`, so the others are looked for here.
fn check(unit: &Unit) -> Vec<Finding> {
    let mut sites = Vec::new();
    for function in unit.functions.iter().filter(|_| !unit.text.pointer_sizes.is_empty()) {
        function.body.each_statement(&mut |statement| {
            if let Stmt::Declare(variable, Some(value)) = statement {
                sites.extend(allocated_by_own_size(unit, Some(variable.id()), &variable.ty, value));
            }
        });
        function.body.each_expression(&mut |expression, _| match &expression.kind {
            ExprKind::Assign(pointer, value) => {
                sites.extend(allocated_by_own_size(unit, pointer.spelling(), &pointer.ty, value))
            }
            ExprKind::Call(call) => sites.extend(passed_with_own_size(unit, call)),
            _ => {}
        });
    }
    let warned = unit.text.warnings.iter().filter(|it| it.kind == WarningKind::WrongSize);
    sites.retain(|site| {
        !warned.clone().any(|it| (it.site.file, it.site.line) == (site.file, site.line))
    });
    let found = sites.into_iter().map(|at| super::finding(unit, at, Warning::POINTER_SIZE.into()));
    found.chain(super::warnings(unit, WarningKind::WrongSize)).collect()
}

fn allocated_by_own_size(
    unit: &Unit,
    pointer: Option<u64>,
    ty: &Type,
    value: &Expr,
) -> Option<Site> {
    // Projects name their wrappers after these, as in `xmalloc`.
    let is_allocator = |call: &&Call| ALLOCATORS.iter().any(|name| call.name.ends_with(name));
    let call = value.without_casts().call().filter(is_allocator)?;
    call.arguments.iter().find_map(|(size, _)| size_of(unit, pointer?, ty, size))
}

fn passed_with_own_size(unit: &Unit, call: &Call) -> Option<Site> {
    let mut pairs = call.arguments.windows(2).filter(|_| call.is(|callee| callee.is_system));
    pairs.find_map(|pair| {
        let pointer = pair[0].0.without_casts();
        size_of(unit, pointer.spelling()?, &pointer.ty, &pair[1].0)
    })
}

/// Where `size` takes the size of the pointer that has this spelling and type, if that differs from
/// its object's.
fn size_of(unit: &Unit, pointer: u64, ty: &Type, size: &Expr) -> Option<Site> {
    match &size.without_casts().kind {
        ExprKind::Arithmetic(_, parts) => {
            parts.iter().find_map(|it| size_of(unit, pointer, ty, it))
        }
        ExprKind::Constant(_) => (unit.text.pointer_sizes.get(&size.site) == Some(&pointer)
            && ty.target().size != ty.size)
            .then_some(size.site),
        _ => None,
    }
}
