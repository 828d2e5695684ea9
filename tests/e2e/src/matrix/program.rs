//! Builds a group of cases under a checker, runs them, and says how each one went.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use coretrace_abi::target::AARCH64_LINUX;

use super::source::Source;
use super::{Case, FOLDER};
use crate::folders::workspace;
use crate::machine::Machine;
use crate::report::{self, ABORTED};
use crate::run::{self, Outcome};
use crate::toolchain::Toolchain;

const EXECUTABLE: &str = "program";

#[derive(Clone, Copy)]
pub enum Checker {
    CoreTrace,
    AddressSanitizer,
}

pub struct Program {
    /// The name of its source file.
    pub name: String,
    pub cases: Vec<Case>,
    source: Source,
}

/// What a checker made of one case.
pub struct Verdict {
    twin: Outcome,
    bug: Outcome,
}

impl Verdict {
    /// Whether the bug got any report at all.
    pub fn is_caught_by(&self, checker: Checker) -> bool {
        match checker {
            Checker::CoreTrace => self.bug.stderr.contains("\n  access="),
            Checker::AddressSanitizer => self.bug.stderr.contains("ERROR: AddressSanitizer"),
        }
    }

    pub fn ensure_clean_twin(&self) -> Result<()> {
        report::ensure_clean_twin(&self.twin)
    }
}

impl Program {
    pub fn all() -> Result<Vec<Program>> {
        let mut groups = BTreeMap::<String, Vec<Case>>::new();
        for case in Case::all()? {
            groups.entry(case.storage.text("program")?.to_owned()).or_default().push(case);
        }
        let program = |(name, cases): (String, Vec<Case>)| {
            Ok(Program { name, source: Source::of(&cases)?, cases })
        };
        groups.into_iter().map(program).collect()
    }

    /// Leaves the sources and the executable in `folder`. There is a verdict for each case.
    pub fn run(
        &self,
        checker: Checker,
        toolchain: &Toolchain,
        level: &str,
        folder: &Path,
    ) -> Result<Vec<Verdict>> {
        let executable = self.build(checker, toolchain, level, folder)?;
        // AddressSanitizer's symbolizer is a process of its own, and would take most of the time.
        let setup =
            "export ASAN_OPTIONS=symbolize=0:detect_leaks=0:detect_stack_use_after_return=1";
        self.verdicts(toolchain.machine, &executable, setup)
    }

    /// The cases that locals on the real stack can show, by number, with their verdicts there.
    /// `folder` is where CoreTrace has built the program.
    pub fn run_on_real_stack(
        &self,
        machine: Machine,
        folder: &Path,
    ) -> Result<Vec<(usize, Verdict)>> {
        let applies = |case: &Case| {
            matches!(
                case.storage.optional("kind"),
                Some("stack-buffer-overflow" | "stack-use-after-scope")
            )
        };
        if !self.cases.iter().any(applies) {
            return Ok(Vec::new());
        }
        let verdicts =
            self.verdicts(machine, &folder.join(EXECUTABLE), "export CT_USE_AFTER_RETURN=0")?;
        Ok(verdicts
            .into_iter()
            .enumerate()
            .filter(|(number, _)| applies(&self.cases[*number]))
            .collect())
    }

    fn verdicts(&self, machine: Machine, executable: &Path, setup: &str) -> Result<Vec<Verdict>> {
        let Outcome { status, stderr, .. } = machine.run(executable, setup)?;
        ensure!(status == 0, "the driver gave status {status}:\n{stderr}");

        let mut rest = stderr.as_str();
        let mut next = || -> Result<Outcome> {
            let (output, after) = rest.split_once("@@ ").context("a case did not run")?;
            let status;
            (status, rest) = after.split_once('\n').context("a status is cut short")?;
            Ok(Outcome { status: status.parse()?, stdout: String::new(), stderr: output.into() })
        };
        self.cases.iter().map(|_| Ok(Verdict { twin: next()?, bug: next()? })).collect()
    }

    /// Holds CoreTrace's verdict on a case against the tables.
    pub fn judge(&self, number: usize, verdict: &Verdict) -> Result<()> {
        // A far index here is a stored distance between two objects, which must not end a program.
        self.judge_as(number, verdict, self.cases[number].place.is("far"))
    }

    /// On AArch64, nothing proves that a frame on another thread's real stack is live.
    pub fn judge_on_real_stack(&self, number: usize, verdict: &Verdict, on: Machine) -> Result<()> {
        let is_in_doubt =
            *on.target() == AARCH64_LINUX && self.cases[number].route.name == "another thread";
        self.judge(number, verdict).or_else(|error| {
            if is_in_doubt { self.judge_as(number, verdict, true) } else { Err(error) }
        })
    }

    fn judge_as(&self, number: usize, verdict: &Verdict, is_warning: bool) -> Result<()> {
        verdict.ensure_clean_twin()?;
        let title = self.cases[number].title()?;
        let place = format!("{}:{}", self.name, self.source.lines[number]);
        let Outcome { status, stderr, .. } = &verdict.bug;
        let (errors, warnings) = (report::split(stderr), report::split_warnings(stderr));
        let (reports, others, expected_status) = match is_warning {
            true => (warnings, errors, 0),
            false => (errors, warnings, ABORTED),
        };
        let is_right = matches!(reports[..], [it] if report::is(it, &title, &place));
        ensure!(
            is_right && others.is_empty() && *status == expected_status,
            "expected '{title}' at {place}, but got status {status}:\n{stderr}"
        );
        Ok(())
    }

    fn build(
        &self,
        checker: Checker,
        toolchain: &Toolchain,
        level: &str,
        folder: &Path,
    ) -> Result<PathBuf> {
        const SHARED: [&str; 2] = ["-shared", "-fPIC"];
        let (check, driver): (_, fn(&Toolchain, &Path) -> Command) = match checker {
            Checker::CoreTrace => ("--instrument", Toolchain::shim_for),
            Checker::AddressSanitizer => ("-fsanitize=address", Toolchain::clang_for),
        };
        let tables = workspace().join(FOLDER);
        let compiler = |source: &Path, output: &Path| {
            let mut command = driver(toolchain, source);
            command.current_dir(folder).args([level, "-w", "-pthread"]);
            command.arg("-I").arg(&tables).arg("-I").arg(workspace().join("fixtures/runtime"));
            command.arg(source).arg("-o").arg(output);
            command
        };

        let executable = folder.join(EXECUTABLE);
        fs::write(folder.join(&self.name), &self.source.program)?;
        let mut main = compiler(Path::new(&self.name), &executable);

        let unchecked = folder.join("unchecked.so");
        run::succeed(compiler(&tables.join("unchecked.c"), &unchecked).args(SHARED))?;
        main.arg(unchecked);

        if let Some(text) = &self.source.library {
            let (source, checked) = (folder.join("checked.c"), folder.join("checked.so"));
            fs::write(&source, text)?;
            run::succeed(compiler(&source, &checked).args(SHARED).arg(check))?;
            main.arg(checked);
        }
        run::succeed(main.arg(check))?;
        Ok(executable)
    }
}
