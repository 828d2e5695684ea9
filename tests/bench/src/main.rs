//! Builds real programs plain, with AddressSanitizer and with CoreTrace, and compares them.

mod allocation;
mod analysis;
mod bars;
mod build;
mod cache;
mod chart;
mod collection;
mod comparison;
mod compilation;
mod growth;
mod instructions;
mod leaks;
mod measure;
mod planted;
mod process;
mod real;
mod recording;
mod results;
mod scaling;
mod small;
mod sources;
mod startup;
mod table;
mod toolchain;
mod variant;
mod virtual_calls;
mod workloads;

use std::fs;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Parser, Subcommand, ValueEnum};

use build::{Builder, OptLevel};
use measure::Purpose;
use real::timed;
use results::Results;
use scaling::Shape;
use sources::{Sources, Workspace};
use toolchain::Toolchain;
use variant::Variant;
use workloads::WORKLOADS;

/// Compares checked programs with plain and AddressSanitizer builds
#[derive(Parser)]
#[command(args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    task: Task,

    /// An installed CoreTrace [default: target/stage]
    #[arg(long, global = true, value_name = "DIR")]
    prefix: Option<PathBuf>,

    /// The compiler for every variant [default: the newest that has a plugin]
    #[arg(long, global = true, value_name = "PATH")]
    clang: Option<PathBuf>,

    /// Optimization levels [default: 2; for compilation and scaling 0,2]
    #[arg(long, global = true, value_delimiter = ',')]
    opt: Vec<OptLevel>,

    /// The checkers to try [default: asan,coretrace, and those that a task's help names]
    #[arg(long, global = true, value_delimiter = ',')]
    variants: Vec<Variant>,
}

#[derive(Subcommand)]
enum Task {
    /// Print CPU time and peak memory as ratios over the plain build, and judge the bars; with
    /// --opt 2 alone, also tries shared, real-stack and aggressive
    Time {
        /// The workloads to run [default: all]
        #[arg(long, value_delimiter = ',', value_name = "NAME",
              value_parser = PossibleValuesParser::new(workload_names().chain([timed::NAME])))]
        only: Vec<String>,

        /// Runs of each program; the best one counts
        #[arg(long, default_value = "5", value_name = "N")]
        runs: NonZeroU32,

        /// Write an SVG chart, and print the documentation's table; also tries no-quarantine and
        /// valgrind, and times the test suite's builds anew
        #[arg(long, value_name = "FILE")]
        chart: Option<PathBuf>,
    },
    /// Print the instructions that the C workloads run on an emulated AArch64 processor, after
    /// checking their output; ignores --variants
    Instructions {
        /// The workloads to run [default: all]
        #[arg(long, value_delimiter = ',', value_name = "NAME",
              value_parser = PossibleValuesParser::new(workload_names()))]
        only: Vec<String>,
    },
    /// Print the time and memory of small workloads over AddressSanitizer's, the worst first
    Small {
        /// The cases to run, by the start of their names [default: all]
        #[arg(long, value_delimiter = ',', value_name = "START")]
        only: Vec<String>,

        /// Runs of each case; the best one counts
        #[arg(long, default_value = "3", value_name = "N")]
        runs: NonZeroU32,
    },
    /// Print the time of a malloc and free pair, in 1 and 8 threads; also tries shared
    Allocation {
        /// Runs of each program; the best one counts
        #[arg(long, default_value = "5", value_name = "N")]
        runs: NonZeroU32,
    },
    /// Print the time that an empty program takes; also tries shared
    Startup {
        /// Series of starts of each program; the best median counts
        #[arg(long, default_value = "10", value_name = "N")]
        runs: NonZeroU32,
    },
    /// Print the time of `coretrace trace` and of `uftrace record`, in all and for one event
    Recording {
        /// Runs in each way; the best one counts
        #[arg(long, default_value = "5", value_name = "N")]
        runs: NonZeroU32,
    },
    /// Print the compile times of SQLite and of a C++ file, and SQLite's code size
    Compilation {
        /// Compilations with each variant; the best one counts
        #[arg(long, default_value = "2", value_name = "N")]
        runs: NonZeroU32,
    },
    /// Print the time to compile one generated function, and one ten times as long
    Scaling {
        /// The kinds of function [default: all]
        #[arg(long, value_delimiter = ',', value_name = "SHAPE")]
        only: Vec<Shape>,

        /// Statements in the shorter function; a loop counts as ten
        #[arg(long, default_value = "200", value_name = "N",
              value_parser = clap::value_parser!(u32).range(50..=100_000))]
        size: u32,

        /// Compilations of each function; the best one counts
        #[arg(long, default_value = "3", value_name = "N")]
        runs: NonZeroU32,
    },
    /// Check that each variant prints what the plain build does, and reports nothing; also tries
    /// autofree
    Check {
        /// The workloads to run [default: all]
        #[arg(long, value_delimiter = ',', value_name = "NAME",
              value_parser = PossibleValuesParser::new(workload_names()))]
        only: Vec<String>,
    },
    /// Check that an off-by-one planted in a copy of Lua is reported at its line
    Planted,
    /// Check that whole projects build by their own sanitizer switches, pass their own tests, and
    /// fail them on planted bugs; ignores --opt, and tries asan, aggressive or real-stack only if
    /// --variants names it
    Real(real::Options),
    /// Print the time of the leak scan at exit, over 1 and 10 million reachable blocks
    Leaks {
        /// Runs of each program with the scan on, and off; the best ones count
        #[arg(long, default_value = "5", value_name = "N")]
        runs: NonZeroU32,
    },
    /// Print what --ct-vtable-diag adds to call-heavy programs; ignores --variants
    VirtualCalls {
        /// Runs of each program; the best one counts
        #[arg(long, default_value = "7", value_name = "N")]
        runs: NonZeroU32,
    },
    /// Print the time and memory of `coretrace analyze` beside clang-tidy's, on a project and on
    /// one file; ignores --variants
    Analysis {
        /// The folder of a compile_commands.json [default: googletest and the C++ workloads]
        #[arg(long, value_name = "DIR")]
        project: Option<PathBuf>,

        /// Runs in each way; the best one counts
        #[arg(long, default_value = "3", value_name = "N")]
        runs: NonZeroU32,

        /// Units analyzed at once [default: one per core]
        #[arg(long, value_name = "N")]
        jobs: Option<NonZeroUsize>,
    },
    /// Print how `coretrace analyze` and `merge` slow down when a generated project is ten times
    /// as large; ignores --variants
    Growth {
        /// The ways to grow [default: all]
        #[arg(long, value_delimiter = ',', value_name = "SHAPE")]
        only: Vec<growth::Shape>,

        /// Runs on each project; the best one counts
        #[arg(long, default_value = "2", value_name = "N")]
        runs: NonZeroU32,
    },
    /// Check that the periodic scan bounds the memory of a program that loses 100 MB a second
    Collection {
        #[arg(long, default_value = "60", value_name = "N")]
        seconds: u32,
    },
}

