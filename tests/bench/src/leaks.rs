//! Times the scan for leaks at exit, on a heap in which every block is reachable.
//!
//! The clock runs from the end of `main` to the end of the process, which leaves out the noise of
//! building the heap. The same time with the scan off, mostly the kernel's, is subtracted.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use crate::build::Builder;
use crate::sources::Sources;
use crate::variant::Variant;
use crate::workloads::LIVE_BLOCKS;
use crate::{process, table};

const SHAPES: [&str; 2] = ["list", "array"];
const COUNTS: [usize; 2] = [1_000_000, 10_000_000];

#[derive(Clone, Copy)]
enum Scan {
    On,
    Off,
}

/// One shape's scan times in seconds: for each checker, one for each of `COUNTS`.
struct Timings {
    shape: &'static str,
    seconds: Vec<[f64; 2]>,
}

/// Returns the table of results.
pub fn compare(builder: &Builder, checkers: &[Variant], runs: NonZeroU32) -> Result<String> {
    let built = builder.build(&[Sources::new(&LIVE_BLOCKS, None)?], checkers)?;
    let programs = &built[0].executables;
    for (checker, program) in programs {
        ensure_switch_works(*checker, program)?;
    }
    let timings = SHAPES.iter().map(|&shape| {
        let [few, many] = COUNTS.map(|count| scan_seconds(programs, shape, count, runs));
        Ok(Timings { shape, seconds: few?.into_iter().zip(many?).map(Into::into).collect() })
    });
    Ok(render(checkers, &timings.collect::<Result<Vec<_>>>()?))
}

fn command(checker: Variant, program: &Path, scan: Scan) -> Result<Command> {
    let (variable, value) = match (checker, scan) {
        (Variant::Asan, Scan::On) => ("ASAN_OPTIONS", "detect_leaks=1"),
        (Variant::Asan, Scan::Off) => ("ASAN_OPTIONS", "detect_leaks=0"),
        (Variant::Coretrace | Variant::Shared, Scan::On) => ("CT_LEAKS", "lost"),
        (Variant::Coretrace | Variant::Shared, Scan::Off) => ("CT_LEAKS", "off"),
        _ => bail!("{checker} has no leak scan to time; pass other --variants"),
    };
    let mut command = process::at_defaults(program);
    command.env(variable, value);
    Ok(command)
}

/// A scan that never ran, or that ran both times, would look very fast.
fn ensure_switch_works(checker: Variant, program: &Path) -> Result<()> {
    let lose_blocks = |scan| {
        process::run_to_any_end(command(checker, program, scan)?.args(["list", "1000", "lose"]))
    };
    let (on, off) = (lose_blocks(Scan::On)?.stderr, lose_blocks(Scan::Off)?.stderr);
    ensure!(on.contains("live_blocks"), "{checker} did not report lost blocks:\n{on}");
    ensure!(off.is_empty(), "{checker} reported with its scan off:\n{off}");
    Ok(())
}

/// One time for each program. The runs are interleaved, and the best of each kind counts.
fn scan_seconds(
    programs: &[(Variant, PathBuf)],
    shape: &str,
    count: usize,
    runs: NonZeroU32,
) -> Result<Vec<f64>> {
    eprintln!("Running {shape} of {count}");
    let mut best = vec![[Duration::MAX; 2]; programs.len()];
    for _ in 0..runs.get() {
        for ((checker, program), best) in programs.iter().zip(&mut best) {
            for (scan, best) in [Scan::On, Scan::Off].into_iter().zip(best) {
                let mut command = command(*checker, program, scan)?;
                *best = time_after_main(command.arg(shape).arg(count.to_string()))?.min(*best);
            }
        }
    }
    Ok(best.iter().map(|[on, off]| on.as_secs_f64() - off.as_secs_f64()).collect())
}

fn time_after_main(command: &mut Command) -> Result<Duration> {
    let run = process::run(command)?;
    ensure!(run.stderr.is_empty(), "{command:?} lost nothing, but reported:\n{}", run.stderr);
    let nanoseconds = run.stdout.trim().parse().context("the workload printed no time")?;
    let main_ended = UNIX_EPOCH + Duration::from_nanos(nanoseconds);
    run.ended.duration_since(main_ended).context("the clock was set back; run again")
}

fn render(checkers: &[Variant], timings: &[Timings]) -> String {
    let column = |heading: String, cell: &dyn Fn(&Timings) -> String| {
        [heading].into_iter().chain(timings.iter().map(cell)).collect::<Vec<_>>()
    };
    let sizes = COUNTS.map(|count| format!("{}M", count / 1_000_000));
    let mut columns = vec![column("shape".into(), &|row| row.shape.into())];
    for (at, checker) in checkers.iter().enumerate() {
        for (size, name) in sizes.iter().enumerate() {
            let time = |row: &Timings| format!("{:.3} s", row.seconds[at][size]);
            columns.push(column(format!("{checker} {name}"), &time));
        }
        let growth = |row: &Timings| format!("{:.1}x", row.seconds[at][1] / row.seconds[at][0]);
        columns.push(column("growth".into(), &growth));
    }
    if checkers == [Variant::Asan, Variant::Coretrace] {
        for (size, name) in sizes.iter().enumerate() {
            let ratio =
                |row: &Timings| format!("{:.2}x", row.seconds[1][size] / row.seconds[0][size]);
            columns.push(column(format!("ratio {name}"), &ratio));
        }
    }
    table::lay_out(&columns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_growth_and_our_time_over_leak_sanitizers() {
        let timings = [Timings { shape: "list", seconds: vec![[0.2, 3.0], [0.1, 0.9]] }];
        let expected = "\
| shape | asan 1M | asan 10M | growth | coretrace 1M | coretrace 10M | growth | ratio 1M | ratio 10M |
|------:|--------:|---------:|-------:|-------------:|--------------:|-------:|---------:|----------:|
|  list | 0.200 s |  3.000 s |  15.0x |      0.100 s |       0.900 s |   9.0x |    0.50x |     0.30x |";
        assert_eq!(render(&[Variant::Asan, Variant::Coretrace], &timings), expected);
    }
}
