//! The run-time checker as a tool: it builds the inputs into programs, and runs them.

mod programs;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use coretrace_analyzer::input::Unit;
use coretrace_analyzer::input::flags::OPENMP;
use coretrace_driver_shim::{Action, Driver, Environment, plan};
use coretrace_findings::{Failure, Output, ToolRun};
use rayon::prelude::*;

use super::{Job, Language, Tool};
use crate::checked_run::{self, Collector, Journal, Reading};
use crate::embedded_assets;
use crate::process::{self, Ending, Finished, Scratch};
use programs::{Program, Symbols};

/// The user's flags serve both compiling and linking, so each step leaves some unused.
const CHECKING: [&str; 3] = ["--instrument", "--ct-vtable-diag", "-Qunused-arguments"];
/// These flags override a unit's own, because the optimizer would remove some bad accesses.
const COMPILING: [&str; 3] = ["-O0", "-w", "-c"];
const REAL_OPENMP: &str = "-fopenmp";
const LIBRARIES: [&str; 2] = ["-pthread", "-lm"];

const SERIAL: &str = "clang cannot link OpenMP, so the programs ran without it; install its libomp \
                      to check them in parallel";

/// This many lines of the compiler's output are enough to show the cause.
const LINES_SHOWN: usize = 10;

/// Runs the program `$1`, and then keeps its process group alive while a fork holds the journal. If
/// one still does after `$2` seconds, it makes the file `$3`. It outlasts signals to the group.
/// `$4` is the limit on file locks that leads to the journal.
const AWAITING_FORKS: &str = r#"trap : HUP INT QUIT TERM ALRM USR1 USR2
prlimit --pid $$ --locks="$4": 2>/dev/null
"$1"; status=$?
flock -w "$2" "$CT_JOURNAL" true || : >"$3"
exit $status"#;

pub struct DynamicAnalysis {
    /// The time limit for each compilation and link. The tool's own limit is for running a program,
    /// and is far shorter than a compiler may need.
    pub build_timeout: Option<Duration>,
}

impl Tool for DynamicAnalysis {
    fn run(&self, job: &Job) -> Result<ToolRun> {
        // Two builds of one file would define its symbols twice.
        let mut units: Vec<_> = job.units.iter().collect();
        units.dedup_by_key(|unit| &unit.file);
        if units.is_empty() {
            return Ok(ToolRun::default());
        }
        let scratch = Scratch::new().context("cannot make a folder to build in; check TMPDIR")?;
        let environment = embedded_assets::environment()?;
        let mut builder =
            Builder { job, timeout: self.build_timeout, environment, scratch, is_serial: false };
        if let Some(unit) = units.iter().find(|unit| unit.has_openmp()) {
            builder.is_serial = !builder.can_link_openmp(unit)?;
        }
        let mut collector = Collector::default();

        let mut objects = Vec::new();
        let numbered: Vec<_> = units.iter().enumerate().collect();
        for object in counting(job, &numbered, |&(number, unit)| builder.compile(unit, number)) {
            match object {
                Ok(object) => objects.push(object),
                Err(failure) => collector.fail(failure),
            }
        }

        let programs = programs::group(&Vec::from_iter(objects.iter().map(|it| &it.symbols)));
        for (index, object) in objects.iter().enumerate() {
            if !programs.iter().any(|program| program.objects.contains(&index)) {
                let advice = "add an input whose `main` uses it, or leave it out";
                collector.fail(failure(&object.unit.file, "is in no program", advice));
            }
        }

        let mut output = Vec::new();
        let try_out = |program: &Program| {
            let parts: Vec<_> = program.objects.iter().map(|&index| &objects[index]).collect();
            let main = &objects[program.main];
            execute(&builder.link(main, &parts)?, &main.unit.file, job)
        };
        for execution in counting(job, &programs, try_out) {
            match execution {
                Ok(Execution { reading, failure, output: printed }) => {
                    collector.add(reading, failure);
                    output.extend(printed);
                }
                Err(failure) => collector.fail(failure),
            }
        }
        let mut run = ToolRun { output, ..collector.into_run(&job.folders.base) };
        run.warnings.extend(builder.is_serial.then(|| SERIAL.to_owned()));
        Ok(run)
    }
}

/// Works on the items in parallel, and counts each for the progress bar.
fn counting<T: Sync, R: Send>(job: &Job, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    job.tally.add(0, items.len());
    items.par_iter().with_max_len(1).map(&work).inspect(|_| job.tally.add(1, 0)).collect()
}

struct Builder<'a> {
    job: &'a Job<'a>,
    timeout: Option<Duration>,
    environment: Environment,
    scratch: Scratch,
    /// Whether units that ask for OpenMP are built without it.
    is_serial: bool,
}

struct Object<'a> {
    unit: &'a Unit,
    path: PathBuf,
    symbols: Symbols,
}

