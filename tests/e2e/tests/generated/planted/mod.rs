//! Optimized checks give the same verdict as unoptimized ones.
//!
//! A program is a set of random functions, each with one access that is bad when its argument is 1.
//! With 0, every build must print what the plain one does. With 1, every build must report that
//! access, by the kind and line that the generator knows.

mod case;
mod loops;
mod object;
mod statements;
mod writer;

use std::fs;

use anyhow::{Result, ensure};
use coretrace_e2e::report::{self, ABORTED};
use coretrace_e2e::run::{self, Outcome};
use fastrand::Rng;

use crate::{ALL_MODULES, Setting};
use case::Case;

const SOURCE: &str = "program.c";
const CASES: usize = 12;

/// Tracing keeps the optimizer from most of its work, so few programs have it.
const MODES: [&[&str]; 5] = [
    &["--instrument"],
    &["--instrument", "--ct-autofree"],
    &["--instrument", "-fno-strict-aliasing", "-fno-vectorize"],
    &["--instrument", "--ct-shadow-aggressive", "--ct-field-bounds"],
    &ALL_MODULES,
];

pub fn test(setting: &Setting) -> Result<()> {
    let mut rng = Rng::with_seed(setting.seed);
    let cases: Vec<Case> = (0..CASES).map(|number| Case::random(number, rng.fork())).collect();
    let source = source_of(&cases);
    fs::write(setting.folder.join(SOURCE), &source)?;
    run::succeed(&mut setting.compiler(SOURCE, "-O0", "plain"))?;
    let expected = run::succeed(&mut run::program(&setting.folder.join("plain"), ""))?;

    let mode = MODES[setting.seed as usize % MODES.len()];
    // Wider vectors bring masked accesses, gathers and scatters.
    let machine = rng.bool().then_some("-march=native");
    let mut failures = Vec::new();
    for level in ["-O0", setting.level] {
        let name = format!("checked{level}");
        run::succeed(setting.compiler(SOURCE, level, &name).args(mode).args(machine))?;
        let program = || run::program(&setting.folder.join(&name), "export CT_DISABLE_TRACE=1");

        let Outcome { status, stdout, stderr } = run::outcome(&mut program())?;
        ensure!(status == 0, "{name}, with no bug, gave status {status}:\n{stderr}");
        ensure!(stdout == expected, "{name} printed\n{stdout}instead of\n{expected}");

        for (number, case) in cases.iter().enumerate() {
            let Outcome { status, stderr, .. } = run::outcome(program().arg(number.to_string()))?;
            let (kind, place) = (case.kind, format!("{SOURCE}:{}", case.line_in(&source)));
            let (errors, warnings) = (report::split(&stderr), report::split_warnings(&stderr));
            let is_warning = case.may_be_warning && errors.is_empty();
            let (reports, expected_status) =
                if is_warning { (warnings, 0) } else { (errors, ABORTED) };
            if status != expected_status
                || !matches!(reports[..], [it] if report::is(it, kind, &place))
            {
                let found: Vec<_> = reports.iter().flat_map(|it| it.lines().take(2)).collect();
                failures.push(format!("`{name} {number}`: {kind} at {place}, but got {found:?}"));
            }
        }
    }
    ensure!(failures.is_empty(), "{mode:?} {machine:?}\n{}", failures.join("\n"));
    Ok(())
}

fn source_of(cases: &[Case]) -> String {
    let functions: String = cases.iter().map(|case| case.text.as_str()).collect();
    let names: Vec<_> = cases.iter().map(|case| case.name.as_str()).collect();
    (include_str!("../../../../../fixtures/projects/planted/frame.c")
        .replace("// FUNCTIONS\n", &functions))
    .replace("/* NAMES */", &names.join(", "))
}
