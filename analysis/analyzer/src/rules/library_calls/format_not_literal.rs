use coretrace_findings::{RuleInfo, Severity};

use crate::rules::{Check, Rule};
use crate::tree::WarningKind;

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "FormatString.NonLiteral",
        severity: Severity::Warning,
        cwe: Some(134),
        summary: "Text that is not a literal is used as a format",
        explanation: "\
A `%` in the text makes the function read, or with `%n` write, through an argument that is not there.

    printf(name);                      // reported

Write `printf(\"%s\", name)`.

This is clang's `-Wformat-security`. It covers the C library, and your own functions that have the
`format` attribute or hand their format to `vfprintf` or its kin.

Not reported: a format that is followed by arguments or by a `va_list`.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Both(|unit| super::warnings(unit, WarningKind::FormatNotLiteral), |context, function| super::misprints(context, function, WarningKind::FormatNotLiteral)),
};
