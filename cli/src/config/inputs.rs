//! The settings that say what to analyze, and how it is compiled.

use std::path::PathBuf;

use anyhow::Result;
use coretrace_analyzer::Globs;
use coretrace_analyzer::input::Shard;

use super::document::Origin;
use super::keys;
use super::settings::Settings;

pub struct Inputs {
    pub files: Vec<PathBuf>,
    /// The same files as the caller wrote them, if they are not from a config file.
    pub typed: Vec<String>,
    pub commands: Commands,
    /// For every unit, after its own.
    pub include_dirs: Vec<PathBuf>,
    /// Likewise: `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub includes_deps: bool,
    pub include: Globs,
    pub exclude: Globs,
    /// Those of the two that were given, as and where they were written.
    pub pattern_settings: Vec<String>,
    pub shard: Option<Shard>,
    /// Editors send whichever file is open. One that the database lacks is then analyzed without
    /// it, and one that cannot be analyzed makes the run incomplete; neither is a usage error.
    pub is_from_editor: bool,
}

/// What says how each file is compiled.
pub enum Commands {
    Database(PathBuf),
    UsualDatabase,
    /// Files were named with neither flags nor a database, so one near them may know them.
    NearbyDatabase,
    /// Relative paths in `flags` start at `folder`.
    Flags {
        flags: Vec<String>,
        folder: PathBuf,
    },
}

impl Inputs {
    pub(super) fn new(settings: &Settings) -> Result<Inputs> {
        let files = settings.paths(keys::INPUT);
        let shard: Option<(u32, u32)> = settings.get(keys::SHARD);
        let include_dirs =
            [keys::INCLUDE_DIRS, keys::STACK_INCLUDE_DIRS].map(|key| settings.paths(key));
        let defines =
            [keys::DEFINES, keys::STACK_DEFINES].map(|key| settings.get::<Vec<String>>(key));
        let written = |key| {
            let file = settings.origin(key).file().map(|file| format!(" in {}", file.display()));
            Some(settings.spelling(key)?.to_owned() + &file.unwrap_or_default())
        };
        let is_from_editor = matches!(settings.caller(), Origin::CtraceFlags | Origin::Request);
        Ok(Inputs {
            commands: commands(settings, &files, is_from_editor)?,
            files,
            typed: if settings.origin(keys::INPUT).file().is_none() {
                settings.get(keys::INPUT)
            } else {
                Vec::new()
            },
            include_dirs: include_dirs.concat(),
            defines: defines.into_iter().flatten().filter(|define| !define.is_empty()).collect(),
            includes_deps: settings.get(keys::INCLUDE_DEPS),
            include: settings.globs(keys::INCLUDE),
            exclude: settings.globs(keys::EXCLUDE),
            pattern_settings: [keys::INCLUDE, keys::EXCLUDE]
                .into_iter()
                .filter_map(written)
                .collect(),
            shard: shard.map(|(index, count)| Shard { index, count }),
            is_from_editor,
        })
    }
}

/// Of a database and flags, the one from the later document counts.
fn commands(settings: &Settings, files: &[PathBuf], is_from_editor: bool) -> Result<Commands> {
    let flags: Vec<String> = settings.get(keys::FLAGS);
    let flags_rank = settings.rank(keys::FLAGS).filter(|_| !flags.is_empty());
    let database_rank = settings.rank(keys::COMPILE_COMMANDS);
    let misuse = |problem: &str, other| {
        let other = settings.origin(keys::FLAGS).spelling(other);
        Err(settings.complaint(keys::FLAGS, &format!("{problem} {other}")))
    };
    // An empty `--compile-commands=` asks for no database.
    let is_unsaid = database_rank.is_none()
        && flags.is_empty()
        && settings.get::<Vec<String>>(keys::STACK_COMPILE_ARGS).is_empty();
    match (settings.path(keys::COMPILE_COMMANDS), files) {
        (Some(database), _) if database_rank > flags_rank => Ok(Commands::Database(database)),
        (Some(_), _) if database_rank == flags_rank => misuse(
            "is for sources without a compile database; remove it or",
            keys::COMPILE_COMMANDS,
        ),
        (_, []) if flags.is_empty() => Ok(Commands::UsualDatabase),
        (_, []) => misuse("is for sources without a compile database; name them as", keys::INPUT),
        _ if is_unsaid && !is_from_editor => Ok(Commands::NearbyDatabase),
        _ => {
            let key = if flags.is_empty() { keys::STACK_COMPILE_ARGS } else { keys::FLAGS };
            Ok(Commands::Flags {
                flags: settings.get(key),
                folder: settings.folder(key).to_owned(),
            })
        }
    }
}
