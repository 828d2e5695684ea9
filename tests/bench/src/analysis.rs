//! Times `coretrace analyze` beside clang-tidy, on a project and on one of its files.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{fs, path, thread};

use anyhow::{Context, Result, ensure};
use coretrace_abi::language::is_c_or_cxx_source;
use rayon::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::bars::{self, Bar};
use crate::comparison::least_of;
use crate::process::{self, Cost, Finished};
use crate::sources::{self, BENCH_DIR};
use crate::table::{self, Unit, column};
use crate::toolchain::Toolchain;
use crate::variant::Variant::Coretrace;

const TIMES_FASTER_THAN_TIDY: f64 = 3.0;
const TIMES_FASTER_WHEN_WARM: f64 = 30.0;

/// clang-tidy's checks of the syntax tree that have a counterpart among our rules.
const AST_CHECKS: &[&str] = &[
    "modernize-use-override",
    "bugprone-use-after-move",
    "performance-unnecessary-value-param",
    "performance-move-const-arg",
];

/// Those of its checks that follow paths, without their prefix `clang-analyzer-`.
const PATH_CHECKS: &[&str] = &[
    "core.NullDereference",
    "core.uninitialized.*",
    "core.UndefinedBinaryOperatorResult",
    "core.CallAndMessage",
    "core.StackAddressEscape",
    "unix.Malloc",
    "unix.MismatchedDeallocator",
    "unix.Stream",
    "cplusplus.NewDelete*",
    "security.ArrayBound",
];

const GOOGLETEST: &str = "/usr/src/googletest";
const WHOLE_FOLDERS: &[&str] = &["googletest/src", "googletest/samples", "googlemock/src"];
const TEST_FILES: &[&str] = &[
    "googletest/test/googletest-filepath-test.cc",
    "googletest/test/googletest-port-test.cc",
    "googlemock/test/gmock-nice-strict_test.cc",
];
const INCLUDE_FOLDERS: &[&str] =
    &["googletest", "googletest/include", "googlemock", "googlemock/include"];

const CLEAN: i32 = 0;
const FINDINGS: i32 = 2;

const DATABASE: &str = "compile_commands.json";

#[derive(Clone, Copy)]
enum Way {
    Tidy,
    TidyAst,
    Uncached,
    Cold,
    Warm,
}

/// The warm run uses the cache that the cold one has just filled.
const WAYS: [Way; 5] = [Way::Tidy, Way::TidyAst, Way::Uncached, Way::Cold, Way::Warm];

impl Way {
    fn name(self) -> &'static str {
        match self {
            Way::Tidy => "clang-tidy, comparable checks",
            Way::TidyAst => "clang-tidy, AST checks only",
            Way::Uncached => "coretrace, no cache",
            Way::Cold => "coretrace, filling the cache",
            Way::Warm => "coretrace, from the cache",
        }
    }
}

/// `project` is the folder of a compile database.
pub fn compare(
    toolchain: &Toolchain,
    project: Option<&Path>,
    jobs: Option<NonZeroUsize>,
    runs: NonZeroU32,
) -> Result<String> {
    let jobs = jobs.map_or_else(thread::available_parallelism, Ok)?.get();
    let corpus = Corpus::new(toolchain, project, jobs)?;
    let median = &corpus.files[corpus.files.len() / 2];
    let [tidy, _, uncached, cold, warm] = WAYS.map(|way| way as usize);
    let whole = corpus.measure(None, &WAYS, runs)?;
    let one = corpus.measure(Some(median), &WAYS[..=uncached], runs)?;

    let faster = |measure: &str, ratio, limit| {
        Bar::ratio_at_least(Coretrace, measure.to_owned(), ratio, limit)
    };
    let bars = [
        faster(
            "speed on the project, over clang-tidy's",
            whole.elapsed[tidy] / whole.elapsed[uncached],
            TIMES_FASTER_THAN_TIDY,
        ),
        faster(
            "speed on one file, over clang-tidy's",
            one.elapsed[tidy] / one.elapsed[uncached],
            1.0,
        ),
        faster(
            "speed from the cache, over filling it",
            whole.elapsed[cold] / whole.elapsed[warm],
            TIMES_FASTER_WHEN_WARM,
        ),
        Bar::ratio_at_most(
            Coretrace,
            "memory per job, over clang-tidy's".to_owned(),
            whole.peak[uncached] / whole.peak[tidy],
            1.0,
        ),
    ];
    let tables = [
        whole.table(format!("{} files, {jobs} jobs", corpus.files.len())),
        one.table(format!("{}, of median size", median.file_name().unwrap_or_default().display())),
        bars::render(&bars),
    ];
    Ok(tables.join("\n\n"))
}

