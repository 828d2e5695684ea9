//! Runs the builds of one workload in turn, and accepts a cost only from a correct run.

use std::fs;
use std::num::NonZeroU32;

use anyhow::{Context, Result, ensure};

use crate::build::Programs;
use crate::process::{self, Cost, Finished};

pub struct Row {
    pub workload: &'static str,
    /// One for each variant; the plain build's is first.
    pub costs: Vec<Cost>,
}

/// Interleaves the variants, so that a busy spell on the machine slows them all alike.
pub fn best_of(runs: NonZeroU32, programs: &Programs) -> Result<Row> {
    let workload = programs.workload;
    eprintln!("Running {workload}");
    let mut plain_output = None;
    let mut best: Vec<Option<Cost>> = vec![None; programs.executables.len()];
    for _ in 0..runs.get() {
        for ((variant, executable), best) in programs.executables.iter().zip(&mut best) {
            let run = process::run_to_any_end(&mut process::at_defaults(executable))?;
            verify(&run, plain_output.get_or_insert_with(|| run.stdout.clone())).with_context(
                || format!("{workload} ({variant}) went wrong: {}", executable.display()),
            )?;
            let so_far = best.unwrap_or(run.cost);
            *best = Some(Cost {
                cpu: so_far.cpu.min(run.cost.cpu),
                peak_bytes: so_far.peak_bytes.min(run.cost.peak_bytes),
            });
        }
    }
    Ok(Row { workload, costs: best.into_iter().flatten().collect() })
}

fn verify(run: &Finished, plain_output: &str) -> Result<()> {
    ensure!(run.status.success(), "it ended with {}:\n{}", run.status, run.stderr);
    ensure!(!run.stderr.contains("[ERROR]"), "it reported an error:\n{}", run.stderr);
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
        verify(&run("echo 42")?, "42\n")?;
        for (script, complaint) in [
            ("echo 43", "where the plain build printed"),
            ("echo 42; exit 3", "exit status: 3"),
            ("echo 42; echo '[ERROR] ct: double-free' >&2", "double-free"),
            ("true", "printed nothing"),
        ] {
            let error = verify(&run(script)?, "42\n").unwrap_err().to_string();
            assert!(error.contains(complaint), "{script}: {error}");
        }
        Ok(())
    }
}
