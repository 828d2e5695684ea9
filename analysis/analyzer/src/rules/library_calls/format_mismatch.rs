use coretrace_findings::{RuleInfo, Severity};

use crate::rules::{Check, Rule};
use crate::tree::WarningKind;

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "VariadicFormatMismatch",
        severity: Severity::Warning,
        cwe: Some(685),
        summary: "The arguments of a call do not fit its format",
        explanation: "\
A function like `printf` or `scanf` knows the number and the types of its arguments only from the
format. If they differ, it prints garbage, or reads or writes memory that is not meant.

    printf(\"%s: %d\\n\", name);          // reported
    sscanf(line, \"%ld\", &an_int);      // reported

Change the conversion, or cast the argument.

This is clang's `-Wformat`. It covers the C library, and your own functions that have the `format`
attribute. In one without it that hands its format to `vfprintf` or its kin, the rule finds missing
arguments, and a pointer in place of a number or the reverse.

Not reported: integer types that differ only in sign, or that have one size on the target, as `long`
and `long long` often do.",
    },
    tool: crate::STACK_TOOL,
    check: Check::Both(
        |unit| super::warnings(unit, WarningKind::FormatMismatch),
        |context, function| super::misprints(context, function, WarningKind::FormatMismatch),
    ),
};
