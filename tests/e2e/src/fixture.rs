//! Builds one C or C++ fixture, runs it, and holds the result against its directives.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use coretrace_abi::target::Architecture;

use crate::boxes;
use crate::directives::{Directives, Joining, Marked};
use crate::folders::workspace;
use crate::machine::Machine;
use crate::matrix::Checker;
use crate::report::{self, ABORTED};
use crate::run::{self, Outcome};
use crate::toolchain::Toolchain;

/// Of the programs built with `--instrument`, only those here run with the leak report on.
const LEAK_FOLDER: &str = "fixtures/runtime/leak";

const COLLECTOR_FOLDER: &str = "fixtures/runtime/collector";

/// The programs here are built as for AddressSanitizer, and run with its defaults.
const DROP_IN_FOLDER: &str = "fixtures/runtime/drop-in";

/// The programs here also run with their checked locals on the real stack.
const BOTH_STACKS_FOLDERS: [&str; 5] = [
    "fixtures/runtime/stack",
    "fixtures/runtime/idiom",
    "fixtures/runtime/libc",
    "fixtures/runtime/provenance",
    "fixtures/runtime/asan-compat",
];

/// The variable that tells the run with the bug from its innocent twin.
pub(crate) const BUG: (&str, &str) = ("BUG", "1");

pub struct Fixture {
    /// Relative to the workspace, which is how reports must name it.
    pub source: PathBuf,
    pub directives: Directives,
}

