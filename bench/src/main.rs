//! Builds real programs plain, with AddressSanitizer and with CoreTrace, and compares them.

mod build;
mod cache;
mod collection;
mod leaks;
mod measure;
mod planted;
mod process;
mod sources;
mod table;
mod toolchain;
mod workloads;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand};

use build::{Builder, OptLevel};
use measure::Purpose;
use sources::{Sources, Workspace};
use toolchain::{Toolchain, Variant};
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

    /// Optimization levels
    #[arg(long, global = true, value_delimiter = ',', default_value = "2")]
    opt: Vec<OptLevel>,

    /// The checkers to try [default: asan,coretrace, and for `check` also autofree]
    #[arg(long, global = true, value_delimiter = ',')]
    variants: Vec<Variant>,
}

#[derive(Subcommand)]
enum Task {
    /// Print CPU time and peak memory as ratios over the plain build
    Time {
        #[command(flatten)]
        selection: Selection,

        /// Runs of each program; the best one counts
        #[arg(long, default_value = "5", value_name = "N")]
        runs: NonZeroU32,
    },
    /// Check that each variant prints what the plain build does, and reports nothing
    Check(Selection),
    /// Check that an off-by-one planted in a copy of Lua is reported at its line
    Planted,
    /// Print the time of the leak scan at exit, over 1 and 10 million reachable blocks
    Leaks {
        /// Runs of each program with the scan on, and off; the best ones count
        #[arg(long, default_value = "5", value_name = "N")]
        runs: NonZeroU32,
    },
    /// Check that the periodic scan bounds the memory of a program that loses 100 MB a second
    Collection {
        #[arg(long, default_value = "60", value_name = "N")]
        seconds: u32,
    },
}

#[derive(Args)]
struct Selection {
    /// The workloads to run [default: all]
    #[arg(long, value_delimiter = ',', value_name = "NAME",
          value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|workload| workload.name)))]
    only: Vec<String>,
}

impl Selection {
    fn locate(&self, workspace: &Workspace) -> Result<Vec<Sources>> {
        WORKLOADS
            .iter()
            .filter(|workload| self.only.is_empty() || self.only.iter().any(|n| n == workload.name))
            .map(|workload| workspace.sources(workload))
            .collect()
    }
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
    let mut variants = cli.variants;
    if variants.is_empty() {
        variants.extend([Variant::Asan, Variant::Coretrace]);
        variants.extend(matches!(cli.task, Task::Check(_)).then_some(Variant::Autofree));
    }
    variants.push(Variant::Plain);
    variants.sort();
    variants.dedup();
    let checkers = &variants[1..];

    let workspace = Workspace::load()?;
    let prefix = cli.prefix.unwrap_or_else(|| workspace.target_dir().join("stage"));
    let toolchain = Toolchain::find(cli.clang, &prefix, &variants)?;
    let cache_dir = workspace.target_dir().join(format!("bench/llvm-{}", toolchain.llvm_major()));

    for opt in cli.opt {
        let builder = Builder { toolchain: &toolchain, opt, directory: &cache_dir };
        match &cli.task {
            Task::Time { selection, runs } => {
                let built = builder.build(&selection.locate(&workspace)?, &variants)?;
                let rows =
                    built.iter().map(|programs| measure::best_of(*runs, programs, Purpose::Time));
                let rows = rows.collect::<Result<Vec<_>>>()?;
                println!("\n{} {opt}, best of {runs}", toolchain.version());
                println!("{}\n\n{}", measure::cpu_model(), table::render(checkers, &rows));
            }
            Task::Check(selection) => {
                for programs in builder.build(&selection.locate(&workspace)?, &variants)? {
                    let row = measure::best_of(NonZeroU32::MIN, &programs, Purpose::Check)?;
                    println!("{} {opt}: same output as the plain build, no report", row.workload);
                }
            }
            Task::Leaks { runs } => {
                let table = leaks::compare(&builder, checkers, *runs)?;
                println!("\n{} {opt}, best of {runs}", toolchain.version());
                println!("{}\n\n{table}", measure::cpu_model());
            }
            Task::Collection { seconds } => println!("{}", collection::soak(&builder, *seconds)?),
            Task::Planted => {
                ensure!(
                    !checkers.is_empty(),
                    "a plain build reports nothing; pass other --variants"
                );
                planted::check(&workspace, &toolchain, opt, checkers)?;
            }
        }
    }
    Ok(())
}
