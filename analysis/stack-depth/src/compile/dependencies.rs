//! Reads the make rule in which clang lists the files that it read.
//!
//! The `depfile` crate cannot stand in, as it does not undo clang's escapes of `#` and `$`.

use std::mem;
use std::path::{Path, PathBuf};

pub fn parse(rule: &str, directory: &Path) -> Vec<PathBuf> {
    let prerequisites = rule.split_once(": ").map_or("", |(_, rest)| rest);
    let (mut names, mut name) = (Vec::new(), String::new());
    let mut characters = prerequisites.chars().chain(['\n']).peekable();
    while let Some(character) = characters.next() {
        match (character, characters.peek()) {
            ('\\', Some(' ' | '#')) | ('$', Some('$')) => name.extend(characters.next()),
            ('\\', Some('\n')) => {}
            (' ' | '\n', _) => names.push(mem::take(&mut name)),
            _ => name.push(character),
        }
    }
    names.iter().filter(|name| !name.is_empty()).map(|name| directory.join(name)).collect()
}

#[test]
fn names_lose_their_escapes() {
    let files = parse("a.s: /my\\ src/a.c \\\n  b\\#1.h $$c.h\n", Path::new("/p"));
    assert_eq!(files, ["/my src/a.c", "/p/b#1.h", "/p/$c.h"].map(PathBuf::from));
}
