//! Checked runs: what the processes below a command found, as one tool's part of a report.

mod binaries;
mod comments;
mod diagnostics;
mod journal;
mod preload;
mod rules;
mod sources;
mod supervisor;
mod wrappers;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use coretrace_abi::journal::{Contents, Event, Flaw, Gap, Record};
use coretrace_findings::{Failure, ToolKind, ToolRun};

pub use journal::{Journal, Reading};
pub use preload::preload;
pub use supervisor::{GRACE, Outcome, Supervised, supervise};

pub const TOOL: &str = "coretrace-checker";

/// Collects what one or more journals held, and makes one run of it.
#[derive(Default)]
pub struct Collector {
    modules: BTreeSet<PathBuf>,
    processes: usize,
    has_failure_notes: bool,
    due_checks: BTreeMap<Option<PathBuf>, u64>,
    events: Vec<Event>,
    failures: BTreeSet<Failure>,
    /// For each command that failed, the rules of the errors that ended one of its processes.
    crashes: BTreeMap<Failure, BTreeSet<String>>,
}

impl Collector {
    /// `failure` says how the journal's command failed, if it did.
    pub fn add(&mut self, reading: Reading, failure: Option<Failure>) {
        let Contents { records, flaws, processes, due_checks } = reading.contents;
        for (program, reason) in reading.failure_notes {
            self.has_failure_notes = true;
            self.fail(self::failure(&format!("{program} could not be checked"), &reason));
        }
        self.processes += processes as usize;
        for (program, count) in due_checks {
            let total = self.due_checks.entry(program).or_default();
            *total = total.saturating_add(count);
        }
        self.failures.extend(flaws.into_iter().map(of_flaw));
        let mut fatal = BTreeSet::new();
        for record in records {
            match record {
                Record::Ran(module) => _ = self.modules.insert(module),
                Record::Started(_) => {}
                Record::Gap(program, gap) => self.fail(of_gap(&program, gap)),
                Record::Found(event) => {
                    fatal.extend(event.is_fatal.then(|| rules::of(event.problem, false).id));
                    self.events.push(event);
                }
            }
        }
        if let Some(mut failure) = failure {
            failure.details.extend(fatal.iter().map(|rule| format!("{rule} ended a process")));
            self.crashes.insert(failure.clone(), fatal);
            self.fail(failure);
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        self.failures.insert(failure);
    }

    /// Relative source paths, as `-ffile-prefix-map` makes them, start at `base`.
    pub fn into_run(mut self, base: &Path) -> ToolRun {
        let is_explained =
            self.has_failure_notes || self.failures.iter().any(|it| it.file.is_some());
        if self.modules.is_empty() && !is_explained {
            self.fail(failure(
                "no checked code ran",
                "build with `coretrace-cc --instrument`, and let CT_JOURNAL reach the programs",
            ));
        }
        // A module that is gone covers nothing, so a baseline keeps its entries.
        let finished = self.modules.iter().filter(|_| self.failures.is_empty());
        let sources = finished.flat_map(|module| sources::of(module, base).unwrap_or_default());
        let mut findings = diagnostics::distinct(&self.events, base);
        sources::note_on_unplaced(&mut findings, &self.modules, base);
        let is_crash = |failure| {
            let fatal = self.crashes.get(failure);
            fatal.is_some_and(|rules| {
                findings.iter().any(|it| rules.contains(&it.diagnostic.rule_id))
            })
        };
        ToolRun {
            has_only_crashed: !self.failures.is_empty() && self.failures.iter().all(is_crash),
            tool: TOOL.to_owned(),
            version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            kind: ToolKind::Checked,
            rules: rules::all(),
            findings,
            covered_files: sources.collect(),
            units: self.processes,
            failures: self.failures.into_iter().collect(),
            warnings: self.due_checks.into_iter().map(of_due_checks).collect(),
            ..ToolRun::default()
        }
    }
}

/// A failure of the run as a whole.
pub fn failure(reason: &str, advice: &str) -> Failure {
    Failure { file: None, reason: reason.to_owned(), details: vec![advice.to_owned()] }
}

/// Words a missed leak check. It is only a warning, since correct test suites kill their servers
/// and end their forks by `_exit`.
fn of_due_checks((program, count): (Option<PathBuf>, u64)) -> String {
    let program = program.map_or("other programs".to_owned(), |path| path.display().to_string());
    let processes = if count == 1 { "process" } else { "processes" };
    format!(
        "{count} {processes} of {program} ended with no leak check, by a signal, `_exit` or `exec`"
    )
}

fn of_flaw(flaw: Flaw) -> Failure {
    match flaw {
        Flaw::Damaged => failure(
            "the journal of findings is damaged",
            "a process was killed while writing to it, or something changed or removed the file",
        ),
        Flaw::Full => failure("the journal of findings is full", "run fewer tests at a time"),
        Flaw::OtherVersion => {
            failure("a program was built with another version of CoreTrace", "build it again")
        }
        Flaw::Unfinished => failure(
            "a process ended while it was reporting an error",
            "it was killed, or another of its threads exited",
        ),
    }
}

fn of_gap(program: &Path, gap: Gap) -> Failure {
    let program = program.display();
    match gap {
        Gap::UncheckedHost => failure(
            &format!("{program} ran checked code without heap checks"),
            "it was linked without CoreTrace; use `coretrace run --preload`",
        ),
        Gap::OtherAllocator(file) => failure(
            &format!("{program} ran checked code without heap checks"),
            &format!("{} has its own malloc; leave that allocator out", file.display()),
        ),
        Gap::NoLeakCheck(reason) => failure(&format!("{program} made no leak check"), &reason),
    }
}
