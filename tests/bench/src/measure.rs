//! Runs the builds of one workload in turn, and accepts a cost only from a correct run.

use std::fs;
use std::num::NonZeroU32;

use anyhow::{Context, Result, ensure};

use crate::build::Programs;
use crate::process::{self, Cost, Finished};
use crate::results::Row;
use crate::variant::Variant;
use crate::workloads::Workload;

/// The workloads end with reachable blocks, about which the default warns.
const ONLY_LOST_BLOCKS: (&str, &str) = ("CT_LEAKS", "lost");

/// Scans often and to the end, so that one that releases a block in use has every chance to show.
const EAGER_AUTOFREE: &[(&str, &str)] = &[
    ONLY_LOST_BLOCKS,
    ("CT_AUTOFREE_SCAN", "1"),
    ("CT_AUTOFREE_SCAN_START", "1"),
    ("CT_AUTOFREE_SCAN_PERIOD_MS", "10"),
    ("CT_AUTOFREE_SCAN_BUDGET_MS", "0"),
];

#[derive(Clone, Copy)]
pub enum Purpose {
    /// The checkers run at their defaults, and may warn.
    Time,
    Check,
}

impl Purpose {
    fn settings(self, variant: Variant) -> &'static [(&'static str, &'static str)] {
        match (self, variant) {
            (Self::Check, Variant::Autofree) => EAGER_AUTOFREE,
            (Self::Check, _) if variant.is_ours() => &[ONLY_LOST_BLOCKS],
            _ => &[],
        }
    }

    fn tolerance(self, variant: Variant) -> Tolerance {
        match (self, variant) {
            (Self::Time, _) | (_, Variant::Autofree) => Tolerance::AllButErrors,
            (Self::Check, _) => Tolerance::Nothing,
        }
    }
}

/// What a run may write to stderr.
#[derive(Clone, Copy, PartialEq)]
enum Tolerance {
    Nothing,
    AllButErrors,
}

pub fn best_of(runs: NonZeroU32, programs: &Programs, purpose: Purpose) -> Result<Row> {
    let Workload { name, title, .. } = *programs.workload;
    eprintln!("Running {name}");
    Ok(Row { name, title, costs: with_arguments(runs, programs, &[], purpose)? })
}

/// The best cost of each variant.
pub fn with_arguments(
    runs: NonZeroU32,
    programs: &Programs,
    arguments: &[&str],
    purpose: Purpose,
) -> Result<Vec<Cost>> {
    let mut plain_output = None;
    least_costs(runs, &programs.executables, |variant, executable| {
        let mut command = variant.command(executable);
        command.args(arguments).envs(purpose.settings(variant).iter().copied());
        let run = process::run_to_any_end(&mut command)?;
        let plain_output = plain_output.get_or_insert_with(|| run.stdout.clone());
        verify(&run, plain_output, purpose.tolerance(variant)).with_context(|| {
            format!("{} ({variant}) went wrong: {command:?}", programs.workload.name)
        })?;
        Ok(run.cost)
    })
}

/// Interleaves the variants, so that a busy spell on the machine slows them all alike.
pub fn least_costs<Build>(
    runs: NonZeroU32,
    builds: &[(Variant, Build)],
    mut run: impl FnMut(Variant, &Build) -> Result<Cost>,
) -> Result<Vec<Cost>> {
    let mut best: Vec<Option<Cost>> = vec![None; builds.len()];
    for _ in 0..runs.get() {
        for ((variant, build), best) in builds.iter().zip(&mut best) {
            // It is so slow that noise hardly shows in its figure.
            if *variant == Variant::Valgrind && best.is_some() {
                continue;
            }
            let cost = run(*variant, build)?;
            let so_far = best.unwrap_or(cost);
            *best = Some(Cost {
                cpu: so_far.cpu.min(cost.cpu),
                peak_bytes: so_far.peak_bytes.min(cost.peak_bytes),
            });
        }
    }
    Ok(best.into_iter().flatten().collect())
}

fn verify(run: &Finished, plain_output: &str, tolerance: Tolerance) -> Result<()> {
    ensure!(run.status.success(), "it ended with {}:\n{}", run.status, run.stderr);
    ensure!(!run.stderr.contains("[ERROR]"), "it reported an error:\n{}", run.stderr);
    ensure!(
        run.stderr.is_empty() || tolerance == Tolerance::AllButErrors,
        "it wrote to stderr:\n{}",
        run.stderr
    );
    ensure!(!run.stdout.is_empty(), "it printed nothing; a driver must print its result");
    ensure!(
        run.stdout == plain_output,
        "it printed\n{}\nwhere the plain build printed\n{plain_output}",
        run.stdout
    );
    Ok(())
}

pub fn cpu_model() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    model.map_or("unknown CPU", |(_, name)| name.trim()).to_owned()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn only_a_clean_run_with_the_same_output_counts() -> Result<()> {
        let run = |script| process::run_to_any_end(Command::new("sh").args(["-c", script]));
        verify(&run("echo 42")?, "42\n", Tolerance::Nothing)?;
        let warning = run("echo 42; echo '[WARN] ct: a block is still reachable' >&2")?;
        verify(&warning, "42\n", Tolerance::AllButErrors)?;
        assert!(verify(&warning, "42\n", Tolerance::Nothing).is_err());
        for (script, complaint) in [
            ("echo 43", "where the plain build printed"),
            ("echo 42; exit 3", "exit status: 3"),
            ("echo 42; echo '[ERROR] ct: double-free' >&2", "double-free"),
            ("true", "printed nothing"),
        ] {
            let error =
                verify(&run(script)?, "42\n", Tolerance::AllButErrors).unwrap_err().to_string();
            assert!(error.contains(complaint), "{script}: {error}");
        }
        Ok(())
    }
}
