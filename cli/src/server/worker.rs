//! The process that serves one request. It reads an [`WorkOrder`], prints the answer, and ends early,
//! with its tools, if its standard input closes.

use std::num::NonZero;
use std::path::PathBuf;
use std::{io, thread};

use anyhow::{Context, Result};
use coretrace_findings::render::Format;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::path_policy::PathPolicy;
use super::protocol::{Code, Refusal};
use super::{report_file, result, sandbox};
use crate::analysis::{self, Sources};
use crate::config::keys::{self, Key};
use crate::config::{CONFIG_PARAM, Commands, Config, Document, Origin};
use crate::process;

/// The hidden subcommand.
pub const WORKER: &str = "serve-request";

/// Besides `tools`, all that a request takes from the server's own config.
const INHERITED: [&Key; 2] = [keys::INCLUDE_DIRS, keys::TIMEOUT];

#[derive(Serialize, Deserialize)]
pub struct WorkOrder {
    pub setup: Setup,
    pub params: Value,
}

/// What is the same for every request.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub paths: PathPolicy,
    /// Each with the folder where its paths start.
    inherited: Vec<(Value, PathBuf)>,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub result: Value,
    pub report_file: Option<PathBuf>,
}

impl Setup {
    pub fn new(documents: &[Document], paths: PathPolicy) -> Setup {
        let inherited = |Document { json, folder, .. }: &Document| {
            let mut kept = Value::from(Map::new());
            kept[keys::TOOLS] = json[keys::TOOLS].clone();
            for Key { section, name, .. } in INHERITED {
                kept[section.as_ref()][name] = json[section.as_ref()][name].clone();
            }
            (kept, folder.clone())
        };
        Setup { paths, inherited: documents.iter().map(inherited).collect() }
    }
}

pub fn work() -> Result<()> {
    let line = io::stdin().lines().next().context("only the server runs this")??;
    let WorkOrder { setup, params } = serde_json::from_str(&line)?;
    process::exit_on_signals()?;
    thread::spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::end_all();
        std::process::exit(1);
    });
    let _sweep = process::Sweep::begin();
    // The sandbox hides the files that tell.
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    sandbox::enter(&setup.paths).context("cannot enter the sandbox")?;
    Ok(serde_json::to_writer(io::stdout(), &answer(&params, &setup, cores))?)
}

fn answer(params: &Value, setup: &Setup, cores: usize) -> Result<Answer, Refusal> {
    let mut config = configure(params, setup)?;
    config.jobs = if config.jobs == 0 { cores } else { config.jobs.min(cores) };
    // One request could plant results in a cache for the next.
    if config.cache_dir.take().is_some() {
        config.warnings.push(format!("no effect here: {}", keys::CACHE_DIR.dotted()));
    }
    if config.format != Format::Sarif && config.report_file.take().is_some() {
        config.warnings.push("report_file is written only with sarif_format".into());
    }
    config.warnings.extend(sandbox::shortfall().map(str::to_owned));
    setup.paths.check_config(&config)?;
    if let Some(path) = &config.report_file {
        report_file::check(path, &setup.paths).map_err(|it| Code::ForbiddenPath.because(it))?;
    }
    let invalid = |error| Code::InvalidInput.because(error);
    let sources = Sources::find(&config).map_err(invalid)?;
    setup.paths.check_sources(&sources)?;
    let report = analysis::run(&sources, &config, &|_, _| {}).map_err(invalid)?;
    Ok(Answer { result: result::of(&report, &sources, &config), report_file: config.report_file })
}

fn configure(params: &Value, Setup { paths, inherited }: &Setup) -> Result<Config, Refusal> {
    let invalid = |error| Code::InvalidParams.because(error);
    let request = Document::from_request(params, paths.root.clone()).map_err(invalid)?;
    let mut documents = Vec::new();
    match &params[CONFIG_PARAM] {
        Value::String(name) if !name.is_empty() => {
            let path = paths.root.join(name);
            paths.check_path(&path)?;
            documents.push(Document::read(&path).map_err(invalid)?);
            PathPolicy::check_config_file(&documents[0])?;
        }
        Value::String(_) | Value::Null => {}
        other => {
            let reason = format!("params.{CONFIG_PARAM}: expected a path, not {other}");
            return Err(Code::InvalidParams.because(reason));
        }
    }
    // After the request's file, which must not undo them.
    let own = |(json, folder)| Document { json, origin: Origin::Defaults, folder };
    documents.extend(inherited.iter().cloned().map(own).chain([request]));
    let config = Config::new(&documents, &paths.root).map_err(invalid)?;

    if config.inputs.files.is_empty() && !matches!(config.inputs.commands, Commands::Database(_)) {
        return Err(Code::MissingInput.because("give params.input or params.compile_commands"));
    }
    if config.tools.is_nothing_selected() {
        return Err(Code::NoAnalysisSelected
            .because("give params.static_analysis, params.dynamic_analysis or params.invoke"));
    }
    Ok(config)
}
