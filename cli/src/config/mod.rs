//! The native configuration. Each caller gives a [`Document`] of the [`keys`], one validator checks
//! them all, and their layers give the typed settings from which a [`Config`] is built.

mod cache;
mod descriptor;
mod document;
mod flags;
mod inputs;
mod key;
pub mod keys;
pub mod names;
mod policy;
pub mod rules;
mod server;
mod setting;
mod stack_depth;
pub mod subsets;
mod tools;
pub mod validate;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use coretrace_analyzer::rules::Rule;
use coretrace_analyzer::{Headers, OwnHeaders};
use coretrace_findings::render::Format;
use coretrace_findings::{FailOn, Folders};

pub use cache::CacheConfig;
pub use descriptor::{Descriptor, Group, Language};
pub use document::Document;
pub use flags::Flags;
pub use inputs::{Commands, Inputs};
pub use key::{Flag, Key, Kind, TOOLS};
use keys::Settings;
pub use policy::Policy;
pub use server::ServerConfig;
use setting::{Layers, Source};
pub use stack_depth::StackConfig;
pub use tools::{Definition, ToolConfig, Tools};

/// Everything that a command was asked to do. All its paths are absolute.
pub struct Config {
    pub policy: Policy,
    pub inputs: Inputs,
    pub entry_points: Vec<String>,
    pub headers: Headers,
    pub tools: Tools,
    pub rules: Vec<&'static Rule>,
    pub stack: StackConfig,
    pub fail_on: FailOn,
    pub full_parse: bool,
    pub format: Format,
    pub report_file: Option<PathBuf>,
    /// Whether the caller is shown what the tools printed.
    pub is_verbose: bool,
    pub is_quiet: bool,
    pub folders: Folders,
    pub baseline: Option<BaselineUse>,
    pub jobs: usize,
    pub timeout: Option<Duration>,
    pub cache: CacheConfig,
    pub server: ServerConfig,
}

pub struct BaselineUse {
    pub file: PathBuf,
    pub update: bool,
}

impl Config {
    /// Later documents override earlier ones.
    pub fn new(
        documents: &[Document],
        current_folder: &Path,
        known_tools: &[Descriptor],
        policy: Policy,
    ) -> Result<Config> {
        let mut layers = Layers::new(current_folder);
        for (rank, document) in documents.iter().enumerate() {
            for (key, value) in validate::validate(document)? {
                layers.set(&key, value, Source { rank, document });
            }
        }
        let settings = Settings::new(&layers)?;
        let inputs = Inputs::new(&settings, &policy)?;
        let folders = folders(&settings, current_folder)?;
        Ok(Config {
            policy,
            headers: headers(&settings, &inputs, &folders),
            inputs,
            entry_points: match &settings.entry_points.value[..] {
                [] => vec!["main".into()],
                given => given.to_vec(),
            },
            tools: Tools::new(&settings, &layers, known_tools)?,
            rules: rules::of_analyzer(&settings)?,
            stack: StackConfig::new(&settings),
            fail_on: settings.fail_on.value,
            full_parse: settings.full_parse.value,
            format: settings.format.value,
            report_file: report_file(&settings, documents)?,
            is_verbose: settings.verbose.value,
            is_quiet: settings.quiet.value,
            folders,
            baseline: baseline(&settings)?,
            jobs: settings.jobs.value,
            timeout: settings.timeout.limit().map(Duration::from_secs),
            cache: CacheConfig::new(&settings),
            server: ServerConfig::new(&settings),
        })
    }
}

fn headers(settings: &Settings, inputs: &Inputs, folders: &Folders) -> Headers {
    let own = (!settings.skip_own_headers.value).then(|| OwnHeaders {
        base: folders.base.clone(),
        exclude: inputs.exclude.clone(),
        includes_fetched: inputs.includes_deps,
    });
    Headers { filter: settings.header_filter.globs(), own }
}

/// Returns `None` for standard output, and refuses a file that the run reads.
fn report_file(settings: &Settings, documents: &[Document]) -> Result<Option<PathBuf>> {
    let is_stdout = settings.report_file.value.as_deref() == Some("-");
    let Some(file) = settings.report_file.path().filter(|_| !is_stdout) else {
        return Ok(None);
    };
    let mut inputs = settings.input.paths();
    inputs.extend(settings.baseline.path());
    inputs.extend(settings.compile_commands.path());
    inputs.extend(documents.iter().filter_map(|document| document.file.clone()));
    let resolved = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
    if inputs.iter().any(|input| resolved(input) == resolved(&file)) {
        let problem = format!("would overwrite the input {}; name another file", file.display());
        return Err(settings.report_file.complaint(&problem));
    }
    Ok(Some(file))
}

fn folders(settings: &Settings, current: &Path) -> Result<Folders> {
    let Some(given) = settings.base_path.path() else {
        return Ok(Folders::around(current.to_owned()));
    };
    let base = given.canonicalize().ok().filter(|base| base.is_dir()).ok_or_else(|| {
        let problem =
            format!("is {}, which is no folder; name the project's root", given.display());
        settings.base_path.complaint(&problem)
    })?;
    Ok(Folders { current: current.to_owned(), base })
}

fn baseline(settings: &Settings) -> Result<Option<BaselineUse>> {
    let (file, update) = (settings.baseline.path(), &settings.update_baseline);
    if update.value && file.is_none() {
        let needed = update.spelling_of(keys::BASELINE);
        return Err(update.complaint(&format!("needs {needed} to name the file")));
    }
    Ok(file.map(|file| BaselineUse { file, update: update.value }))
}
