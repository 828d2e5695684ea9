//! The process that serves one request. It reads a [`WorkOrder`], prints the answer, and ends
//! early, with its tools, if its standard input closes.

use std::num::NonZero;
use std::path::PathBuf;
use std::{io, thread};

use anyhow::{Context, Result};
use coretrace_findings::render::Format;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::path_policy::PathPolicy;
use super::protocol::{Code, Refusal};
use super::{report_file, result, sandbox};
use crate::analysis::{self, Sources};
use crate::compat::request::{self, CONFIG_PARAM};
use crate::config::{Commands, Document, Key, Policy, TOOLS, keys};
use crate::load::Loaded;
use crate::process;

/// The hidden subcommand by which this program serves one request for itself.
pub const WORKER: &str = "serve-request";

/// Besides `tools`, all that a request takes from the server's own config.
const INHERITED: [&Key; 2] = [keys::INCLUDE_DIRS, keys::TIMEOUT];

#[derive(Serialize, Deserialize)]
pub struct WorkOrder {
    pub setup: Setup,
    pub params: Value,
}

/// The part of a work order that is the same for every request.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub paths: PathPolicy,
    /// The parts of the server's own config that every request gets.
    inherited: Vec<Document>,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub result: Value,
    pub report_file: Option<PathBuf>,
}

impl Setup {
    pub fn new(documents: &[Document], paths: PathPolicy) -> Setup {
        let inherited = |document: &Document| {
            let mut kept = Document::new(json!({TOOLS: document.json[TOOLS]}), &document.folder);
            for key in INHERITED {
                if let Some(value) = document.get(key) {
                    kept.set(key, value.clone());
                }
            }
            kept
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
    // The cores are counted first, because the sandbox hides the cgroup files that limit them.
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    sandbox::enter(&setup.paths).context("cannot enter the sandbox")?;
    Ok(serde_json::to_writer(io::stdout(), &answer(&params, &setup, cores))?)
}

fn answer(params: &Value, setup: &Setup, cores: usize) -> Result<Answer, Refusal> {
    let loaded = load(params, setup)?;
    let (mut warnings, mut config) = (loaded.warnings(), loaded.config);
    request::apply_defaults(&mut config);
    // A reply holds every tool's output.
    config.is_verbose = true;
    config.jobs = if config.jobs == 0 { cores } else { config.jobs.min(cores) };
    // The cache is off, because one request could plant results in it for the next.
    if config.cache.options.take().is_some() {
        warnings.push(format!("no effect here: {}", keys::CACHE_DIR.dotted()));
    }
    if config.format != Format::Sarif && config.report_file.take().is_some() {
        warnings.push("report_file is written only with sarif_format".into());
    }
    warnings.extend(sandbox::shortfall().map(str::to_owned));
    setup.paths.check_config(&config)?;
    if let Some(path) = &config.report_file {
        report_file::check(path, &setup.paths).map_err(|it| Code::ForbiddenPath.because(it))?;
    }
    let invalid = |error| Code::InvalidInput.because(error);
    let sources = Sources::find(&config).map_err(invalid)?;
    setup.paths.check_sources(&sources)?;
    let report = analysis::run(&sources, &config, &|_, _| {}).map_err(invalid)?;
    let result = result::of(&report, &sources, config.format, &warnings);
    Ok(Answer { result, report_file: config.report_file })
}

fn load(params: &Value, Setup { paths, inherited }: &Setup) -> Result<Loaded, Refusal> {
    let invalid = |error| Code::InvalidParams.because(error);
    let request = request::document(params, &paths.root).map_err(invalid)?;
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
    // The server's settings come after the request's file, which must not override them.
    documents.extend(inherited.iter().cloned().chain([request]));
    let policy = Policy::Client { root: paths.root.clone() };
    let loaded = Loaded::new(documents, &paths.root, policy).map_err(invalid)?;
    let config = &loaded.config;

    if config.inputs.files.is_empty() && !matches!(config.inputs.commands, Commands::Database(_)) {
        return Err(Code::MissingInput.because("give params.input or params.compile_commands"));
    }
    if config.tools.is_nothing_selected() {
        return Err(Code::NoAnalysisSelected
            .because("give params.static_analysis, params.dynamic_analysis or params.invoke"));
    }
    Ok(loaded)
}
