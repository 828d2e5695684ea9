//! One path for all configuration: each caller makes a [`Document`] of the [`keys`], one validator
//! checks them, and together they give a [`Config`].

mod document;
mod flags;
#[cfg(test)]
mod generated_tests;
mod inputs;
pub mod keys;
mod legacy;
pub mod names;
pub mod rules;
mod server;
mod settings;
mod spellings;
mod stack_depth;
pub mod subsets;
#[cfg(test)]
mod tests;
mod tools;
mod validate;

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use coretrace_analyzer::rules::Rule;
use coretrace_analyzer::{Headers, OwnHeaders};
use coretrace_findings::render::Format;
use coretrace_findings::{FailOn, Folders};

pub use document::{CONFIG_PARAM, Document, Origin};
pub use flags::Flags;
pub use inputs::{Commands, Inputs};
pub use server::ServerConfig;
use settings::Settings;
pub use stack_depth::StackConfig;
pub use tools::{Definition, ToolConfig, Tools};

/// Its paths are absolute.
pub struct Config {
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
    pub is_verbose: bool,
    pub is_quiet: bool,
    pub folders: Folders,
    pub baseline: Option<BaselineUse>,
    pub jobs: usize,
    pub timeout: Option<Duration>,
    pub cache_dir: Option<PathBuf>,
    /// Whoever asked is not trusted with all that the user may do.
    pub is_request: bool,
    pub transport: Transport,
    pub server: ServerConfig,
    /// About settings that were accepted, for the front end to show once.
    pub warnings: Vec<String>,
}

pub struct BaselineUse {
    pub file: PathBuf,
    pub update: bool,
}

/// How `ctrace` reaches its client.
#[derive(PartialEq, Eq)]
pub enum Transport {
    Streams,
    Socket(PathBuf),
    Http,
}

impl Config {
    /// Later documents beat earlier ones.
    pub fn new(documents: &[Document], current_folder: &Path) -> Result<Config> {
        let settings = Settings::new(documents, current_folder)?;
        let (format, transport) = (format(&settings), transport(&settings)?);
        let entry_points: Vec<String> = settings.get(keys::ENTRY_POINTS);
        let (inputs, folders) = (Inputs::new(&settings)?, folders(&settings, current_folder)?);
        Ok(Config {
            headers: headers(&settings, &inputs, &folders),
            inputs,
            entry_points: if entry_points.is_empty() { vec!["main".into()] } else { entry_points },
            tools: Tools::new(&settings)?,
            rules: rules::of_analyzer(&settings)?,
            stack: StackConfig::new(&settings),
            fail_on: settings.get(keys::FAIL_ON),
            full_parse: settings.get(keys::FULL_PARSE),
            format,
            report_file: report_file(&settings, format, documents)?,
            is_verbose: settings.get(keys::VERBOSE),
            is_quiet: settings.get(keys::QUIET),
            folders,
            baseline: baseline(&settings)?,
            jobs: settings.get(keys::JOBS),
            timeout: settings.limit(keys::TIMEOUT).map(Duration::from_secs),
            cache_dir: settings.path(keys::CACHE_DIR),
            is_request: matches!(settings.caller(), Origin::Request),
            server: ServerConfig::new(&settings),
            warnings: warnings(&settings, &transport),
            transport,
        })
    }
}

fn headers(settings: &Settings, inputs: &Inputs, folders: &Folders) -> Headers {
    let own = (!settings.get::<bool>(keys::SKIP_OWN_HEADERS)).then(|| OwnHeaders {
        base: folders.base.clone(),
        exclude: inputs.exclude.clone(),
        includes_fetched: inputs.includes_deps,
    });
    Headers { filter: settings.globs(keys::HEADER_FILTER), own }
}

/// Of the two keys, the one from the later document counts.
fn format(settings: &Settings) -> Format {
    let is_later = settings.rank(keys::SARIF_FORMAT) > settings.rank(keys::FORMAT);
    if is_later && settings.get(keys::SARIF_FORMAT) {
        Format::Sarif
    } else {
        settings.get(keys::FORMAT)
    }
}

fn transport(settings: &Settings) -> Result<Transport> {
    let is_ctrace = matches!(settings.caller(), Origin::CtraceFlags);
    let transport = match settings.get::<String>(keys::IPC).as_str() {
        "serve" if is_ctrace => return Ok(Transport::Http),
        "socket" if is_ctrace => Transport::Socket(
            settings.path(keys::IPC_PATH).unwrap_or_else(|| env::temp_dir().join("coretrace_ipc")),
        ),
        _ => Transport::Streams,
    };
    let is_flag = |key| settings.rank(key).is_some() && settings.origin(key).file().is_none();
    match [keys::HOST, keys::PORT].into_iter().find(|key| is_ctrace && is_flag(key)) {
        Some(key) => Err(settings.complaint(key, "needs --ipc serve")),
        None => Ok(transport),
    }
}

fn warnings(settings: &Settings, transport: &Transport) -> Vec<String> {
    let mut idle: Vec<_> = keys::INERT.iter().map(|&key| key.clone()).collect();
    idle.extend(tools::idle_keys(settings));
    if !matches!(settings.caller(), Origin::CtraceFlags) {
        idle.push(keys::IPC.clone());
    }
    if !matches!(transport, Transport::Socket(_)) {
        idle.push(keys::IPC_PATH.clone());
    }
    let given: Vec<_> = idle.iter().filter_map(|key| settings.spelling(key)).collect();
    let notice = (!given.is_empty()).then(|| format!("no effect here: {}", given.join(", ")));
    settings.warnings.iter().cloned().chain(notice).collect()
}

fn report_file(
    settings: &Settings,
    format: Format,
    documents: &[Document],
) -> Result<Option<PathBuf>> {
    // A file that nobody named is worth leaving behind only for a client that reads SARIF there.
    let is_wanted =
        format == Format::Sarif || !matches!(settings.origin(keys::REPORT_FILE), Origin::Defaults);
    let is_stdout = settings.text(keys::REPORT_FILE).is_some_and(|name| name == "-");
    let Some(file) = settings.path(keys::REPORT_FILE).filter(|_| is_wanted && !is_stdout) else {
        return Ok(None);
    };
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
        return Err(settings.complaint(keys::REPORT_FILE, &problem));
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
        settings.complaint(keys::BASE_PATH, &problem)
    })?;
    Ok(Folders { current: current.to_owned(), base })
}

fn baseline(settings: &Settings) -> Result<Option<BaselineUse>> {
    let (file, update) = (settings.path(keys::BASELINE), settings.get(keys::UPDATE_BASELINE));
    if update && file.is_none() {
        let needed = settings.origin(keys::UPDATE_BASELINE).spelling(keys::BASELINE);
        return Err(
            settings.complaint(keys::UPDATE_BASELINE, &format!("needs {needed} to name the file"))
        );
    }
    Ok(file.map(|file| BaselineUse { file, update }))
}
