//! The rules. Each is a file, with the text that `explain` prints.

use coretrace_findings::RuleInfo;

pub struct Rule {
    pub info: RuleInfo,
}

/// In the order of their ids.
pub static ALL: &[&Rule] = &[];

pub fn find(id: &str) -> Option<&'static Rule> {
    ALL.iter().copied().find(|rule| rule.info.id == id)
}