impl Builder<'_> {
    fn can_link_openmp(&self, unit: &Unit) -> Result<bool> {
        let source = self.scratch.path().join("openmp.c");
        fs::write(&source, "int main(void) { return 0; }\n").context("needs a temporary file")?;
        let links = |flags: Vec<OsString>| {
            let words = [REAL_OPENMP.into(), source.clone().into()].into_iter().chain(flags);
            self.clang(Driver::C, words, &source.with_extension(""), unit).is_ok()
        };
        // The user's flags may say where the library is, but may also suit only the real program.
        Ok(links(Vec::new()) || links(self.users_flags().collect()))
    }

    /// A program that runs needs OpenMP itself, and not only its macro.
    fn flags<'a>(&self, unit: &'a Unit) -> impl Iterator<Item = &'a str> {
        let openmp = (!self.is_serial).then_some(REAL_OPENMP);
        unit.flags.iter().filter_map(move |flag| if flag == OPENMP { openmp } else { Some(flag) })
    }

    fn compile<'a>(&self, unit: &'a Unit, number: usize) -> Result<Object<'a>, Failure> {
        let path = self.scratch.path().join(format!("{number}.o"));
        let flags = self.flags(unit).chain(COMPILING).map(OsString::from);
        let flags = flags.chain(self.users_flags()).chain([unit.file.clone().into()]);
        let symbols = (self.clang(driver(&[unit]), flags, &path, unit))
            .and_then(|()| Symbols::read(&path))
            .map_err(|error| failure(&unit.file, "does not compile", &format!("{error:#}")))?;
        Ok(Object { unit, path, symbols })
    }

    fn link(&self, main: &Object, parts: &[&Object]) -> Result<PathBuf, Failure> {
        let program = main.path.with_extension("");
        let units: Vec<_> = parts.iter().map(|part| part.unit).collect();
        // The unit's flags may choose libraries, as `-stdlib=` does. `-x` would apply to the
        // objects.
        let flags = self.flags(main.unit).filter(|flag| !flag.starts_with("-x"));
        let has_openmp = !self.is_serial && units.iter().any(|unit| unit.has_openmp());
        let flags = flags.chain(has_openmp.then_some(REAL_OPENMP));
        let words = (flags.map(OsString::from))
            .chain(parts.iter().map(|part| part.path.clone().into()))
            .chain(self.users_flags())
            .chain(LIBRARIES.map(OsString::from));
        self.clang(driver(&units), words, &program, main.unit).map_err(|error| {
            let key = format!("tools.{}.compile_args", checked_run::TOOL);
            let cause = format!("add the missing sources, or name libraries in {key}\n{error:#}");
            failure(&main.unit.file, "does not link", &cause)
        })?;
        Ok(program)
    }

    fn users_flags(&self) -> impl Iterator<Item = OsString> {
        self.job.settings.compile_args.iter().map(OsString::from)
    }

    fn clang(
        &self,
        driver: Driver,
        words: impl Iterator<Item = OsString>,
        output: &Path,
        unit: &Unit,
    ) -> Result<()> {
        let words = CHECKING.map(OsString::from).into_iter().chain(words);
        let words = words.chain(["-o".into(), output.into()]);
        let Action::Run(invocation) = plan(driver, words, &self.environment)? else {
            bail!("its flags ask for help");
        };
        let mut command = invocation.command();
        // A database may name a build folder that is gone; the paths in a unit's flags are
        // absolute.
        if unit.directory.is_dir() {
            command.current_dir(&unit.directory);
        }
        let Finished { ending, stderr, .. } = process::run(&mut command, self.timeout)?;
        ensure!(ending == Ending::Exited(0), "{stderr}clang {}", ending.describe());
        Ok(())
    }
}

fn driver(units: &[&Unit]) -> Driver {
    let has_cxx = units.iter().any(|unit| Language::of_unit(unit) == Language::Cxx);
    if has_cxx { Driver::Cxx } else { Driver::C }
}

struct Execution {
    reading: Reading,
    failure: Option<Failure>,
    output: Vec<Output>,
}

/// Runs `program`. A failure names `source`, since the user never sees the executable.
fn execute(program: &Path, source: &Path, job: &Job) -> Result<Execution, Failure> {
    let attempt = || {
        let (journal, folder) = (Journal::new()?, Scratch::new()?);
        let outlived = program.with_extension("outlived");
        let mut command = Command::new("/bin/sh");
        command.args(["-c", AWAITING_FORKS, "sh"]).arg(program);
        command.arg(checked_run::GRACE.as_secs().to_string()).arg(&outlived);
        command.arg(journal.limit_on_locks().to_string());
        journal.offer_to(command.current_dir(folder.path()));
        let finished = process::run(&mut command, job.settings.timeout)?;
        let failure = match finished.ending {
            Ending::Exited(0) => outlived.exists().then(|| {
                failure(source, "left a checked process running", "have it wait for its children")
            }),
            ending => {
                let advice = "a program must end with status 0, given no arguments and no input";
                Some(failure(source, &behind_shell(ending).describe(), advice))
            }
        };
        anyhow::Ok(Execution { reading: journal.read(), failure, output: finished.output() })
    };
    attempt().map_err(|error| failure(source, "could not be run", &format!("{error:#}")))
}

/// A shell gives 128 + N for a program that signal N ended.
fn behind_shell(ending: Ending) -> Ending {
    match ending {
        Ending::Exited(status @ 129..160) => Ending::Signalled(status - 128),
        other => other,
    }
}

fn failure(file: &Path, reason: &str, details: &str) -> Failure {
    let details = details.lines().take(LINES_SHOWN).map(str::to_owned).collect();
    Failure { file: Some(file.to_owned()), reason: reason.to_owned(), details }
}
