//! The JSON of a compile database.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use coretrace_findings::read_text;
use serde::Deserialize;

use super::path;

const FILE_NAME: &str = "compile_commands.json";
const HOW_TO_MAKE_ONE: &str =
    "make one with 'cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON' or 'bear -- make'";

/// Its paths are absolute.
pub struct Entry {
    pub file: PathBuf,
    pub directory: PathBuf,
    pub words: Vec<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "an entry with 'directory', 'file', and 'command' or 'arguments'")]
struct Written {
    file: PathBuf,
    directory: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

pub fn read(given: &Path) -> Result<Vec<Entry>> {
    let database = if given.is_dir() { given.join(FILE_NAME) } else { given.to_owned() };
    let name = database.display();
    let text = read_text(&database).map_err(|error| {
        anyhow!("cannot read the compile database '{name}': {error}; {HOW_TO_MAKE_ONE}")
    })?;
    let written: Vec<Written> = serde_json::from_str(&text).map_err(|error| {
        anyhow!("'{name}' is not a compile database: {error}; {HOW_TO_MAKE_ONE}")
    })?;

    // Projects link to the database from their root, and it is the real one that paths start at.
    let mut folder =
        if database.is_symlink() { database.canonicalize()? } else { path::absolute(&database)? };
    folder.pop();
    let entry = |written: Written| {
        let file = written.file.clone();
        written
            .resolve(&folder)
            .with_context(|| format!("in '{name}', the entry for '{}'", file.display()))
    };
    written.into_iter().map(entry).collect()
}

impl Written {
    fn resolve(self, database_folder: &Path) -> Result<Entry> {
        let words = match (self.arguments, self.command) {
            (Some(arguments), _) => arguments,
            (None, Some(command)) => shlex::split(command.trim_end()).context(
                "its command ends inside a quote or an escape; close it, or use 'arguments'",
            )?,
            (None, None) => Vec::new(),
        };
        ensure!(!words.is_empty(), "it has no command; give it 'command' or 'arguments'");
        let directory = path::resolve(database_folder, self.directory);
        Ok(Entry { file: path::resolve(&directory, self.file), directory, words })
    }
}
