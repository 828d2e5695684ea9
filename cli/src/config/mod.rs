//! One path for all configuration: each caller makes a [`Document`] of the [`keys`], one validator
//! checks them, and together they give a [`Config`].

mod document;
mod flags;
mod keys;
pub mod names;
mod settings;
#[cfg(test)]
mod tests;
mod validate;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use coretrace_analyzer::Globs;
use coretrace_analyzer::input::Shard;
use coretrace_analyzer::rules::{self, Rule};
use coretrace_findings::render::Format;
use coretrace_findings::{FailOn, Folders};

pub use document::Document;
pub use flags::Flags;
use keys::Key;
use settings::Settings;

/// Its paths are absolute.
pub struct Config {
    pub inputs: Inputs,
    pub header_filter: Globs,
    pub rules: Vec<&'static Rule>,
    pub fail_on: FailOn,
    pub full_parse: bool,
    pub format: Format,
    pub report_file: Option<PathBuf>,
    pub folders: Folders,
    pub baseline: Option<BaselineUse>,
    pub jobs: usize,
    pub timeout: Option<Duration>,
    pub cache_dir: Option<PathBuf>,
}

pub struct Inputs {
    pub files: Vec<PathBuf>,
    pub commands: Commands,
    pub include: Globs,
    pub exclude: Globs,
    pub shard: Option<Shard>,
}

/// What says how each file is compiled.
pub enum Commands {
    Database(PathBuf),
    UsualDatabase,
    /// Relative paths in `flags` start at `folder`.
    Flags {
        flags: Vec<String>,
        folder: PathBuf,
    },
}

pub struct BaselineUse {
    pub file: PathBuf,
    pub update: bool,
}

impl Config {
    /// Later documents beat earlier ones.
    pub fn new(documents: &[Document], current_folder: &Path) -> Result<Config> {
        let settings = Settings::new(documents, current_folder)?;
        let timeout = Duration::from_secs(settings.get(keys::TIMEOUT));
        Ok(Config {
            inputs: inputs(&settings)?,
            header_filter: settings.globs(keys::HEADER_FILTER),
            rules: chosen_rules(&settings)?,
            fail_on: settings.get(keys::FAIL_ON),
            full_parse: settings.get(keys::FULL_PARSE),
            format: settings.get(keys::FORMAT),
            report_file: report_file(&settings, documents)?,
            folders: folders(&settings, current_folder)?,
            baseline: baseline(&settings)?,
            jobs: settings.get(keys::JOBS),
            timeout: (!timeout.is_zero()).then_some(timeout),
            cache_dir: settings.path(keys::CACHE_DIR),
        })
    }
}

fn inputs(settings: &Settings) -> Result<Inputs> {
    let files = settings.paths(keys::INPUT);
    let shard: Option<(u32, u32)> = settings.get(keys::SHARD);
    Ok(Inputs {
        commands: commands(settings, &files)?,
        files,
        include: settings.globs(keys::INCLUDE),
        exclude: settings.globs(keys::EXCLUDE),
        shard: shard.map(|(index, count)| Shard { index, count }),
    })
}

/// Of a database and flags, the one from the later document counts.
fn commands(settings: &Settings, files: &[PathBuf]) -> Result<Commands> {
    let flags: Vec<String> = settings.get(keys::FLAGS);
    let flags_rank = settings.rank(keys::FLAGS).filter(|_| !flags.is_empty());
    let database_rank = settings.rank(keys::COMPILE_COMMANDS);
    let misuse = |problem: &str, other| {
        let other = settings.origin(keys::FLAGS).spelling(other);
        Err(complaint(settings, keys::FLAGS, &format!("{problem} {other}")))
    };
    match (settings.path(keys::COMPILE_COMMANDS), files) {
        (Some(database), _) if database_rank > flags_rank => Ok(Commands::Database(database)),
        (Some(_), _) if database_rank == flags_rank => misuse(
            "is for sources without a compile database; remove it or",
            keys::COMPILE_COMMANDS,
        ),
        (_, []) if flags.is_empty() => Ok(Commands::UsualDatabase),
        (_, []) => misuse("is for sources without a compile database; name them as", keys::INPUT),
        _ => Ok(Commands::Flags { flags, folder: settings.folder(keys::FLAGS).to_owned() }),
    }
}

fn chosen_rules(settings: &Settings) -> Result<Vec<&'static Rule>> {
    let enabled: Vec<String> = settings.get(keys::ENABLE);
    let mut disabled: Vec<String> = settings.get(keys::DISABLE);
    if settings.rank(keys::ENABLE) > settings.rank(keys::DISABLE) {
        disabled.retain(|id| !enabled.contains(id));
    }
    let lists = |ids: &[String], rule: &Rule| ids.iter().any(|id| id == rule.info.id);
    let is_on =
        |rule: &&Rule| (enabled.is_empty() || lists(&enabled, rule)) && !lists(&disabled, rule);
    let chosen: Vec<_> = rules::ALL.iter().copied().filter(is_on).collect();
    if chosen.is_empty() {
        return Err(complaint(settings, keys::DISABLE, "leaves no rule to run; disable fewer"));
    }
    Ok(chosen)
}

fn report_file(settings: &Settings, documents: &[Document]) -> Result<Option<PathBuf>> {
    let Some(file) = settings.path(keys::REPORT_FILE) else { return Ok(None) };
    let configs =
        documents.iter().filter_map(|document| document.origin.file().map(Path::to_owned));
    let mut precious = [keys::BASELINE, keys::COMPILE_COMMANDS]
        .into_iter()
        .filter_map(|key| settings.path(key))
        .chain(settings.paths(keys::INPUT))
        .chain(configs);
    let resolved = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
    if precious.any(|input| resolved(&input) == resolved(&file)) {
        let problem = format!("would overwrite the input {}; name another file", file.display());
        return Err(complaint(settings, keys::REPORT_FILE, &problem));
    }
    Ok(Some(file))
}

fn folders(settings: &Settings, current: &Path) -> Result<Folders> {
    let Some(given) = settings.path(keys::BASE_PATH) else {
        return Ok(Folders::around(current.to_owned()));
    };
    let base = given.canonicalize().ok().filter(|base| base.is_dir()).ok_or_else(|| {
        let problem =
            format!("is {}, which is no folder; name the project's root", given.display());
        complaint(settings, keys::BASE_PATH, &problem)
    })?;
    Ok(Folders { current: current.to_owned(), base })
}

fn baseline(settings: &Settings) -> Result<Option<BaselineUse>> {
    let (file, update) = (settings.path(keys::BASELINE), settings.get(keys::UPDATE_BASELINE));
    if update && file.is_none() {
        let needed = settings.origin(keys::UPDATE_BASELINE).spelling(keys::BASELINE);
        return Err(complaint(
            settings,
            keys::UPDATE_BASELINE,
            &format!("needs {needed} to name the file"),
        ));
    }
    Ok(file.map(|file| BaselineUse { file, update }))
}

/// `problem` follows the key's name, as spelt by whoever set it.
fn complaint(settings: &Settings, key: &Key, problem: &str) -> anyhow::Error {
    let origin = settings.origin(key);
    origin.blame(anyhow!("{} {problem}", origin.spelling(key)))
}
