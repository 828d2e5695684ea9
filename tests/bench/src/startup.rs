//! Times an empty program from its start to its end, as the process that waits for it sees them.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::build::Builder;
use crate::comparison::{self, Measure};
use crate::sources::Sources;
use crate::table::Unit;
use crate::variant::Variant;
use crate::workloads::EMPTY;

const SHARE_OF_ASAN: f64 = 1.0 / 3.0;

/// One start is too short to stand for the others, so a run is the median of this many.
const STARTS: usize = 51;

pub fn compare(builder: &Builder, variants: &[Variant], runs: NonZeroU32) -> Result<String> {
    let built = builder.build(&[Sources::new(&EMPTY, None)?], variants)?;
    let [figures] = comparison::least_of(runs, &built[0].executables, median_seconds)?;
    let name = "start-up and exit".to_owned();
    let measure = Measure { name, unit: Unit::Milliseconds, figures, most: Some(SHARE_OF_ASAN) };
    Ok(comparison::render(variants, &[measure]))
}

/// Does without `process::run`, whose files and `fork` would take as long as the program.
fn median_seconds((variant, executable): &(Variant, PathBuf)) -> Result<[f64; 1]> {
    let mut command = variant.command(executable);
    let mut times = Vec::new();
    for _ in 0..STARTS {
        let start = Instant::now();
        let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
        times.push(start.elapsed());
        ensure!(status.success(), "{} ended with {status}", executable.display());
    }
    times.sort();
    Ok([times[STARTS / 2].as_secs_f64()])
}
