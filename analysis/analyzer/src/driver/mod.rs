//! Analyzes many units: in parallel, in worker processes, through the cache.

mod answers;
mod backend;
mod cache;
mod candidates;
mod eviction;
mod file_view;
mod libclang;
mod linker;
mod parallel;
mod pool;
mod prelude;
mod protocol;
mod rejected_flags;
mod session;
mod shelf;
mod supervisor;
mod worker;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use std::{io, mem};

use anyhow::Result;
use coretrace_findings::{Diagnostic, Suppressions};

pub use crate::examine::Examined;
use crate::input::{Unit, path};
use crate::project::{Facts, Project};
use crate::rules::Rule;
use crate::scope::Scope;
use crate::{Footprints, Headers, Models};
use backend::{Backend, Parsed};
pub use cache::{Cache, CacheOptions};
use linker::Linker;
use session::{Outcome, Session};
pub use session::{arguments, obstacle};
pub use worker::serve;

pub struct Options {
    pub rules: Vec<&'static Rule>,
    pub headers: Headers,
    pub models: Models,
    pub full_parse: bool,
    /// 0 for one per core.
    pub jobs: usize,
    pub cache: Option<CacheOptions>,
    /// The time that each unit may take.
    pub timeout: Option<Duration>,
    /// Gives the folder for temporary files. It is asked only when one is needed.
    pub scratch_root: fn() -> io::Result<PathBuf>,
    /// A program and its arguments. It must call [`serve`].
    pub worker: Vec<OsString>,
}

pub struct Analysis {
    /// Sorted, each once, and without the suppressed ones.
    pub diagnostics: Vec<Diagnostic>,
    /// Sorted by file.
    pub failures: Vec<Failure>,
    /// The files in which a finding would have been reported.
    pub covered_files: BTreeSet<PathBuf>,
    pub cache_hits: usize,
    pub footprints: Footprints,
}

/// A unit that was not analyzed.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure {
    pub file: PathBuf,
    /// Follows the file's name: "does not compile", "crashed libclang (SIGSEGV)".
    pub reason: String,
    /// The compiler's errors.
    pub details: Vec<String>,
}

/// Fails only if nothing can be analyzed: there is no libclang, say. `on_unit_done` is called once
/// for each unit's worth of work.
pub fn analyze(units: &[Unit], options: &Options, on_unit_done: &dyn Fn()) -> Result<Analysis> {
    options.headers.check()?;
    let session = Session::new(units, options)?;
    let backend = Backend::new(&session, options)?;

    // The linker knows a unit by its index, so their order must not be the caller's.
    let mut sorted = Vec::from_iter(units);
    sorted.sort();
    // A long unit that started last would leave the other cores idle.
    let mut queue: Vec<_> = sorted.iter().copied().enumerate().collect();
    queue.sort_by_cached_key(|(_, unit)| Reverse(unit.file.metadata().map_or(0, |it| it.len())));

    let mut project = Project::default();
    let mut footprints = Footprints::default();
    let mut linker = Linker::new(sorted.len());
    let mut all_parsed: Vec<Option<Parsed>> = sorted.iter().map(|_| None).collect();
    let mut files_read = BTreeSet::new();
    let mut failures = Vec::new();
    let (mut cache_hits, mut halves) = (0, 0);
    // Every unit is parsed before any is checked, so each of the two counts as half of its work.
    let mut on_half_done = || {
        halves += 1;
        if halves % 2 == 0 {
            on_unit_done();
        }
    };
    let parse = |&(index, unit): &(usize, &Unit)| {
        let (mut outcome, mut parsed) = (session.analyze(unit)?, None);
        if let Outcome::Examined { examined, parse_time, is_cached } = &mut outcome
            && !examined.facts.module.is_empty()
        {
            let module = mem::take(&mut examined.facts.module).into_vec();
            let spent = parse_time.unwrap_or_default();
            parsed = Some(backend.admit(sorted[index], module, spent, *is_cached)?);
        }
        anyhow::Ok((outcome, parsed))
    };
    parallel::for_each(&queue, options.jobs, parse, |&(index, unit), result| {
        let outcome;
        (outcome, all_parsed[index]) = result?;
        match outcome {
            Outcome::Examined { examined, parse_time, .. } => {
                cache_hits += usize::from(parse_time.is_none());
                let Facts { diagnostics, bodies, outline, .. } = examined.facts;
                project.add(diagnostics, bodies);
                footprints.add(&unit.file, examined.facts.footprints);
                linker.add(index, outline);
                let own = examined.inputs.into_iter().filter(|input| !input.is_system);
                files_read.extend(own.map(|input| input.path));
            }
            Outcome::Failed(failure) => failures.push(failure),
        }
        on_half_done();
        Ok(())
    })?;

    let ask = |index: usize, request| match &all_parsed[index] {
        Some(parsed) => backend.ask(parsed, request),
        None => Ok(None),
    };
    linker.check(options.jobs, &ask, |diagnostics| {
        project.add(diagnostics, Vec::new());
        on_half_done();
    })?;
    failures.extend(all_parsed.into_iter().flatten().filter_map(Parsed::failure));

    failures.sort();
    let mut covered_files = files_read.iter().map(|file| path::normalize(file)).collect();
    let scope = Scope::of_units(units, &covered_files, &options.headers)?;
    covered_files.retain(|file| scope.contains(file));
    for failure in &failures {
        covered_files.remove(&failure.file);
    }
    let diagnostics = project.findings(&options.rules, &scope, &Suppressions::default());
    Ok(Analysis { diagnostics, failures, covered_files, cache_hits, footprints })
}
