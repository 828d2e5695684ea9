//! The stack analyzer, as one tool of a report.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result};
use coretrace_analyzer::Scope;
use coretrace_analyzer::driver::CacheOptions;
use coretrace_analyzer::input::Unit;
use coretrace_analyzer::rules::Rule;
use coretrace_driver_shim::{Environment, survey};
use coretrace_findings::render::Format;
use coretrace_findings::{Failure, Finding, Listing, Output, StackUse, Stream, ToolRun};
use coretrace_stack_depth::rules::FRAME_TOO_LARGE;
use coretrace_stack_depth::{Analysis, Compiler, Extent, Fault, Program, Request, TOOL, listing};
use rayon::prelude::*;

use super::parse::Analyzer;
use super::{Job, Parse, Tool, models};
use crate::config::StackConfig;
use crate::process::{self, Ending, Scratch};

pub struct StackAnalyzer<'a> {
    pub options: &'a StackConfig,
    pub analyzer: Analyzer<'a>,
    pub entry_points: &'a [String],
    /// Whether the tool was asked for by name, which is what asks for the listing of functions.
    pub is_invoked: bool,
    /// Whether the caller is shown every tool's output.
    pub is_verbose: bool,
}

impl Tool for StackAnalyzer<'_> {
    fn runs_with_group(&self) -> bool {
        !self.options.rules.is_empty()
    }

    fn join(&self, parse: &mut Parse) -> Result<()> {
        if self.tree_rules().next().is_some() {
            parse.rules.extend(self.tree_rules());
            (parse.models, parse.model_warnings) = models::load(self.options)?;
        }
        Ok(())
    }

    fn run(&self, job: &Job) -> Result<ToolRun> {
        let stack = self.options;
        let is_depth_asked = self.is_depth_asked(job);
        let is_parsed = !is_depth_asked || self.tree_rules().next().is_some();
        let mut run = if is_parsed { self.analyzer.run(job)? } else { ToolRun::default() };
        run.version = Some(env!("CARGO_PKG_VERSION").to_owned());
        run.rules = stack.rules.iter().map(|&rule| rule.into()).collect();
        run.units = job.units.len();
        if !is_parsed {
            run.cached_units = self.analyzer.cached_units(run.units);
        }
        run.warnings.clone_from(&job.parse.model_warnings);
        run.findings.retain(|found| stack.wants_file(&found.diagnostic.location.file));

        let extent = if is_depth_asked {
            Extent::Code
        } else {
            Extent::needed(&self.analyzer.analysis(job)?.footprints, &stack.rules, stack.limit)
        };
        // A unit that libclang failed on is skipped, since clang could spend a second timeout on
        // it.
        let failed = failed_files(&run);
        let is_needed = |unit: &&Unit| !failed.contains(&unit.file) && extent.includes(unit);
        let units = Vec::from_iter(job.units.iter().filter(is_needed));
        if extent.has_code() || !units.is_empty() {
            let files = self.add_compiled(job, &units, &extent, &mut run)?;
            if !is_parsed {
                run.covered_files = files;
            }
        }

        let failed = failed_files(&run);
        // Silence does not mean that a finding is fixed if its function or its model was left out.
        let is_thorough = stack.only_functions.is_empty() && job.parse.model_warnings.is_empty();
        run.covered_files
            .retain(|file| is_thorough && stack.wants_file(file) && !failed.contains(file));
        Ok(run)
    }
}