impl Fixture {
    pub fn test(&self, toolchain: &Toolchain, level: &str) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let program = self.build(Checker::CoreTrace, toolchain, level, folder.path())?;
        self.run(toolchain.machine, &program, &[])?;
        if self.suits_both_stacks() {
            self.run(toolchain.machine, &program, &[("CT_USE_AFTER_RETURN", "0")])
                .context("on the real stack")?;
        }
        Ok(())
    }

    pub fn suits_both_stacks(&self) -> bool {
        BOTH_STACKS_FOLDERS.iter().any(|folder| self.source.starts_with(folder))
            && !self.directives.needs_fake_stack
    }

    /// Whether it is about this machine's processor, and the machine can show what it is about.
    pub fn suits(&self, machine: Machine) -> bool {
        let Directives { processor, needs_kernel, needs_assembly_backend, .. } = &self.directives;
        let architecture = machine.target().architecture;
        let scans = self.checks_leaks() || self.source.starts_with(COLLECTOR_FOLDER);
        processor.as_ref().is_none_or(|name| name == architecture.names()[0])
            && (!needs_assembly_backend || architecture == Architecture::X86_64)
            && match machine {
                Machine::Emulator(_) => !needs_kernel && !scans,
                _ => !self.directives.needs_emulator,
            }
    }

    fn is_drop_in(&self) -> bool {
        self.source.starts_with(DROP_IN_FOLDER)
    }

    pub(crate) fn checks_leaks(&self) -> bool {
        self.source.starts_with(LEAK_FOLDER) || self.is_drop_in()
    }

    pub(crate) fn run_once(
        &self,
        machine: Machine,
        program: &Path,
        variables: &[(&str, &str)],
    ) -> Result<Outcome> {
        let mut setup = Vec::from_iter(self.checks_leaks().then(|| "unset CT_LEAKS".to_owned()));
        setup.extend(variables.iter().map(|(name, value)| format!("export {name}='{value}'")));
        setup.extend_from_slice(&self.directives.setup);
        machine.run(program, &setup.join("\n"))
    }

    fn run(&self, machine: Machine, program: &Path, settings: &[(&str, &str)]) -> Result<()> {
        let mut outcome = self.run_once(machine, program, settings)?;
        if self.directives.has_twin() {
            report::ensure_clean_twin(&outcome)?;
            outcome = self.run_once(machine, program, &[settings, &[BUG]].concat())?;
        }
        self.judge(&outcome)
            .with_context(|| format!("status {}:\n{}", outcome.status, outcome.stderr))
    }

    pub(crate) fn build(
        &self,
        checker: Checker,
        toolchain: &Toolchain,
        level: &str,
        folder: &Path,
    ) -> Result<PathBuf> {
        let compiler = |output: &Path| {
            let mut command = match checker {
                Checker::CoreTrace => toolchain.shim_for(&self.source),
                Checker::AddressSanitizer => toolchain.clang_for(&self.source),
            };
            command.current_dir(workspace()).args([level, "-Ifixtures/runtime", "-pthread"]);
            // In a multibyte locale, GNU ld is slow to match the globs of the runtime's exports.
            command.env("LC_ALL", "C").arg("-o").arg(output);
            command
        };
        let translated = |flags: &[String]| {
            Vec::from_iter(flags.iter().filter_map(|flag| flag_for(checker, flag)))
        };
        for library in &self.directives.libraries {
            let path = folder.join(&library.name);
            let mode: &[_] =
                if library.name.ends_with(".o") { &["-c"] } else { &["-shared", "-fPIC"] };
            run::succeed(
                compiler(&path)
                    .arg(&self.source)
                    .arg("-DLIBRARY")
                    .args(mode)
                    .args(translated(&library.flags)),
            )?;
        }
        let linked = |place| {
            let libraries = self.directives.libraries.iter().filter(move |l| l.joins == place);
            libraries.map(|library| folder.join(&library.name))
        };
        let program = folder.join("program");
        let mut main = compiler(&program);
        main.args(linked(Joining::LinkedFirst)).arg(&self.source).args(linked(Joining::LinkedLast));
        if self.directives.flags.iter().any(|flag| flag.starts_with("-flto")) {
            main.args(toolchain.lto_linker_flag());
        }
        let way_in = if self.is_drop_in() { "-fsanitize=address" } else { "--instrument" };
        run::succeed(
            main.args(flag_for(checker, way_in)).args(translated(&self.directives.flags)),
        )?;
        Ok(program)
    }

    fn judge(&self, outcome: &Outcome) -> Result<()> {
        let Directives {
            errors, suspects, leaks, warnings, rows, stderr, not_stderr, status, ..
        } = &self.directives;
        let expected_status = status.unwrap_or(if errors.is_empty() { 0 } else { ABORTED });
        ensure!(outcome.status == expected_status, "expected status {expected_status}");
        for text in stderr {
            ensure!(outcome.stderr.contains(text), "expected '{text}'");
        }
        for text in not_stderr {
            ensure!(!outcome.stderr.contains(text), "did not expect '{text}'");
        }
        let marked = leaks.iter().map(|leak| (self.place(leak.line), leak.text.as_str())).collect();
        ensure!(report::leaks(&outcome.stderr) == marked, "expected just these leaks: {marked:?}");
        boxes::judge(&outcome.stderr, warnings, rows, |line| self.place(line))?;
        if errors.is_empty() && suspects.is_empty() {
            let is_silent =
                stderr.is_empty() && [leaks, warnings, rows].iter().all(|m| m.is_empty());
            ensure!(!is_silent || outcome.stderr.is_empty(), "expected no output");
            return Ok(());
        }
        let reports = report::split(&outcome.stderr);
        let suspicions = report::split_warnings(&outcome.stderr);
        self.judge_reports(errors, &reports, "reports")?;
        self.judge_reports(suspects, &suspicions, "warnings")?;
        self.judge_history([reports, suspicions].concat()[0])
    }

    fn judge_reports(&self, expected: &[Marked], reports: &[&str], noun: &str) -> Result<()> {
        let is_reported = |error: &&Marked| {
            reports.iter().any(|found| report::is(found, &error.text, &self.place(error.line)))
        };
        let missing: Vec<_> = (expected.iter().filter(|error| !is_reported(error)))
            .map(|error| format!("'{}' at line {}", error.text, error.line))
            .collect();
        ensure!(missing.is_empty(), "expected {noun}: {}", missing.join(", "));
        ensure!(reports.len() == expected.len(), "expected {} {noun}", expected.len());
        Ok(())
    }

    fn judge_history(&self, report: &str) -> Result<()> {
        if let Some(line) = self.directives.allocated {
            let site = format!(" alloc_site={}", self.place(line));
            let found = [":", " "].iter().any(|end| report.contains(&format!("{site}{end}")));
            ensure!(found, "expected the allocation at line {line}");
        }
        if let Some(line) = self.directives.released {
            let stack = report.split_once("Released at:").context("expected a release stack")?.1;
            let first_of_ours = stack.lines().find(|frame| frame.contains(" fixtures/"));
            let found = first_of_ours
                .is_some_and(|frame| frame.contains(&format!("{}:", self.place(line))));
            ensure!(found, "expected the release at line {line}");
        }
        Ok(())
    }

    fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.source.display())
    }
}

/// What a flag of a fixture becomes for a checker. Stock clang knows none of our own.
fn flag_for(checker: Checker, flag: &str) -> Option<String> {
    match (checker, flag) {
        (Checker::AddressSanitizer, "--instrument") => Some("-fsanitize=address".to_owned()),
        (Checker::AddressSanitizer, _) if flag.starts_with("--ct-") => None,
        // Clang leaves AddressSanitizer's symbols in a library for the program to define.
        (Checker::AddressSanitizer, "-Wl,-z,defs") => None,
        _ => Some(flag.to_owned()),
    }
}
