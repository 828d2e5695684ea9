//! The names of the original's dynamic tools, all of which now stand for the checker.

use anyhow::Result;

use super::checked;
use crate::checked_run::TOOL as CHECKER;
use crate::config::{Document, keys};

const OF_CHECKER: [&str; 4] =
    ["coretrace-runtime-analyzer", "dyn_tools_1", "dyn_tools_2", "dyn_tools_3"];

pub fn native_name(tool: &str) -> &str {
    if OF_CHECKER.contains(&tool) { CHECKER } else { tool }
}

/// Renames the tools that `document` invokes, and moves their sections.
pub fn translate(document: &mut Document) -> Result<()> {
    if let Some(given) = document.get(keys::INVOKE) {
        let mut names = checked(document, keys::INVOKE, &document.spelling(keys::INVOKE), given)?;
        for name in names.as_array_mut().into_iter().flatten() {
            if OF_CHECKER.iter().any(|alias| name == alias) {
                *name = CHECKER.into();
            }
        }
        document.set(keys::INVOKE, names);
    }
    for alias in OF_CHECKER {
        for key in keys::OF_EACH_TOOL {
            let (old, new) = (key.of_tool(alias), key.of_tool(CHECKER));
            let value = document.section_mut(&old.section).and_then(|it| it.remove(old.name));
            if let Some(value) = value.filter(|value| !value.is_null()) {
                document.set(&new, value);
                document.set_spelling(&new, old.dotted());
            }
        }
    }
    Ok(())
}