/// One of each for the first few of [`WAYS`].
struct Figures {
    elapsed: Vec<f64>,
    cpu: Vec<f64>,
    peak: Vec<f64>,
}

impl Figures {
    fn table(&self, title: String) -> String {
        let Figures { elapsed, cpu, peak } = self;
        let shown = |unit: Unit, figures: &[f64]| {
            figures.iter().map(|&figure| unit.show(figure)).collect::<Vec<_>>().into_iter()
        };
        let ours = elapsed[Way::Uncached as usize];
        table::lay_out(&[
            column(title, WAYS[..elapsed.len()].iter().map(|way| way.name())),
            column("elapsed", shown(Unit::Seconds, elapsed)),
            column("over no cache", elapsed.iter().map(|time| Unit::Ratio.show(time / ours))),
            column("CPU", shown(Unit::Seconds, cpu)),
            column("largest process", shown(Unit::Mebibytes, peak)),
        ])
    }
}

struct Corpus<'a> {
    toolchain: &'a Toolchain,
    llvm_dir: PathBuf,
    jobs: usize,
    /// The folder of the compile database.
    project: PathBuf,
    /// Largest first, as `coretrace analyze` takes them. There is at least one.
    files: Vec<PathBuf>,
    /// Holds the cache, and googletest's compile database.
    scratch: TempDir,
}

impl<'a> Corpus<'a> {
    fn new(toolchain: &'a Toolchain, project: Option<&Path>, jobs: usize) -> Result<Self> {
        let (llvm_dir, scratch) = (toolchain.llvm_dir()?, tempfile::tempdir()?);
        if project.is_none() {
            write_googletest_database(&llvm_dir, scratch.path())?;
        }
        let project = path::absolute(project.unwrap_or(scratch.path()))?;
        let database = project.join(DATABASE);
        let files = listed_files(&database)
            .with_context(|| format!("cannot use {}", database.display()))?;
        Ok(Corpus { toolchain, llvm_dir, jobs, project, files, scratch })
    }

    /// Takes the whole project, unless it is given one of its files.
    fn measure(&self, file: Option<&PathBuf>, ways: &[Way], runs: NonZeroU32) -> Result<Figures> {
        let files = file.map_or(&self.files[..], std::slice::from_ref);
        let first_report = RefCell::new(None);
        let analyze = |flags| {
            let run = self.analyze(file, flags)?;
            let mut first = first_report.borrow_mut();
            let first = first.get_or_insert_with(|| run.stdout.clone());
            ensure!(run.stdout == *first, "one run printed\n{first}\nand another\n{}", run.stdout);
            Ok(run.cost)
        };
        let [elapsed, cpu, peak] = least_of(runs, ways, |&way| {
            eprintln!("Running {}", way.name());
            if let Way::Cold = way {
                self.empty_cache()?;
            }
            let start = Instant::now();
            let cost = match way {
                Way::Tidy => self.tidy(files, PATH_CHECKS)?,
                Way::TidyAst => self.tidy(files, &[])?,
                Way::Uncached => analyze(&["--no-cache"][..])?,
                Way::Cold | Way::Warm => analyze(&[])?,
            };
            Ok([start.elapsed().as_secs_f64(), cost.cpu.as_secs_f64(), cost.peak_bytes as f64])
        })?;
        Ok(Figures { elapsed, cpu, peak })
    }

