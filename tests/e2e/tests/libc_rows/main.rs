//! Runs an innocent call and guilty calls of every function in the table of library calls.
//!
//! A line in `samples` has the names of functions, a colon, and C code that calls `$`. The code marks
//! each block that the call must touch to its very end, with the macros of `samples.h`. It runs once
//! as it stands, which must draw no report. It then runs once for each marked block with the last byte
//! of that block poisoned, which must draw one. So the samples hold the rules to exact sizes that come
//! from the C headers, and not from the table.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, ensure};
use coretrace_abi::libc_calls::{FUNCTIONS, Function, Rule, find};
use coretrace_abi::target::LibcStruct;
use coretrace_e2e::folders::workspace;
use coretrace_e2e::machine::Machine;
use coretrace_e2e::project::Project;
use coretrace_e2e::run;
use coretrace_e2e::toolchain::Toolchain;

const FOLDER: &str = "tests/e2e/tests/libc_rows";

struct Sample {
    symbol: String,
    code: String,
}

fn samples() -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    for file in fs::read_dir(workspace().join(FOLDER).join("samples"))? {
        let text = fs::read_to_string(file?.path())?;
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (symbols, code) = line.split_once(':').context(format!("no colon in `{line}`"))?;
            let sample =
                |symbol: &str| Sample { symbol: symbol.into(), code: code.replace('$', symbol) };
            samples.extend(symbols.split_whitespace().map(sample));
        }
    }
    Ok(samples)
}

fn program(samples: &[Sample]) -> Result<String> {
    let (mut text, mut list) = (String::from("#include \"samples.h\"\n"), String::new());
    for (number, Sample { symbol, code }) in samples.iter().enumerate() {
        writeln!(text, "static void sample_{number}(void) {{{code}; }}")?;
        writeln!(list, "    {{\"{symbol}\", {code:?}, sample_{number}}},")?;
    }
    Ok(format!("{text}const struct sample samples[] = {{\n{list}    {{0}},\n}};\n"))
}

#[test]
fn every_row_passes_its_innocent_call_and_reports_its_guilty_ones() -> Result<()> {
    check_every_row(Machine::Host)
}

#[cfg(all(feature = "long", not(target_arch = "aarch64")))]
#[test]
fn every_row_does_so_on_aarch64() -> Result<()> {
    check_every_row(Machine::GUESTS[0])
}

fn check_every_row(machine: Machine) -> Result<()> {
    let project = Project::new(Toolchain::newest().on(machine))?;
    project.copy_in(FOLDER)?;
    run::succeed(&mut project.clang("-w -c runner.c stand_ins.c objects.cpp"))?;
    check_rows(&project, |_| true, "")?;
    // In that run the wrappers did the work of these rows.
    check_rows(
        &project,
        |function| function.is_fallback,
        "rm -f input link; export CT_WRAP_CALLS=0",
    )
}

fn check_rows(project: &Project, is_wanted: fn(&Function) -> bool, setup: &str) -> Result<()> {
    let mut samples = samples()?;
    samples.retain(|sample| find(&sample.symbol).is_none_or(|(row, _)| is_wanted(&FUNCTIONS[row])));
    fs::write(project.path("samples.c"), program(&samples)?)?;
    project.shim(
        "--instrument -w -fno-builtin samples.c runner.o stand_ins.o objects.o \
         -pthread -lm -lresolv -lrt -ldl -lstdc++",
    )?;
    let outcome = project.toolchain.machine.run(&project.path("a.out"), setup)?;
    ensure!(outcome.status == 0, "status {}:\n{}", outcome.status, outcome.stderr);

    // The runner prints a line for each run that went as it should.
    let rows_with = |verdict: &str| -> BTreeSet<usize> {
        let symbols = outcome.stdout.lines().filter_map(|line| line.strip_prefix(verdict));
        symbols.filter_map(find).map(|(row, _)| row).collect()
    };
    let (innocent, guilty) = (rows_with("innocent "), rows_with("guilty "));
    let is_only_followed = |rule: &Rule| rule.changes_process() || *rule == Rule::Exit;
    let untested: Vec<&str> = (FUNCTIONS.iter().enumerate())
        .filter(|(row, function)| {
            let needs_guilty = !function.rules.iter().all(is_only_followed);
            is_wanted(function)
                && (!innocent.contains(row) || needs_guilty && !guilty.contains(row))
        })
        .map(|(_, function)| function.name)
        .collect();
    ensure!(untested.is_empty(), "these need a sample in {FOLDER}/samples: {untested:?}");
    Ok(())
}

#[test]
fn the_sizes_of_types_are_those_of_the_c_headers() -> Result<()> {
    check_sizes(Machine::Host)?;
    if Machine::are_emulated() { check_sizes(Machine::EMULATORS[0]) } else { Ok(()) }
}

fn check_sizes(machine: Machine) -> Result<()> {
    let project = Project::new(Toolchain::newest().on(machine))?;
    project.copy_in(FOLDER)?;
    let mut text = String::from("#include \"headers.h\"\n");
    for &(ty, spelling) in LibcStruct::SPELLINGS {
        writeln!(
            text,
            "_Static_assert(sizeof({spelling}) == {}, \"{ty:?}\");",
            machine.target().size_of(ty)
        )?;
    }
    fs::write(project.path("sizes.c"), text)?;
    run::succeed(&mut project.clang("-fsyntax-only sizes.c")).map(drop)
}
