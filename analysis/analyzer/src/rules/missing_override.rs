use coretrace_findings::{RuleInfo, Severity};

use super::{Check, Finding, Rule};
use crate::tree::Unit;

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "missing-override",
        severity: Severity::Warning,
        cwe: None,
        summary: "A method overrides a virtual one without saying so",
        explanation: "\
Without `override`, a change to the base method's signature leaves this one behind as a new method,
and the compiler says nothing.

    struct Circle : Shape {
        double area() const;           // reported
        double length() const override;
    };

Add `override`, or `final`. `--fix` adds the first, unless a macro is in the way.

Not reported: destructors, code compiled as C++98, methods that another file's macro declares,
and those whose base class depends on a template parameter.",
    },
    tool: crate::TOOL,
    check: Check::Unit(check),
};

fn check(unit: &Unit) -> Vec<Finding> {
    let unmarked = unit.overriders.iter().filter(|method| {
        !method.is_marked && !method.is_from_foreign_macro && !unit.predates_cxx11
    });
    let findings = unmarked.map(|method| {
        let message = format!(
            "'{}' overrides '{}' but is not marked 'override'",
            method.name, method.base_name
        );
        Finding::new(unit.location(method.site), &method.name, message)
            .with_note(unit.location(method.base_site), "the overridden method is declared here")
            .with_fix(unit.text.rewrites.get(&method.site).map(|rewrite| rewrite.fix.clone()))
    });
    findings.collect()
}