    /// One process for each file, as `run-clang-tidy` has it.
    fn tidy(&self, files: &[PathBuf], path_checks: &[&str]) -> Result<Cost> {
        let (program, project) = (self.llvm_dir.join("bin/clang-tidy"), &self.project);
        ensure!(program.is_file(), "{} is missing; `make bench` installs it", program.display());
        let mut checks = format!("--checks=-*,{}", AST_CHECKS.join(","));
        checks.extend(path_checks.iter().map(|check| format!(",clang-analyzer-{check}")));
        let run = |file| {
            let mut tidy = Command::new(&program);
            // A project's -Werror would fail the run on a warning that only clang has.
            tidy.args([&checks, "--config={}", "--extra-arg=-Wno-error", "--quiet", "-p"]);
            Ok(process::run(tidy.arg(project).arg(file))?.cost)
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs).build()?;
        let costs: Vec<Cost> =
            pool.install(|| files.iter().par_bridge().map(run).collect::<Result<_>>())?;
        Ok(Cost {
            cpu: costs.iter().map(|cost| cost.cpu).sum(),
            peak_bytes: costs.iter().map(|cost| cost.peak_bytes).max().unwrap_or(0),
        })
    }

    /// Runs every default rule. Linux adds the workers' time to the driver's, and keeps the highest
    /// of their peaks.
    fn analyze(&self, file: Option<&PathBuf>, flags: &[&str]) -> Result<Finished> {
        let mut command = self.toolchain.coretrace();
        command.current_dir(&self.project).env("XDG_CACHE_HOME", self.cache());
        command.env("LIBCLANG_PATH", self.llvm_dir.join("lib"));
        command.env("CT_CLANG", self.llvm_dir.join("bin/clang"));
        // clang-tidy is given the fetched dependencies too.
        command.args(["analyze", "--compile-commands", ".", "--include-compdb-deps", "--jobs"]);
        let run =
            process::run_to_any_end(command.arg(self.jobs.to_string()).args(flags).args(file))?;
        let is_complete = matches!(run.status.code(), Some(CLEAN | FINDINGS));
        ensure!(is_complete, "{command:?} ended with {}:\n{}", run.status, run.stderr);
        Ok(run)
    }

    fn cache(&self) -> PathBuf {
        self.scratch.path().join("cache")
    }

    fn empty_cache(&self) -> Result<()> {
        if self.cache().exists() {
            fs::remove_dir_all(self.cache())?;
        }
        Ok(())
    }
}

/// Returns the C and C++ sources, largest first.
fn listed_files(database: &Path) -> Result<Vec<PathBuf>> {
    let entries: Vec<Value> = serde_json::from_slice(&fs::read(database)?)?;
    let file_of = |entry: &Value| {
        let directory = database.with_file_name("").join(entry["directory"].as_str()?);
        Some(directory.join(entry["file"].as_str()?))
    };
    let files: Option<BTreeSet<_>> = entries.iter().map(file_of).collect();
    let mut files = Vec::from_iter(files.context("an entry lacks its directory or its file")?);
    files.retain(|file| is_c_or_cxx_source(file));
    ensure!(!files.is_empty(), "it lists no C or C++ source");
    files.sort_by_cached_key(|file| Reverse(file.metadata().map_or(0, |file| file.len())));
    Ok(files)
}

fn write_googletest_database(llvm_dir: &Path, folder: &Path) -> Result<()> {
    let entry = |file: &PathBuf| {
        let mut words = vec![llvm_dir.join("bin/clang++").display().to_string()];
        words.extend(INCLUDE_FOLDERS.iter().map(|folder| format!("-I{GOOGLETEST}/{folder}")));
        words.extend(["-std=c++17".to_owned(), "-c".to_owned(), file.display().to_string()]);
        json!({"directory": folder, "file": file, "arguments": words})
    };
    let entries = Vec::from_iter(googletest_files()?.iter().map(entry));
    Ok(fs::write(folder.join(DATABASE), serde_json::to_vec(&entries)?)?)
}

fn googletest_files() -> Result<Vec<PathBuf>> {
    let googletest = Path::new(GOOGLETEST);
    let mut files: Vec<_> = TEST_FILES.iter().map(|file| googletest.join(file)).collect();
    let folders = WHOLE_FOLDERS.iter().map(|folder| googletest.join(folder));
    for folder in folders.chain([Path::new(BENCH_DIR).join("workloads")]) {
        let entries = sources::entries(&folder).context("`make bench` installs googletest")?;
        files.extend(entries.into_iter().filter(|file| is_cxx_unit(file)));
    }
    Ok(files)
}

/// The `-all` files only include the others.
fn is_cxx_unit(file: &Path) -> bool {
    let name = file.to_string_lossy();
    (name.ends_with(".cc") || name.ends_with(".cpp")) && !name.ends_with("-all.cc")
}
