//! The text of `--help`, and its parts for the man pages and completions.

use crate::environment::VARIABLES;
use crate::{Driver, own_flags};

pub const USAGE: &str = "[--instrument] [--ct-FLAG...] CLANG-ARGUMENT...";

pub const ABOUT: &str = "\
    Runs clang. With --instrument, the program that it builds reports its memory errors.\n\
    Flags apply left to right and the last one wins. Other arguments go to clang.";

/// Each flag's name and help. In a flag that takes a value, capitals stand for it.
pub fn flags() -> Vec<(&'static str, &'static str)> {
    own_flags::descriptions().collect()
}

/// Each environment variable's name and help.
pub fn variables() -> Vec<(&'static str, &'static str)> {
    VARIABLES.to_vec()
}

pub fn text(driver: Driver) -> String {
    format!(
        "Usage: {} {USAGE}\n\n{ABOUT}\n\nFlags:\n{}\nEnvironment:\n{}",
        driver.command_name(),
        columns(flags()),
        columns(variables()),
    )
}

fn columns(rows: Vec<(&str, &str)>) -> String {
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
    rows.iter().map(|(name, help)| format!("  {name:width$}  {help}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_documented(heading: &str, rows: impl Iterator<Item = (&'static str, &'static str)>) {
        let page = include_str!("../../docs/reference/settings.md");
        let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
        let documented: Vec<_> = section.lines().filter(|line| line.starts_with("| `")).collect();
        let expected: Vec<_> = rows.map(|(name, help)| format!("| `{name}` | {help} |")).collect();
        assert_eq!(documented, expected, "the manual should say:\n{}", expected.join("\n"));
    }

    #[test]
    fn the_docs_list_exactly_our_flags() {
        assert_documented("Compiler flags", own_flags::descriptions());
    }

    #[test]
    fn the_docs_list_exactly_our_variables() {
        assert_documented("Compiler variables", VARIABLES.iter().copied());
    }
}
