//! Chooses the functions to trace, by `CT_TRACE_ONLY` and `CT_TRACE_SKIP`.

use wildmatch::WildMatch;

use crate::base::settings;
use crate::diagnosis::symbols::matches_function;

pub fn admits(name: &str) -> bool {
    let settings = settings::get();
    let is_in = |globs: &String| is_listed(name, globs);
    settings.trace_only.as_ref().is_none_or(is_in)
        && !settings.trace_skip.as_ref().is_some_and(is_in)
}

fn is_listed(name: &str, globs: &str) -> bool {
    let mut depth = 0;
    // The commas in `add(int, int)` are part of the name.
    let separates = |character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth <= 0
    };
    globs.split(separates).any(|glob| matches_function(&WildMatch::new(glob.trim()), name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const NAME: &str =
        "(ns::)?([fg]|operator\\(\\)|operator<)\\((int(, (char|void \\(&\\)\\(int, int\\)))?)?\\)";

    proptest! {
        #[test]
        fn a_list_of_names_holds_just_those(
            names in prop::collection::vec(NAME, 0..6),
            name in NAME,
            separator in " ?, ?",
        ) {
            prop_assert_eq!(is_listed(&name, &names.join(&separator)), names.contains(&name));
        }
    }
}
