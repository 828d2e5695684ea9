//! Shows that the periodic scan, at its default period and budget, bounds a leaking program's memory.

use anyhow::{Context, Result, ensure};

use crate::build::Builder;
use crate::process;
use crate::sources::Sources;
use crate::variant::Variant;
use crate::workloads::LEAKER;

/// The quarantine, and what a few periods lose, come to well under this.
const MOST_MEGABYTES: u64 = 1024;

pub fn soak(builder: &Builder, seconds: u32) -> Result<String> {
    let built = builder.build(&[Sources::new(&LEAKER, None)?], &[Variant::Coretrace])?;
    let mut command = process::at_defaults(&built[0].executables[0].1);
    command.envs([("CT_AUTOFREE_SCAN", "1"), ("CT_AUTOFREE_SCAN_START", "1")]);
    command.envs([("CT_LEAKS", "off"), ("CT_LOG_LEVEL", "error")]);
    let run = process::run(command.arg(seconds.to_string()))?;
    let numbers = run.stdout.lines().map(str::parse).collect::<Result<Vec<u64>, _>>()?;
    let (lost, peaks) = numbers.split_first().context("the workload printed nothing")?;
    let summary = format!("lost {lost} MB in {seconds} s; peak MB by sixths of that: {peaks:?}");
    ensure!(peaks.iter().all(|&peak| peak <= MOST_MEGABYTES), "memory is not bounded: {summary}");
    Ok(summary)
}
