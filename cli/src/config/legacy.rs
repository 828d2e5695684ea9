//! Spellings that config files of the original `ctrace` use.

use super::keys::{self, Key};

const STACK_SECTION: &str = "stack_analyzer";
const STACK_ALIASES: [&str; 2] = ["tools.ctrace_stack_analyzer", "tools.stack_analyzer"];
const MOVED_FROM_THE_TOP: [&Key; 2] = [keys::INPUT, keys::INVOKE];
const MOVED_FROM_THE_STACK_SECTION: [&Key; 6] = [
    keys::ENTRY_POINTS,
    keys::COMPILE_COMMANDS,
    keys::INCLUDE_DEPS,
    keys::DEMANGLE,
    keys::QUIET,
    keys::VERBOSE,
];

/// The key that `name` in `section` is an old spelling of. The top's section is empty.
pub fn key(section: &str, name: &str) -> Option<&'static Key> {
    if section.is_empty() {
        return MOVED_FROM_THE_TOP.into_iter().find(|key| key.name == name);
    }
    if section != STACK_SECTION && !STACK_ALIASES.contains(&section) {
        return None;
    }
    let own = keys::fixed().filter(|key| key.section == STACK_SECTION);
    own.chain(MOVED_FROM_THE_STACK_SECTION)
        .find(|key| key.name == name.replace('-', "_"))
        .filter(|key| key.section != section || key.name != name)
}
