//! The units that the inputs stand for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use coretrace_analyzer::input::{self, Unit};

use crate::config::{Commands, Inputs};

const USUAL_DATABASES: [&str; 2] = ["compile_commands.json", "build/compile_commands.json"];

/// Only a shard can be empty: a run that looked at nothing must not pass for a clean one.
pub fn find(inputs: &Inputs, current_folder: &Path) -> Result<Vec<Unit>> {
    let Inputs { files, commands, include, exclude, shard } = inputs;
    let all = match commands {
        Commands::Database(database) => from_database(database, files)?,
        Commands::UsualDatabase => from_database(&usual_database(current_folder)?, files)?,
        Commands::Flags { flags, folder } => input::from_files(files, flags, folder)?,
    };
    input::select(all, include, exclude, *shard)
}

fn usual_database(folder: &Path) -> Result<PathBuf> {
    USUAL_DATABASES.iter().map(|name| folder.join(name)).find(|path| path.exists()).context(
        "nothing to analyze: there is no compile_commands.json here or in build; give \
         --compile-commands PATH, or FILE... -- FLAGS",
    )
}

fn from_database(database: &Path, files: &[PathBuf]) -> Result<Vec<Unit>> {
    let mut units = input::from_database(database)?;
    if !files.is_empty() {
        let wanted: BTreeSet<_> = files.iter().map(|file| resolved(file)).collect();
        units.retain(|unit| wanted.contains(&resolved(&unit.file)));
        let found: BTreeSet<_> = units.iter().map(|unit| resolved(&unit.file)).collect();
        if let Some(missing) = wanted.difference(&found).next() {
            bail!(
                "{} is not in the compile database {}; regenerate that, or leave it out and give \
                 the file's flags after --",
                missing.display(),
                database.display()
            );
        }
    }
    Ok(units)
}

/// The user and the build system may reach one file by different links.
fn resolved(file: &Path) -> PathBuf {
    file.canonicalize().unwrap_or_else(|_| file.to_owned())
}