impl StackAnalyzer<'_> {
    /// The enabled rules that work on the analyzer's trees.
    fn tree_rules(&self) -> impl Iterator<Item = &'static Rule> {
        let is_on = |rule: &&Rule| self.options.rules.iter().any(|on| on.id == rule.info.id);
        coretrace_analyzer::rules::of_tool(TOOL).filter(is_on)
    }

    /// An estimate must not be what declares a baseline's overflow fixed.
    fn is_depth_asked(&self, job: &Job) -> bool {
        let is_on = self.options.rules.iter().any(|rule| rule.id == FRAME_TOO_LARGE);
        self.is_invoked
            || self.is_verbose
            || self.options.is_depth_asked
            || is_on && job.rules_in_baseline.contains(FRAME_TOO_LARGE)
    }

    /// Adds what compiling `units` shows. Returns the files in which that could be a finding.
    fn add_compiled(
        &self,
        job: &Job,
        units: &[&Unit],
        extent: &Extent,
        run: &mut ToolRun,
    ) -> Result<BTreeSet<PathBuf>> {
        let stack = self.options;
        let compiled = compile(job, units, extent, self.analyzer.cache)?;
        let scope = Scope::of_units(&job.units, &compiled.files, &job.headers)?;
        let is_file_wanted = |file: &Path| scope.contains(file) && stack.wants_file(file);
        let mut analysis = compiled.program.analyze(&Request {
            limit: stack.limit,
            entry_points: self.entry_points,
            rules: &stack.rules,
            is_file_wanted: &is_file_wanted,
            only_functions: &stack.only_functions,
            lists_functions: self.is_listing_read(),
        });
        run.findings.retain(|found| analysis.selection.contains(&found.diagnostic));
        run.findings.extend(analysis.diagnostics.drain(..).map(Finding::from));
        run.failures.extend(compiled.failures);
        run.failures.sort();
        // Unknown names are reported only after a complete run, as a failed unit may define them.
        if run.failures.is_empty() {
            run.warnings.extend(unknown_names(&analysis, stack));
        }
        let unchanged = job.units.len() - units.len() + compiled.cache_hits;
        run.cached_units =
            run.cached_units.and_then(|hits| self.analyzer.cached_units(hits.min(unchanged)));
        if extent.has_code() {
            self.add_figures(job, analysis, run);
        }
        Ok(compiled.files.into_iter().filter(|file| scope.contains(file)).collect())
    }

    fn listing_format(&self) -> Format {
        self.options.format.unwrap_or(Format::Text)
    }

    fn listing_place(&self) -> Listing {
        // A block for every function would bury the findings of a run that did not ask for it.
        match self.listing_format() {
            Format::Text if self.is_invoked => Listing::BeforeFindings,
            Format::Json if self.is_invoked => Listing::Alone,
            _ => Listing::Omitted,
        }
    }

    fn is_listing_read(&self) -> bool {
        self.is_verbose || self.listing_place() != Listing::Omitted
    }

    fn add_figures(
        &self,
        job: &Job,
        Analysis { functions, paths, .. }: Analysis,
        run: &mut ToolRun,
    ) {
        let limit = self.options.limit;
        if self.is_listing_read() {
            let text = if self.listing_format() == Format::Json {
                let mut found: Vec<_> =
                    run.findings.iter().map(|finding| &finding.diagnostic).collect();
                found.sort();
                listing::json(&functions, &found, &job.files(), limit)
            } else {
                listing::text(&functions, &paths, job.folders)
            };
            run.output.push(Output { stream: Stream::Stdout, text });
        }
        run.stack_use = Some(StackUse { limit, paths, listing: self.listing_place() });
    }
}

fn failed_files(run: &ToolRun) -> BTreeSet<PathBuf> {
    run.failures.iter().filter_map(|failure| failure.file.clone()).collect()
}

#[derive(Default)]
struct Compilation {
    program: Program,
    failures: Vec<Failure>,
    /// The files that clang read, without the system's headers.
    files: BTreeSet<PathBuf>,
    cache_hits: usize,
}

fn compile(
    job: &Job,
    units: &[&Unit],
    extent: &Extent,
    cache: Option<&CacheOptions>,
) -> Result<Compilation> {
    let clang = match Environment::of_this_process().and_then(|it| survey::chosen(&it)) {
        Ok(found) => path::absolute(found.path)?,
        Err(error) => {
            let reason = format!("{TOOL} needs clang, to measure frames");
            let failures = vec![Failure { file: None, reason, details: vec![error.to_string()] }];
            return Ok(Compilation { failures, ..Compilation::default() });
        }
    };
    let run_clang = |command: &mut Command| run_clang(command, job);
    let compiler = Compiler::new(&clang, &run_clang, extent, cache)?;
    // Each unit is merged as it ends, so that the functions from shared headers are held once.
    let whole = Mutex::new(Compilation::default());
    job.tally.add(0, units.len());
    units.par_iter().with_max_len(1).enumerate().try_for_each(|(number, unit)| {
        let scratch = Scratch::new().context("cannot make a folder to compile in; check TMPDIR")?;
        let outcome = compiler.compile(unit, scratch.path())?;
        job.tally.add(1, 0);
        let mut whole = whole.lock().expect("nothing panics under this lock");
        match outcome {
            Ok(compiled) => {
                whole.files.extend(compiled.own_files.iter().cloned());
                whole.cache_hits += usize::from(compiled.is_from_cache);
                whole.program.add(number, compiled);
            }
            Err(Fault { reason, details }) => {
                whole.failures.push(Failure { file: Some(unit.file.clone()), reason, details })
            }
        }
        anyhow::Ok(())
    })?;
    Ok(whole.into_inner().expect("nothing panics under this lock"))
}

fn run_clang(command: &mut Command, job: &Job) -> Result<(), Fault> {
    let finished = process::run(command, job.settings.timeout).map_err(|error| Fault {
        reason: format!("was not compiled, because clang cannot start: {error}"),
        details: Vec::new(),
    })?;
    let reason = match finished.ending {
        Ending::Exited(0) => return Ok(()),
        Ending::Exited(1) => "does not compile".to_owned(),
        ending => format!("was not compiled, because clang {}", ending.describe()),
    };
    let errors = finished.stderr.lines().filter(|line| line.contains("error: "));
    Err(Fault { reason, details: errors.map(str::to_owned).collect() })
}

fn unknown_names(analysis: &Analysis, options: &StackConfig) -> Vec<String> {
    let entry_points =
        analysis.unknown_entry_points.iter().filter(|_| options.are_entry_points_given);
    let names = (entry_points.map(|name| ("entry_points", name)))
        .chain(analysis.unknown_only_functions.iter().map(|name| ("only_functions", name)));
    let warning =
        |(key, name)| format!("'{name}' in {key} matches no function that {TOOL} compiled");
    names.map(warning).collect()
}
