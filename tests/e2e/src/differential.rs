//! Runs a fixture under the real AddressSanitizer, to find what only it reports.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::directives::Directives;
use crate::fixture::{BUG, Fixture};
use crate::folders::workspace;
use crate::machine::Machine;
use crate::matrix::Checker;
use crate::run::{self, Outcome};
use crate::toolchain::Toolchain;

/// Some fixtures hang under AddressSanitizer. Such a run has reported nothing.
const SECONDS_FOR_ASAN: u32 = 20;

const SANITIZER_TITLES: [&str; 2] = ["ERROR: AddressSanitizer: ", "ERROR: LeakSanitizer: "];
const OWN_TITLES: [&str; 2] = ["==ct== [ERROR] ", "] ct: leak "];

/// Whether stock clang can build the fixture, and it has a run that we might pass in silence.
pub fn applies_to(fixture: &Fixture) -> Result<bool> {
    let is_static = fixture
        .directives
        .flags
        .iter()
        .any(|flag| ["-static", "-static-pie"].contains(&flag.as_str()));
    let is_portable = !is_static && !needs_coretrace(&workspace().join(&fixture.source))?;
    Ok(is_portable && !passing_runs(&fixture.directives).is_empty())
}

/// Whether the file, or a header beside it that it includes, uses an interface that AddressSanitizer lacks.
fn needs_coretrace(file: &Path) -> Result<bool> {
    let text = std::fs::read_to_string(file)?;
    let included =
        text.lines().filter_map(|line| line.strip_prefix("#include \"")?.split('"').next());
    for header in included.map(|name| file.with_file_name(name)) {
        if header != file && header.exists() && needs_coretrace(&header)? {
            return Ok(true);
        }
    }
    Ok(["coretrace.h", "coretrace_", "__CORETRACE__", "__msan_"]
        .iter()
        .any(|name| text.contains(name)))
}

/// Fails if AddressSanitizer reports a run that we do not, and the fixture does not say why.
pub fn test(fixture: &Fixture, toolchain: &Toolchain) -> Result<()> {
    let directives = &fixture.directives;
    let level = directives.levels.iter().min().expect("never empty");
    let (their_folder, our_folder) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let theirs = fixture.build(Checker::AddressSanitizer, toolchain, level, their_folder.path())?;
    for variables in passing_runs(directives) {
        let outcome = run_under_asan(fixture, &theirs, variables)?;
        if !directives.expects_asan_report && has_any(&outcome, &SANITIZER_TITLES) {
            let ours = fixture.build(Checker::CoreTrace, toolchain, level, our_folder.path())?;
            ensure!(
                has_any(
                    &fixture.run_once(Machine::Host, &ours, variables)?,
                    &[SANITIZER_TITLES, OWN_TITLES].concat()
                ),
                "only AddressSanitizer reports the run with {variables:?}:\n{}",
                outcome.stderr
            );
        }
    }
    Ok(())
}

/// The variables of each run in which the directives, which the other tests enforce, demand
/// neither a report nor a failure.
fn passing_runs(directives: &Directives) -> Vec<&'static [(&'static str, &'static str)]> {
    let passes = directives.errors.is_empty()
        && directives.suspects.is_empty()
        && directives.status.unwrap_or(0) == 0;
    match (directives.has_twin(), passes) {
        (true, true) => vec![&[], &[BUG]],
        (false, false) => vec![],
        _ => vec![&[]],
    }
}

fn run_under_asan(
    fixture: &Fixture,
    program: &Path,
    variables: &[(&str, &str)],
) -> Result<Outcome> {
    let (setup, leaks) = (fixture.directives.setup.join("\n"), u8::from(fixture.checks_leaks()));
    // Symbolizing stays on, since a suppression that names a function matches nothing without it.
    let setup = format!("{setup}\nexport ASAN_OPTIONS=\"detect_leaks={leaks}:$ASAN_OPTIONS\"");
    run::outcome(
        run::program_within(SECONDS_FOR_ASAN, program, &setup).envs(variables.iter().copied()),
    )
}

fn has_any(outcome: &Outcome, titles: &[&str]) -> bool {
    titles.iter().any(|title| outcome.stderr.contains(title))
}
