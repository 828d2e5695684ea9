//! `coretrace analyze`.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use coretrace_analyzer::{Globs, driver, input, rules};

pub const WORKER: &str = "analyze-unit";

/// Find bugs in C and C++ sources without running them
#[derive(clap::Args)]
pub struct Arguments {
    files: Vec<PathBuf>,
    #[arg(long)]
    compile_commands: Option<PathBuf>,
    #[arg(long)]
    enable: Vec<String>,
    #[arg(long)]
    header_filter: Vec<String>,
    #[arg(long)]
    full_parse: bool,
    #[arg(short, long, default_value_t = 0)]
    jobs: usize,
    #[arg(long)]
    cache_dir: Option<PathBuf>,
    #[arg(long)]
    include: Vec<String>,
    #[arg(long)]
    exclude: Vec<String>,
    #[arg(last = true)]
    flags: Vec<String>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let base = env::current_dir()?;
    let units = match &arguments.compile_commands {
        Some(database) => input::from_database(database)?,
        None => input::from_files(&arguments.files, &arguments.flags, &base)?,
    };
    let globs = |patterns| Globs { patterns, base: base.clone() };
    let units = input::select(units, &globs(arguments.include), &globs(arguments.exclude), None)?;
    let is_on = |id| arguments.enable.is_empty() || arguments.enable.iter().any(|on| on == id);
    let options = driver::Options {
        rules: rules::ALL.iter().copied().filter(|rule| is_on(rule.info.id)).collect(),
        header_filter: globs(arguments.header_filter),
        full_parse: arguments.full_parse,
        jobs: arguments.jobs,
        cache_dir: arguments.cache_dir,
        timeout: None,
        worker: vec![env::current_exe()?.into(), WORKER.into()],
    };
    let analysis = driver::analyze(&units, &options, &|_| {})?;
    let place = |at: &coretrace_findings::Location| {
        let file = at.file.strip_prefix(&base).unwrap_or(&at.file);
        format!("{}:{}:{}", file.display(), at.line, at.column)
    };
    for found in &analysis.diagnostics {
        let severity = format!("{:?}", found.severity).to_lowercase();
        let (tool, rule) = (&found.tool, &found.rule_id);
        println!("{}: {severity}: {} [{tool}/{rule}]", place(&found.location), found.message);
        for note in &found.related {
            println!("{}: note: {}", place(&note.location), note.message);
        }
    }
    for failure in &analysis.failures {
        eprintln!("{} {}\n{}", failure.file.display(), failure.reason, failure.details.join("\n"));
    }
    eprintln!("{} units, {} from the cache", units.len(), analysis.cache_hits);
    Ok(match (&analysis.failures[..], &analysis.diagnostics[..]) {
        ([], []) => 0,
        ([], _) => 2,
        _ => 3,
    }
    .into())
}
