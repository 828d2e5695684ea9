//! Times `coretrace analyze`, cold and from its cache, beside clang-tidy on the same units.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde_json::json;
use tempfile::TempDir;

use crate::bars::{self, Bar};
use crate::comparison::least_of;
use crate::process::{self, Cost};
use crate::sources::{self, BENCH_DIR};
use crate::table::{self, Unit, column};
use crate::toolchain::Toolchain;
use crate::variant::Variant::Coretrace;

const TIMES_FASTER_THAN_TIDY: f64 = 2.0;
const TIMES_FASTER_WHEN_WARM: f64 = 30.0;

/// Those that have a counterpart among our rules. Ours all run.
const TIDY_CHECKS: &str = "--checks=-*,modernize-use-override,bugprone-use-after-move,\
    performance-unnecessary-value-param,performance-move-const-arg";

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

#[derive(Clone, Copy)]
enum Way {
    Tidy,
    Cold,
    Warm,
}

/// The warm run uses the cache that the cold one has just filled.
const WAYS: [Way; 3] = [Way::Tidy, Way::Cold, Way::Warm];

impl Way {
    fn name(self) -> &'static str {
        match self {
            Way::Tidy => "clang-tidy",
            Way::Cold => "coretrace, cold",
            Way::Warm => "coretrace, warm",
        }
    }
}

pub fn compare(
    toolchain: &Toolchain,
    jobs: Option<NonZeroUsize>,
    runs: NonZeroU32,
) -> Result<String> {
    let jobs = jobs.map_or_else(thread::available_parallelism, Ok)?.get();
    let corpus = Corpus::new(toolchain, jobs)?;
    let [elapsed, cpu, peak] = least_of(runs, &WAYS, |&way| {
        eprintln!("Running {}", way.name());
        if let Way::Cold = way {
            corpus.empty_cache()?;
        }
        let start = Instant::now();
        let cost = match way {
            Way::Tidy => corpus.tidy()?,
            Way::Cold | Way::Warm => corpus.analyze()?,
        };
        Ok([start.elapsed().as_secs_f64(), cost.cpu.as_secs_f64(), cost.peak_bytes as f64])
    })?;

    let shown = |unit: Unit, figures: &[f64]| {
        figures.iter().map(|&figure| unit.show(figure)).collect::<Vec<_>>().into_iter()
    };
    let figures = table::lay_out(&[
        column(
            format!("{} units, {jobs} jobs", corpus.files.len()),
            WAYS.into_iter().map(Way::name),
        ),
        column("elapsed", shown(Unit::Seconds, &elapsed)),
        column("CPU", shown(Unit::Seconds, &cpu)),
        column("largest process", shown(Unit::Mebibytes, &peak)),
    ]);
    let [tidy, cold, warm] = WAYS.map(|way| way as usize);
    let faster = |measure: &str, ratio, limit| {
        Bar::ratio_at_least(Coretrace, measure.to_owned(), ratio, limit)
    };
    let bars = [
        faster(
            "cold speed, over clang-tidy's",
            elapsed[tidy] / elapsed[cold],
            TIMES_FASTER_THAN_TIDY,
        ),
        faster("warm speed, over cold", elapsed[cold] / elapsed[warm], TIMES_FASTER_WHEN_WARM),
        Bar::ratio_at_most(
            Coretrace,
            "memory per job, over clang-tidy's".to_owned(),
            peak[cold] / peak[tidy],
            1.0,
        ),
    ];
    Ok(format!("{figures}\n\n{}", bars::render(&bars)))
}

struct Corpus<'a> {
    toolchain: &'a Toolchain,
    llvm_dir: PathBuf,
    jobs: usize,
    /// Largest first, as `coretrace analyze` takes them.
    files: Vec<PathBuf>,
    /// Holds the compile database and the cache.
    scratch: TempDir,
    /// What every run of ours must print.
    first_report: RefCell<Option<String>>,
}

