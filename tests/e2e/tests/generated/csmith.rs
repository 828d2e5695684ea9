//! A Csmith program prints the same checksum checked as plain, and gets no false report.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, bail, ensure};
use coretrace_e2e::machine::Machine;
use coretrace_e2e::report;
use coretrace_e2e::run::{self, Outcome};

use crate::{ALL_MODULES, Setting};

/// Csmith mixes up qualifiers and pointer types, which newer clangs refuse by default.
const CSMITH_FLAGS: [&str; 2] = ["-I/usr/include/csmith", "-Wno-error=incompatible-pointer-types"];

const SOURCE: &str = "program.c";

/// About one program in eight runs for over a second, and gives way to the next.
const CANDIDATES: u64 = 16;

const STRICTER_MODES: [&[&str]; 4] = [
    &[],
    &["--ct-field-bounds"],
    &["--ct-shadow-aggressive"],
    // A traced function is opaque to the optimizer, so this reaches other code in the plugin.
    &["--ct-no-trace"],
];

static SAME: AtomicUsize = AtomicUsize::new(0);
static FAULTY: AtomicUsize = AtomicUsize::new(0);

pub fn test(setting: &Setting) -> Result<()> {
    let expected = generate_one_that_ends(setting)?;
    let mode = STRICTER_MODES[setting.seed as usize % STRICTER_MODES.len()];
    build(setting, setting.level, "checked", &[&ALL_MODULES, mode].concat())?;
    // The depth bounds the log, which would otherwise run to gigabytes.
    let checked = run(setting, "checked", "export CT_TRACE_DEPTH=2")?;
    if let Some(report) = report::split(&checked.stderr).first() {
        ensure!(is_real(setting, report)?, "a false report: {report}");
        FAULTY.fetch_add(1, Relaxed);
        return Ok(());
    }
    ensure!(checked.status == 0, "the checked program gave status {}", checked.status);
    if checked.stdout != expected {
        // The optimizer has bugs of its own.
        build(setting, setting.level, "optimized", &[])?;
        let optimized = run(setting, "optimized", "")?.stdout;
        ensure!(checked.stdout == optimized, "{:?}, but plain {optimized:?}", checked.stdout);
    }
    SAME.fetch_add(1, Relaxed);
    Ok(())
}

pub fn summarize() {
    let [same, faulty] = [&SAME, &FAULTY].map(|count| count.load(Relaxed));
    if same + faulty > 0 {
        println!("Csmith: {same} programs kept their checksum, and {faulty} had a real error.");
    }
}

/// Returns its output. It runs unoptimized, since the optimizer may delete an endless loop.
fn generate_one_that_ends(setting: &Setting) -> Result<String> {
    for candidate in 0..CANDIDATES {
        let seed = (setting.seed * CANDIDATES + candidate).to_string();
        let mut csmith = Command::new("csmith");
        run::succeed(csmith.current_dir(setting.folder).args(["--seed", &seed, "-o", SOURCE]))?;
        build(setting, "-O0", "plain", &[])?;
        let plain = run(setting, "plain", "ulimit -t 1")?;
        if plain.status == 0 {
            ensure!(plain.stdout.starts_with("checksum = "), "no checksum in {:?}", plain.stdout);
            return Ok(plain.stdout);
        }
    }
    bail!("none of {CANDIDATES} programs ended")
}

/// Csmith can leave a pointer to a local past its block. AddressSanitizer is the judge.
fn is_real(setting: &Setting, report: &str) -> Result<bool> {
    let mut clang = setting.toolchain.on(Machine::Host).clang_for(SOURCE.as_ref());
    clang.current_dir(setting.folder).args(["-fsanitize=address", "-w", SOURCE, "-o", "judge"]);
    run::succeed(clang.args(CSMITH_FLAGS))?;
    let verdict = Machine::Host
        .run(&setting.folder.join("judge"), "export ASAN_OPTIONS=symbolize=0:detect_leaks=0")?;
    let kind = report.split_whitespace().next().unwrap_or_default();
    Ok(verdict.stderr.contains(&format!("ERROR: AddressSanitizer: {kind} ")))
}

fn build(setting: &Setting, level: &str, output: &str, flags: &[&str]) -> Result<()> {
    run::succeed(setting.compiler(SOURCE, level, output).args(CSMITH_FLAGS).args(flags)).map(drop)
}

fn run(setting: &Setting, program: &str, setup: &str) -> Result<Outcome> {
    setting.toolchain.machine.run(&setting.folder.join(program), setup)
}
