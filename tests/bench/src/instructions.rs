//! Counts the instructions that the C workloads run on AArch64. Time under emulation means little.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::bars::{self, Bar};
use crate::build::{Builder, Programs};
use crate::process;
use crate::sources::{BENCH_DIR, Sources};
use crate::table::{self, Unit, column};
use crate::toolchain::Language;
use crate::variant::Variant::{self, Asan, Coretrace, Plain};

const VARIANTS: [Variant; 3] = [Plain, Asan, Coretrace];

/// The count of a threaded program depends on its schedule.
pub fn suits(sources: &Sources) -> bool {
    matches!(sources.language(), Language::C) && sources.workload.name != "threads"
}

pub fn compare(builder: &Builder, workloads: &[Sources]) -> Result<String> {
    ensure!(!workloads.is_empty(), "only the C workloads of one thread are counted");
    let folder = tempfile::tempdir()?;
    let counter = folder.path().join("counter.so");
    let mut compiler = Command::new("cc");
    compiler.args(["-O2", "-shared", "-fPIC", "-o"]).arg(&counter);
    process::run(compiler.arg(Path::new(BENCH_DIR).join("workloads/instruction_counter.c")))?;

    let built = builder.build(workloads, &VARIANTS)?;
    let counts: Vec<_> = built.par_iter().map(|it| count(it, &counter)).collect::<Result<_>>()?;
    let ratios = |at: usize| {
        let mut ratios = Vec::from_iter(counts.iter().map(|counts| counts[at] / counts[0]));
        ratios.push(ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64));
        ratios
    };
    let [theirs, ours] = [1, 2].map(ratios);
    let plain = counts.iter().map(|counts| format!("{:.2} billion", counts[0] / 1e9));
    let table = table::lay_out(&[
        column("workload", built.iter().map(|it| it.workload.name).chain(["geomean"])),
        column("plain instructions", plain.chain([String::new()])),
        column(Asan, theirs.iter().map(|&ratio| Unit::Ratio.show(ratio))),
        column(Coretrace, ours.iter().map(|&ratio| Unit::Ratio.show(ratio))),
    ]);
    let share = (ours[counts.len()] - 1.0) / (theirs[counts.len()] - 1.0);
    let bar = Bar::ratio_at_most(Coretrace, "added instructions, over asan's".into(), share, 0.5);
    Ok(format!("{table}\n\n{}", bars::render(&[bar])))
}

/// Each variant must print what the plain build does, and report nothing.
fn count(programs: &Programs, counter: &Path) -> Result<Vec<f64>> {
    let (name, mut plain_output) = (programs.workload.name, None);
    let count = |(variant, executable): &(Variant, _)| {
        eprintln!("Running {name} ({variant})");
        let mut qemu = process::at_defaults(Path::new("qemu-aarch64-counting"));
        // This processor has no scalable vectors, which would make the C library's counts depend on
        // their length. The emulator's own threads and mappings rule out a leak check.
        qemu.args(["-cpu", "neoverse-n1", "-L", "/usr/aarch64-linux-gnu", "-plugin"]).arg(counter);
        qemu.envs([("CT_LEAKS", "off"), ("ASAN_OPTIONS", "detect_leaks=0")]);
        let run = process::run(qemu.arg(executable))
            .context("cannot count; `make bench BENCH_TASK=instructions` fetches the emulator")?;
        let expected = plain_output.get_or_insert_with(|| run.stdout.clone());
        ensure!(
            run.stdout == *expected,
            "{name} ({variant}) printed {}, not {expected}",
            run.stdout
        );
        run.stderr
            .trim()
            .parse()
            .with_context(|| format!("{name} ({variant}) wrote: {}", run.stderr))
    };
    programs.executables.iter().map(count).collect()
}
