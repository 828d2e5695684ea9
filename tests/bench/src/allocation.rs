//! Times a `malloc` and `free` pair in checked code, with the quarantine already full.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::build::Builder;
use crate::comparison::{self, Measure};
use crate::process;
use crate::sources::Sources;
use crate::table::Unit;
use crate::variant::Variant;
use crate::workloads::PAIRS;

const SHARE_OF_ASAN: f64 = 1.0 / 3.0;

pub fn compare(builder: &Builder, variants: &[Variant], runs: NonZeroU32) -> Result<String> {
    let built = builder.build(&[Sources::new(&PAIRS, None)?], variants)?;
    let time = |threads| {
        eprintln!("Running pairs in {threads} thread(s)");
        comparison::least_of(runs, &built[0].executables, |program| pair_seconds(program, threads))
    };
    let ([alone, _], [together, elapsed]) = (time(1)?, time(8)?);
    let measures = [
        ("pair in 1 thread, CPU", alone),
        ("pair in 8 threads, CPU", together),
        // A thread that sleeps on a lock uses no CPU time.
        ("pair in 8 threads, elapsed", elapsed),
    ];
    let measures = measures.map(|(name, figures)| Measure {
        name: name.to_owned(),
        unit: Unit::Nanoseconds,
        figures,
        most: Some(SHARE_OF_ASAN),
    });
    Ok(comparison::render(variants, &measures))
}

/// CPU time, and elapsed time.
fn pair_seconds((variant, executable): &(Variant, PathBuf), threads: u32) -> Result<[f64; 2]> {
    let run = process::run(variant.command(executable).arg(threads.to_string()))?;
    ensure!(run.stderr.is_empty(), "{variant} reported on a correct program:\n{}", run.stderr);
    let (cpu, elapsed) = run.stdout.trim().split_once(' ').context("pairs printed no times")?;
    Ok([cpu.parse()?, elapsed.parse()?])
}
