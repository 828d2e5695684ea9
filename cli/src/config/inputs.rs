//! The settings that say what to analyze, and how it is compiled.

use std::path::PathBuf;

use anyhow::Result;
use coretrace_analyzer::Globs;
use coretrace_analyzer::input::Shard;

use super::keys::{self, Settings};
use super::policy::Policy;
use super::setting::Setting;

pub struct Inputs {
    pub files: Vec<PathBuf>,
    pub commands: Commands,
    /// The header folders that every unit searches after its own.
    pub include_dirs: Vec<PathBuf>,
    /// The macros that every unit gets, each as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub includes_deps: bool,
    pub include: Globs,
    pub exclude: Globs,
    /// How and where `include` and `exclude` were given, for an error about their patterns.
    pub pattern_settings: Vec<String>,
    pub shard: Option<Shard>,
    /// The Git reference since which a unit must have changed.
    pub diff: Option<String>,
}

/// Where each file's compile command comes from.
pub enum Commands {
    Database(PathBuf),
    UsualDatabase,
    /// Files were named with neither flags nor a database, so a database near them may list them.
    NearbyDatabase,
    /// Relative paths in `flags` start at `folder`.
    Flags {
        flags: Vec<String>,
        folder: PathBuf,
    },
}

impl Inputs {
    pub(super) fn new(settings: &Settings, policy: &Policy) -> Result<Inputs> {
        let defines = settings.defines.value.iter().chain(&settings.stack_defines.value);
        let patterns = [&settings.include, &settings.exclude];
        Ok(Inputs {
            files: settings.input.paths(),
            commands: commands(settings, policy)?,
            include_dirs: [settings.include_dirs.paths(), settings.stack_include_dirs.paths()]
                .concat(),
            defines: defines.filter(|define| !define.is_empty()).cloned().collect(),
            includes_deps: settings.include_deps.value,
            include: settings.include.globs(),
            exclude: settings.exclude.globs(),
            pattern_settings: patterns.into_iter().filter_map(where_given).collect(),
            shard: settings.shard.value.map(|(index, count)| Shard { index, count }),
            diff: diff(settings, policy)?,
        })
    }
}

fn diff(settings: &Settings, policy: &Policy) -> Result<Option<String>> {
    let diff = &settings.diff;
    match &diff.value {
        // A repository's own settings can make Git run any program.
        Some(_) if !policy.trusts_project_files() => Err(diff.complaint("is not for a server")),
        Some(_) if settings.update_baseline.value => {
            let other = diff.spelling_of(keys::UPDATE_BASELINE);
            Err(diff.complaint(&format!("accepts what was there before; remove it or {other}")))
        }
        reference => Ok(reference.clone()),
    }
}

fn where_given<T>(setting: &Setting<T>) -> Option<String> {
    let spelling = setting.spelling()?;
    Some(match setting.file() {
        Some(file) => format!("{spelling} in {}", file.display()),
        None => spelling,
    })
}

/// When both a database and flags are given, the one from the later document is used.
fn commands(settings: &Settings, policy: &Policy) -> Result<Commands> {
    let Settings { input, compile_commands: database, flags, stack_compile_args, .. } = settings;
    let has_flags = !flags.value.is_empty();
    let misuse = |advice: &str, other| {
        let other = flags.spelling_of(other);
        Err(flags
            .complaint(&format!("is for sources without a compile database; {advice} {other}")))
    };
    if let Some(path) = database.path() {
        if !has_flags || database.rank() > flags.rank() {
            return Ok(Commands::Database(path));
        }
        if database.rank() == flags.rank() {
            return misuse("remove it or", keys::COMPILE_COMMANDS);
        }
    }
    if input.value.is_empty() {
        return if has_flags {
            misuse("name them as", keys::INPUT)
        } else {
            Ok(Commands::UsualDatabase)
        };
    }
    let flags = if has_flags { flags } else { stack_compile_args };
    // An empty `--compile-commands=` has a rank, and so asks for no database.
    if database.rank().is_none() && flags.value.is_empty() && !policy.tolerates_any_input() {
        return Ok(Commands::NearbyDatabase);
    }
    Ok(Commands::Flags { flags: flags.value.clone(), folder: flags.folder.to_owned() })
}