impl Task {
    /// Those that it tries by default, besides AddressSanitizer and CoreTrace.
    fn further_variants(&self, levels: &[OptLevel]) -> &'static [Variant] {
        use Variant::*;
        match self {
            Self::Time { chart: Some(_), .. } => {
                &[Shared, RealStack, Aggressive, NoQuarantine, Valgrind]
            }
            Self::Time { .. } if levels == [OptLevel::O2] => &[Shared, RealStack, Aggressive],
            Self::Allocation { .. } | Self::Startup { .. } => &[Shared],
            Self::Check { .. } => &[Autofree],
            _ => &[],
        }
    }

    fn default_levels(&self) -> &'static [OptLevel] {
        match self {
            Self::Compilation { .. } | Self::Scaling { .. } => &[OptLevel::O0, OptLevel::O2],
            _ => &[OptLevel::O2],
        }
    }
}

fn workload_names() -> impl Iterator<Item = &'static str> {
    WORKLOADS.iter().map(|workload| workload.name)
}

fn is_chosen(only: &[String], name: &str) -> bool {
    only.is_empty() || only.iter().any(|chosen| chosen == name)
}

fn locate(only: &[String], workspace: &Workspace) -> Result<Vec<Sources>> {
    let chosen = WORKLOADS.iter().filter(|workload| is_chosen(only, workload.name));
    chosen.map(|workload| workspace.sources(workload)).collect()
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> Result<()> {
    let levels = if cli.opt.is_empty() { cli.task.default_levels() } else { &cli.opt };
    let mut variants = cli.variants;
    if variants.is_empty() {
        variants.push(Variant::Coretrace);
        variants.extend((!matches!(cli.task, Task::Real(_))).then_some(Variant::Asan));
        variants.extend(cli.task.further_variants(levels));
    }
    variants.push(Variant::Plain);
    variants.sort();
    variants.dedup();
    let checkers = &variants[1..];

    if let Task::Time { chart: Some(file), .. } = &cli.task {
        ensure!(levels.len() == 1, "a chart shows one optimization level; pass one --opt");
        ensure_folder_of(file)?;
    }
    if matches!(cli.task, Task::Planted | Task::Scaling { .. }) {
        ensure!(!checkers.is_empty(), "this task needs a checker; pass other --variants");
    }
    if variants.contains(&Variant::Valgrind) {
        process::run(&mut Variant::Valgrind.command(Path::new("true")))
            .context("Valgrind does not work; install it, as `make bench` does")?;
    }

    let workspace = Workspace::load()?;
    let prefix = cli.prefix.unwrap_or_else(|| workspace.target_dir().join("stage"));
    let toolchain = Toolchain::find(cli.clang, &prefix, &variants)?;
    let cache_dir = workspace.target_dir().join(format!("bench/llvm-{}", toolchain.llvm_major()));

    for &opt in levels {
        let builder = Builder { toolchain: &toolchain, opt, directory: &cache_dir };
        let print = |runs: &NonZeroU32, tables: String| {
            println!("\n{} {opt}, best of {runs}", toolchain.version());
            println!("{}\n\n{tables}", measure::cpu_model());
        };
        match &cli.task {
            Task::Time { only, runs, chart } => {
                let built = builder.build(&locate(only, &workspace)?, &variants)?;
                let rows =
                    built.iter().map(|programs| measure::best_of(*runs, programs, Purpose::Time));
                let mut rows = rows.collect::<Result<Vec<_>>>()?;
                if is_chosen(only, timed::NAME) {
                    rows.push(timed::measure(&builder, &variants, *runs, chart.is_some())?);
                }
                let results = Results { variants: variants.clone(), rows };
                let mut tables = vec![table::of_everything(&results)];
                tables.extend(chart.is_some().then(|| table::for_docs(&results)));
                tables.push(bars::render(&bars::of_workloads(&results, opt)));
                print(runs, tables.join("\n\n"));
                if let Some(file) = chart {
                    fs::write(file, chart::render(&results))
                        .with_context(|| format!("cannot write {}", file.display()))?;
                }
            }
            Task::Instructions { only } => {
                let mut workloads = locate(only, &workspace)?;
                workloads.retain(instructions::suits);
                let toolchain = &toolchain.for_aarch64(workspace.target_dir());
                let builder = Builder { toolchain, opt, directory: &cache_dir.join("aarch64") };
                println!("\n{}", instructions::compare(&builder, &workloads)?);
            }
            Task::Small { only, runs } => {
                print(runs, small::compare(&builder, &variants, only, *runs)?)
            }
            Task::Allocation { runs } => {
                print(runs, allocation::compare(&builder, &variants, *runs)?)
            }
            Task::Startup { runs } => print(runs, startup::compare(&builder, &variants, *runs)?),
            Task::Recording { runs } => print(runs, recording::compare(&builder, &prefix, *runs)?),
            Task::Compilation { runs } => {
                print(
                    runs,
                    compilation::compare(&workspace, &builder, compiled(&variants)?, *runs)?,
                );
            }
            Task::Scaling { only, size, runs } => {
                let shapes = if only.is_empty() { Shape::value_variants() } else { only };
                print(runs, scaling::compare(&builder, compiled(checkers)?, shapes, *size, *runs)?);
            }
            Task::Check { only } => {
                for programs in builder.build(&locate(only, &workspace)?, &variants)? {
                    let row = measure::best_of(NonZeroU32::MIN, &programs, Purpose::Check)?;
                    let name = row.name;
                    println!("{name} {opt}: same output as the plain build, no report");
                }
            }
            Task::Leaks { runs } => print(runs, leaks::compare(&builder, checkers, *runs)?),
            Task::VirtualCalls { runs } => print(runs, virtual_calls::compare(&builder, *runs)?),
            Task::Analysis { project, runs, jobs } => {
                print(runs, analysis::compare(&toolchain, project.as_deref(), *jobs, *runs)?)
            }
            Task::Growth { only, runs } => {
                let shapes = if only.is_empty() { growth::Shape::value_variants() } else { only };
                print(runs, growth::compare(&toolchain, shapes, *runs)?)
            }
            Task::Collection { seconds } => println!("{}", collection::soak(&builder, *seconds)?),
            Task::Planted => planted::check(&workspace, &toolchain, opt, checkers)?,
            Task::Real(options) => {
                return real::check(&toolchain, checkers, workspace.target_dir(), options);
            }
        }
    }
    Ok(())
}

/// Fails now, and not after a long measurement.
fn ensure_folder_of(file: &Path) -> Result<()> {
    let folder = file.with_file_name(".");
    ensure!(folder.is_dir(), "cannot write {}; create its folder first", file.display());
    Ok(())
}

/// For the tasks that only compile.
fn compiled(variants: &[Variant]) -> Result<&[Variant]> {
    for &variant in variants {
        let twin = variant.compiled_as();
        ensure!(twin == variant, "{variant} compiles as {twin} does; leave it out of --variants");
    }
    Ok(variants)
}
