//! Parses one translation unit, runs the rules that need no other, and keeps what the rest need.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context as _, Result};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::footprint::Footprint;
use crate::globs::Globs;
use crate::input::path::normalize;
use crate::link::{Calls, Module, Outline};
use crate::project::Facts;
use crate::rules::{self, Check};
use crate::scope::Scope;
use crate::tree::{self, Unit};
use crate::{libclang, locks, lower};

#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    /// Absolute, without `.` or `..`.
    pub file: PathBuf,
    /// A whole clang command, with the compiler first and the file in it.
    pub command: Vec<String>,
    pub rule_ids: Vec<String>,
    pub header_filter: Globs,
    /// Whether headers outside the system are checked too. The driver drops other projects'
    /// findings.
    pub checks_headers: bool,
    /// Whether the function bodies of system headers are parsed too.
    pub full_parse: bool,
    /// The file is a header, to be precompiled into this one.
    pub precompile_to: Option<PathBuf>,
}

impl Task {
    /// Only parses.
    pub fn bare(file: &Path, command: Vec<String>) -> Task {
        Task {
            file: file.to_owned(),
            command,
            rule_ids: Vec::new(),
            header_filter: Globs::default(),
            checks_headers: false,
            full_parse: false,
            precompile_to: None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Examination {
    Done(Examined),
    /// The compiler's errors, each as clang prints it.
    DoesNotCompile(Vec<String>),
}

#[derive(Serialize, Deserialize)]
pub struct Examined<F = Facts> {
    /// The source and every header.
    pub inputs: Vec<Input>,
    /// What stood between the quotes or brackets of each `#include`.
    pub include_names: Vec<String>,
    pub facts: F,
}

impl<F> Examined<F> {
    /// Digests the files that a compiler says it read. `own` are those outside the system.
    pub fn of_files(all: &[PathBuf], own: &[PathBuf], facts: F) -> Result<Examined<F>> {
        let (mut inputs, mut names) = (Vec::new(), BTreeSet::new());
        for path in all {
            let contents =
                fs::read(path).with_context(|| format!("cannot read '{}'", path.display()))?;
            let is_system = !own.contains(path);
            // Any tail of its path may be the name by which it was included.
            let mut tail = path.components();
            while tail.next().is_some() {
                names.extend(tail.as_path().to_str().map(str::to_owned));
            }
            inputs.push(Input {
                path: path.clone(),
                digest: blake3::hash(&contents).into(),
                is_system,
            });
        }
        Ok(Examined { inputs, include_names: Vec::from_iter(names), facts })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Input {
    /// Absolute, and otherwise as clang opened it.
    pub path: PathBuf,
    /// BLAKE3 of the bytes that were parsed.
    pub digest: [u8; 32],
    pub is_system: bool,
}

/// Loads the libclang that `LIBCLANG_PATH` names, and works from the current directory. It frees
/// nothing and can crash, so it belongs in a process of its own, on a thread with a large stack.
pub fn examine(task: &Task) -> Result<Examination> {
    let directory = env::current_dir()?;
    let request =
        lower::Request { main_file: &task.file, resolve: &|name| normalize(&directory.join(name)) };
    let mut unit = Unit::default();
    let parsed = match &task.precompile_to {
        Some(output) => libclang::precompile(&task.command, output)?,
        None => libclang::parse(&task.command, task.full_parse, &mut |root| {
            unit = lower::lower(root, &request)
        })?,
    };
    let errors = parsed.errors();
    if !errors.is_empty() {
        return Ok(Examination::DoesNotCompile(errors));
    }
    let mut files = parsed.files();
    let mut seen = FxHashSet::default();
    files.retain(|&file| seen.insert(file));
    let inputs = files.iter().map(|file| Input {
        path: directory.join(file.name()),
        digest: blake3::hash(file.contents()).into(),
        is_system: file.is_system(),
    });
    let include_names = parsed.include_names;
    let inputs: Vec<_> = inputs.collect();
    let facts = facts(task, unit, &inputs)?;
    Ok(Examination::Done(Examined { inputs, include_names, facts }))
}

fn facts(task: &Task, mut unit: Unit, inputs: &[Input]) -> Result<Facts> {
    let rules: Vec<_> = task.rule_ids.iter().filter_map(|id| rules::find(id)).collect();
    let headers = inputs.iter().filter(|input| task.checks_headers && !input.is_system);
    let files = headers.map(|header| normalize(&header.path)).chain([task.file.clone()]);
    let scope = Scope::new(files.collect(), &task.header_filter)?;
    let standard = task.command.iter().filter_map(|word| word.strip_prefix("-std=")).next_back();
    unit.predates_cxx11 =
        standard.is_some_and(|name| name.ends_with("++98") || name.ends_with("++03"));

    let calls = Calls::of(&unit);
    calls.mark_fatal(&unit, FxHashSet::default());
    let mut facts = Facts::default();
    for rule in &rules {
        if let Some(check) = rule.check.of_unit() {
            facts.diagnostics.extend(check(&unit).into_iter().map(|found| rule.diagnostic(found)));
        }
    }
    facts.diagnostics.retain(|found| scope.contains(&found.location.file));
    if rules.iter().any(|rule| matches!(rule.check, Check::Locks(_))) {
        facts.bodies = locks::extract(&unit, &task.file);
    }
    facts.footprints = unit.functions.iter().map(|function| Footprint::of(function)).collect();
    if !unit.functions.is_empty() && rules.iter().any(|it| it.check.of_function().is_some()) {
        let module = Module::new(unit, calls, task.rule_ids.clone(), &task.file, &scope);
        (facts.outline, facts.module) = (Outline::of(&module), tree::encode(&module)?.into());
    }
    Ok(facts)
}
