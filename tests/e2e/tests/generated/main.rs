//! Holds the compiler against programs that nobody wrote by hand.
//!
//! A trial's seed decides its program, its clang and its flags, and a failure keeps its folder.
//! `SEEDS=FIRST..END` runs those seeds instead of the usual ones.

mod csmith;
mod llvm_stress;
mod planted;

use std::env;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use coretrace_e2e::machine::Machine;
use coretrace_e2e::toolchain::Toolchain;
use libtest_mimic::{Arguments, Trial};

struct Suite {
    name: &'static str,
    quick: u64,
    long: u64,
    levels: &'static [&'static str],
    test: fn(&Setting) -> Result<()>,
}

const SUITES: [Suite; 3] = [
    Suite { name: "csmith", quick: 9, long: 1008, levels: USUAL_LEVELS, test: csmith::test },
    Suite {
        name: "llvm-stress",
        quick: 45,
        long: 2016,
        levels: USUAL_LEVELS,
        test: llvm_stress::test,
    },
    Suite {
        name: "planted",
        quick: 9,
        long: 270,
        levels: &["-O2", "-O3", "-Os"],
        test: planted::test,
    },
];

const EMULATED: Suite =
    Suite { name: "csmith", quick: 0, long: 108, levels: USUAL_LEVELS, test: csmith::test };

const USUAL_LEVELS: &[&str] = &["-O0", "-O2", "-O3"];

const ALL_MODULES: [&str; 4] = ["--instrument", "--ct-modules=all", "--ct-autofree", "--ct-uninit"];

struct Setting<'a> {
    seed: u64,
    toolchain: &'a Toolchain,
    level: &'static str,
    folder: &'a Path,
}

impl Setting<'_> {
    /// The shim, in the trial's folder.
    fn compiler(&self, source: &str, level: &str, output: &str) -> Command {
        let mut shim = self.toolchain.shim_for(Path::new(source));
        shim.current_dir(self.folder).args([level, "-w", source, "-o", output]);
        shim
    }

    /// A program that comes with this clang.
    fn llvm_tool(&self, name: &str) -> Result<Command> {
        let mut tool = Command::new(self.toolchain.clang().canonicalize()?.with_file_name(name));
        tool.current_dir(self.folder);
        Ok(tool)
    }
}

fn main() -> Result<()> {
    let toolchains = Toolchain::all();
    let mut trials = Vec::new();
    let emulated = Machine::EMULATORS.map(|machine| Toolchain::newest_packaged().on(machine));
    let suites = SUITES.iter().map(|suite| (suite, &toolchains[..]));
    for (suite, toolchains) in
        suites.chain(Machine::are_emulated().then_some((&EMULATED, &emulated[..])))
    {
        let usual = 0..if cfg!(feature = "long") { suite.long } else { suite.quick };
        for seed in chosen_seeds()?.unwrap_or(usual) {
            let (round, turn) = (seed as usize / suite.levels.len(), seed as usize);
            let toolchain = toolchains[round % toolchains.len()].clone();
            let level = suite.levels[turn % suite.levels.len()];
            let name = format!(
                "{}/{seed}:clang-{}{}{level}",
                suite.name, toolchain.major, toolchain.machine
            );
            trials.push(Trial::test(name, move || {
                let folder = tempfile::tempdir()?;
                let setting = Setting { seed, toolchain: &toolchain, level, folder: folder.path() };
                (suite.test)(&setting)
                    .map_err(|error| format!("in {}: {error:#}", folder.keep().display()).into())
            }));
        }
    }
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
    csmith::summarize();
    llvm_stress::summarize()?;
    conclusion.exit()
}

fn chosen_seeds() -> Result<Option<Range<u64>>> {
    let Ok(text) = env::var("SEEDS") else { return Ok(None) };
    let range = |(first, end): (&str, &str)| Some(first.parse().ok()?..end.parse().ok()?);
    text.split_once("..").and_then(range).map(Some).context("SEEDS takes a range, such as 100..200")
}
