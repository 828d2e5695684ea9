//! The older places and spellings of keys in config files of the original `ctrace`.

use anyhow::Result;

use super::{checked, ignored};
use crate::config::{Document, Key, keys};

const TOP: &str = "";
const STACK_SECTION: &str = "stack_analyzer";
const SECTIONS: [&str; 4] =
    [TOP, STACK_SECTION, "tools.ctrace_stack_analyzer", "tools.stack_analyzer"];

const MOVED_FROM_THE_TOP: [&str; 2] = ["files.input", "analysis.invoke"];
const MOVED_FROM_THE_STACK_SECTION: [&str; 6] = [
    "files.entry_points",
    "files.compile_commands",
    "files.include_compdb_deps",
    "output.demangle",
    "output.quiet",
    "output.verbose",
];

/// Moves each old spelling to its key, and returns a warning for each. Where a document has several
/// spellings of one key, the current one wins, and otherwise the last.
pub fn translate(document: &mut Document) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for section in SECTIONS {
        let Some(members) = document.section_mut(section) else { continue };
        members.retain(|name, value| {
            let Some(key) = current_key(section, name) else { return true };
            if !value.is_null() {
                let spelling =
                    if section == TOP { name.clone() } else { format!("{section}.{name}") };
                found.push((key, spelling, value.take()));
            }
            false
        });
    }
    let mut warnings = Vec::new();
    for (key, spelling, value) in &found {
        checked(document, key, spelling, value)?;
        warnings.push(format!("{spelling} is an old spelling of {}", key.dotted()));
    }
    for (key, spelling, value) in found.into_iter().rev() {
        if document.get(key).is_none() {
            document.set(key, value);
            document.set_spelling(key, spelling);
        }
    }
    Ok(warnings)
}

/// The key of which `name` in `section` is an old spelling.
fn current_key(section: &str, name: &str) -> Option<&'static Key> {
    let is_among = |key: &Key, moved: &[&str]| moved.contains(&key.dotted().as_str());
    let mut all = keys::ALL.iter().copied().chain(ignored::KEYS);
    if section == TOP {
        return all.find(|key| key.name == name && is_among(key, &MOVED_FROM_THE_TOP));
    }
    let underscored = name.replace('-', "_");
    let key = all.find(|key| {
        key.name == underscored
            && (key.section == STACK_SECTION || is_among(key, &MOVED_FROM_THE_STACK_SECTION))
    })?;
    let is_current = key.section == section && key.name == name;
    (!is_current).then_some(key)
}
