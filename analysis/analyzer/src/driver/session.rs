//! Takes one unit from its flags to its facts, by way of the cache or a worker.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::cache::{Cache, Slot};
use super::libclang::Libclang;
use super::pool::Pool;
use super::prelude::Preludes;
use super::protocol::Job;
use super::supervisor::Fault;
use super::{Failure, Options};
use crate::Globs;
use crate::examine::{Examination, Examined, Task};
use crate::input::{Unit, flags};
use crate::lower::WARNING_FLAGS;

#[rustfmt::skip]
const OWN_FLAGS: &[&str] = &[
    // A configuration file could bring back any flag that was dropped.
    "--no-default-config",
    // It silences the warnings that are errors by default, in code that GCC accepts.
    "-Wno-everything",
];

pub enum Outcome {
    Examined {
        examined: Examined,
        /// `None` for what came from the cache.
        parse_time: Option<Duration>,
        /// The cache has it now.
        is_cached: bool,
    },
    Failed(Failure),
}

/// What the units of one run share.
pub struct Session<'a> {
    options: &'a Options,
    libclang: Libclang,
    cache: Option<Cache>,
    preludes: Preludes,
    pub workers: Pool<'a>,
}

impl<'a> Session<'a> {
    pub fn new(units: &[Unit], options: &'a Options) -> Result<Session<'a>> {
        let libclang = Libclang::find()?;
        let cache = options.cache.as_ref().map(|cache| Cache::open(cache, &libclang.library));
        let preludes = Preludes::for_units(if options.full_parse { &[] } else { units });
        let workers = Pool::new(options, libclang.name_to_load());
        Ok(Session { options, cache: cache.transpose()?, libclang, preludes, workers })
    }

    /// An error is not the unit's fault, and ends the run.
    pub fn analyze(&self, unit: &Unit) -> Result<Outcome> {
        let failed = |fault: Fault| Ok(Outcome::Failed(fault.of(unit)));
        if let Some(reason) = obstacle(unit) {
            return failed(Fault::new(reason));
        }
        let task = self.task(unit);
        let slot = self.cache.as_ref().map(|cache| cache.slot(unit, &task)).transpose()?;
        if let Some(examined) = slot.as_ref().and_then(|slot| slot.load()) {
            return Ok(Outcome::Examined { examined, parse_time: None, is_cached: true });
        }
        let mut spent = Duration::ZERO;
        match self.examine(unit, &task, &mut spent)? {
            Ok(examined) => {
                let is_cached = slot.map_or(Ok(false), |slot| slot.store(&examined))?;
                Ok(Outcome::Examined { examined, parse_time: Some(spent), is_cached })
            }
            Err(fault) => failed(fault),
        }
    }

    /// Where the cache keeps the answers about the unit's module.
    pub fn answers_slot<'s>(&'s self, unit: &'s Unit) -> Result<Option<Slot<'s>>> {
        self.cache.as_ref().map(|cache| cache.slot(unit, &("answers", self.task(unit)))).transpose()
    }

    /// Sets `spent` to the time of the attempt that counts.
    fn examine(
        &self,
        unit: &Unit,
        task: &Task,
        spent: &mut Duration,
    ) -> Result<Result<Examined, Fault>> {
        let run = |task: &Task, spent: &mut Duration| {
            let job = Job::Examine { task: task.clone(), directory: unit.directory.clone() };
            anyhow::Ok(self.workers.run(&job, spent)?.and_then(|examination| match examination {
                Examination::Done(examined) => Ok(examined),
                Examination::DoesNotCompile(details) => {
                    Err(Fault { details, ..Fault::new("does not compile".to_owned()) })
                }
            }))
        };
        let precompile = |header: &Path, flags: &[String], output: &Path| {
            let task = Task {
                precompile_to: Some(output.to_owned()),
                ..Task::bare(header, self.command(header, flags))
            };
            Some(run(&task, &mut Duration::default()).ok()?.ok()?.inputs)
        };
        if let Some(prelude) = self.preludes.get(unit, self.options.scratch_root, &precompile) {
            let mut task = task.clone();
            task.command.extend([
                "-include-pch".to_owned(),
                prelude.precompiled.to_string_lossy().into_owned(),
            ]);
            match run(&task, spent)? {
                Ok(mut examined) => {
                    examined.inputs.extend(prelude.inputs.iter().cloned());
                    return Ok(Ok(examined));
                }
                Err(fault) if fault.is_timeout => return Ok(Err(fault)),
                Err(_) => *spent = Duration::ZERO,
            }
        }
        run(task, spent)
    }

    /// It is the cache's key too, so it holds nothing that the result does not depend on.
    fn task(&self, unit: &Unit) -> Task {
        let Options { rules, headers, full_parse, .. } = self.options;
        let mut rule_ids: Vec<_> = rules.iter().map(|rule| rule.info.id.to_owned()).collect();
        rule_ids.sort();
        let has_filter = !headers.filter.patterns.is_empty();
        Task {
            file: unit.file.clone(),
            command: self.command(&unit.file, &unit.flags),
            rule_ids,
            header_filter: if has_filter { headers.filter.clone() } else { Globs::default() },
            checks_headers: headers.own.is_some(),
            full_parse: *full_parse,
            precompile_to: None,
        }
    }

    fn command(&self, file: &Path, unit_flags: &[String]) -> Vec<String> {
        // It would turn calls such as `snprintf` into builtins that no model knows.
        let unfortified = vec!["-U_FORTIFY_SOURCE".to_owned()];
        let arguments = arguments_with(WARNING_FLAGS, file, unit_flags);
        [self.libclang.command_start(), arguments, unfortified].concat()
    }
}

/// What clang is given to read `file`.
pub fn arguments(file: &Path, unit_flags: &[String]) -> Vec<String> {
    // It silences the warnings that a pragma makes errors.
    arguments_with(&["-w"], file, unit_flags)
}

fn arguments_with(warning_flags: &[&str], file: &Path, unit_flags: &[String]) -> Vec<String> {
    let mut command: Vec<_> =
        OWN_FLAGS.iter().chain(warning_flags).map(|&flag| flag.to_owned()).collect();
    for flag in unit_flags {
        command.push(match flag.strip_prefix(flags::FORCED_INCLUDE) {
            // Clang's driver would swap the header for any `.gch` or `.pch` beside it.
            Some(header) => format!("-Xclang=-include{header}"),
            None => flag.clone(),
        });
    }
    command.push(file.to_string_lossy().into_owned());
    command
}

/// What a database that is older than the tree, or newer than the build, leaves missing.
pub fn obstacle(unit: &Unit) -> Option<String> {
    const FIX: &str = "build the project, or generate its compile database again";
    if !unit.file.is_file() {
        return Some(format!("does not exist; {FIX}"));
    }
    if !unit.directory.is_dir() {
        let directory = unit.directory.display();
        return Some(format!("is compiled in '{directory}', which does not exist; {FIX}"));
    }
    let unread = unit.flags.iter().find_map(|flag| flag.strip_prefix('@'))?;
    Some(format!("needs the response file '{unread}', which cannot be read; {FIX}"))
}