impl<'a> Corpus<'a> {
    fn new(toolchain: &'a Toolchain, jobs: usize) -> Result<Self> {
        let (llvm_dir, files, scratch) = (toolchain.llvm_dir()?, files()?, tempfile::tempdir()?);
        let entry = |file: &PathBuf| {
            let mut words = vec![llvm_dir.join("bin/clang++").display().to_string()];
            words.extend(INCLUDE_FOLDERS.iter().map(|folder| format!("-I{GOOGLETEST}/{folder}")));
            words.extend(["-std=c++17".to_owned(), "-c".to_owned(), file.display().to_string()]);
            json!({"directory": scratch.path(), "file": file, "arguments": words})
        };
        let database = serde_json::to_vec(&files.iter().map(entry).collect::<Vec<_>>())?;
        fs::write(scratch.path().join("compile_commands.json"), database)?;
        Ok(Corpus { toolchain, llvm_dir, jobs, files, scratch, first_report: RefCell::default() })
    }

    /// One process for each unit, as `run-clang-tidy` has it.
    fn tidy(&self) -> Result<Cost> {
        let (program, database) = (self.llvm_dir.join("bin/clang-tidy"), self.scratch.path());
        ensure!(program.is_file(), "{} is missing; `make bench` installs it", program.display());
        let run = |file| {
            let mut tidy = Command::new(&program);
            tidy.args([TIDY_CHECKS, "--config={}", "--quiet", "-p"]).arg(database).arg(file);
            Ok(process::run(&mut tidy)?.cost)
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs).build()?;
        let files = &self.files;
        let costs: Vec<Cost> =
            pool.install(|| files.iter().par_bridge().map(run).collect::<Result<_>>())?;
        Ok(Cost {
            cpu: costs.iter().map(|cost| cost.cpu).sum(),
            peak_bytes: costs.iter().map(|cost| cost.peak_bytes).max().unwrap_or(0),
        })
    }

    /// Linux adds the workers' time to the driver's, and keeps the highest of their peaks.
    fn analyze(&self) -> Result<Cost> {
        let mut command = self.toolchain.coretrace();
        command.current_dir(&self.scratch).env("LIBCLANG_PATH", self.llvm_dir.join("lib"));
        command.args(["analyze", "--invoke", "coretrace-rules"]);
        command.args(["--compile-commands", ".", "--cache-dir", "cache", "--jobs"]);
        let run = process::run_to_any_end(command.arg(self.jobs.to_string()))?;
        let is_complete = matches!(run.status.code(), Some(CLEAN | FINDINGS));
        ensure!(is_complete, "{command:?} ended with {}:\n{}", run.status, run.stderr);
        let mut first = self.first_report.borrow_mut();
        let first = first.get_or_insert_with(|| run.stdout.clone());
        ensure!(run.stdout == *first, "one run printed\n{first}\nand another\n{}", run.stdout);
        Ok(run.cost)
    }

    fn empty_cache(&self) -> Result<()> {
        let cache = self.scratch.path().join("cache");
        if cache.exists() {
            fs::remove_dir_all(cache)?;
        }
        Ok(())
    }
}

fn files() -> Result<Vec<PathBuf>> {
    let googletest = Path::new(GOOGLETEST);
    let mut files: Vec<_> = TEST_FILES.iter().map(|file| googletest.join(file)).collect();
    let folders = WHOLE_FOLDERS.iter().map(|folder| googletest.join(folder));
    for folder in folders.chain([Path::new(BENCH_DIR).join("workloads")]) {
        let entries = sources::entries(&folder).context("`make bench` installs googletest")?;
        files.extend(entries.into_iter().filter(|file| is_cxx_unit(file)));
    }
    files.sort_by_cached_key(|file| Reverse(file.metadata().map_or(0, |file| file.len())));
    Ok(files)
}

/// The `-all` files only include the others.
fn is_cxx_unit(file: &Path) -> bool {
    let name = file.to_string_lossy();
    (name.ends_with(".cc") || name.ends_with(".cpp")) && !name.ends_with("-all.cc")
}
