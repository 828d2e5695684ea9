//! Runs the bug matrix, whose tables are in `fixtures/runtime/matrix/`.
//!
//! The newest clang runs both levels, and the others share them out. The long suite runs every
//! pair, and compares the newest clang's results with AddressSanitizer's. It also runs each level on
//! an emulated AArch64 machine.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, bail, ensure};
use coretrace_e2e::machine::Machine;
use coretrace_e2e::matrix::{Checker, Program, Verdict};
use coretrace_e2e::toolchain::Toolchain;
use libtest_mimic::{Arguments, Trial};

const IS_LONG: bool = cfg!(feature = "long");
const LEVELS: [&str; 2] = ["-O0", "-O2"];

/// One fault tends to fail many cases alike, so the rest are only named.
const FAILURES_IN_FULL: usize = 3;

static COMPARED: AtomicUsize = AtomicUsize::new(0);
static CAUGHT_BY_US: AtomicUsize = AtomicUsize::new(0);
static CAUGHT_BY_ASAN: AtomicUsize = AtomicUsize::new(0);

fn main() -> Result<()> {
    let mut trials = Vec::new();
    for (number, program) in Program::all()?.into_iter().map(Arc::new).enumerate() {
        for (age, toolchain) in Toolchain::all().into_iter().rev().enumerate() {
            for (turn, level) in LEVELS.into_iter().enumerate() {
                if IS_LONG || age == 0 || (age + number) % LEVELS.len() == turn {
                    let name = format!("matrix/{}:clang-{}{level}", program.name, toolchain.major);
                    let (program, toolchain) = (program.clone(), toolchain.clone());
                    trials.push(Trial::test(name, move || {
                        test(&program, &toolchain, level, IS_LONG && age == 0)
                            .map_err(|error| format!("{error:#}").into())
                    }));
                }
            }
        }
        for (turn, level) in
            LEVELS.into_iter().enumerate().filter(|_| IS_LONG && Machine::are_emulated())
        {
            let machine = Machine::EMULATORS[(number + turn) % Machine::EMULATORS.len()];
            let (program, toolchain) = (program.clone(), Toolchain::newest_packaged().on(machine));
            trials.push(Trial::test(
                format!("matrix/{}{machine}{level}", program.name),
                move || {
                    test(&program, &toolchain, level, false)
                        .map_err(|error| format!("{error:#}").into())
                },
            ));
        }
    }
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
    let [bugs, ours, theirs] = [&COMPARED, &CAUGHT_BY_US, &CAUGHT_BY_ASAN].map(|n| n.load(Relaxed));
    if bugs > 0 {
        println!(
            "Of {bugs} bugs over all levels, CoreTrace caught {ours}, AddressSanitizer {theirs}."
        );
    }
    conclusion.exit()
}

fn test(program: &Program, toolchain: &Toolchain, level: &str, compares: bool) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let ours = program.run(Checker::CoreTrace, toolchain, level, folder.path())?;
    let mut failures: Vec<_> = (ours.iter().enumerate())
        .filter_map(|(number, verdict)| Some((number, program.judge(number, verdict).err()?)))
        .collect();
    for (number, verdict) in program.run_on_real_stack(toolchain.machine, folder.path())? {
        let error = program.judge_on_real_stack(number, &verdict, toolchain.machine).err();
        failures.extend(error.map(|error| (number, error.context("on the real stack"))));
    }
    if compares {
        let folder = tempfile::tempdir()?;
        let theirs = program.run(Checker::AddressSanitizer, toolchain, level, folder.path())?;
        let results = ours.iter().zip(&theirs).map(|(ours, theirs)| compare(ours, theirs));
        failures.extend(results.enumerate().filter_map(|(n, result)| Some((n, result.err()?))));
    }
    if !failures.is_empty() {
        bail!(describe(program, &failures, &folder.keep()));
    }
    Ok(())
}

fn compare(ours: &Verdict, theirs: &Verdict) -> Result<()> {
    let we_caught = ours.is_caught_by(Checker::CoreTrace);
    let they_caught = theirs.is_caught_by(Checker::AddressSanitizer);
    COMPARED.fetch_add(1, Relaxed);
    CAUGHT_BY_US.fetch_add(we_caught.into(), Relaxed);
    CAUGHT_BY_ASAN.fetch_add(they_caught.into(), Relaxed);
    ensure!(we_caught || !they_caught, "only AddressSanitizer caught it");
    // A second opinion on the tables: a twin that is not innocent would spoil the counts.
    theirs.ensure_clean_twin()
}

fn describe(program: &Program, failures: &[(usize, anyhow::Error)], folder: &Path) -> String {
    let mut text = format!(
        "{} failures in {} cases; `{}/program NUMBER` runs one bug\n",
        failures.len(),
        program.cases.len(),
        folder.display()
    );
    for (index, (number, error)) in failures.iter().enumerate() {
        let error = format!("{error:#}");
        let shown = if index < FAILURES_IN_FULL { usize::MAX } else { 2 };
        let lines: Vec<_> = error.lines().take(shown).collect();
        text += &format!("{number} ({}): {}\n", program.cases[*number], lines.join("\n    "));
    }
    text
}
