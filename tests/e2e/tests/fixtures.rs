//! Runs every file under `fixtures/runtime` and `fixtures/ir`, apart from the bug matrix.
//!
//! The newest clang runs each level. The others share the levels out between them, unless the long
//! suite is on, which also adds the remaining levels, and one run of each endurance test at full size.
//! The long suite builds every C and C++ fixture with the portable back end too, and the quick one a
//! spread of them. The long suite also compares each with the real AddressSanitizer.

use std::sync::Arc;

use coretrace_e2e::directives::Directives;
use coretrace_e2e::fixture::Fixture;
use coretrace_e2e::folders::workspace;
use coretrace_e2e::machine::Machine;
use coretrace_e2e::toolchain::Toolchain;
use coretrace_e2e::{differential, ir_fixture, matrix};
use libtest_mimic::{Arguments, Trial};
use walkdir::WalkDir;

const IS_LONG: bool = cfg!(feature = "long");

const ENDURANCE_FOLDER: &str = "fixtures/runtime/endurance";
const STACK_FOLDER: &str = "fixtures/runtime/stack";

/// The quick suite builds one fixture in this many with the portable back end.
const PORTABLE_SPREAD: usize = 8;
/// It runs one in this many on AArch64, at one level.
const EMULATED_SPREAD: usize = 11;

fn main() -> anyhow::Result<()> {
    let toolchains = Toolchain::all();
    let newest = Toolchain::newest().major;
    let packaged = Toolchain::newest_packaged();
    let mut trials = Vec::new();
    let files = ["fixtures/ir", "fixtures/runtime"].into_iter().flat_map(|folder| {
        let walk = WalkDir::new(workspace().join(folder)).sort_by_file_name();
        walk.into_iter().filter_entry(|entry| !entry.path().ends_with(matrix::FOLDER))
    });
    for (number, file) in files.enumerate() {
        let path = file?.into_path();
        let source = path.strip_prefix(workspace())?.to_owned();
        let name =
            |toolchain: &Toolchain| format!("{}:clang-{}", source.display(), toolchain.major);
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("ll") => {
                let oldest = ir_fixture::min_llvm(&std::fs::read_to_string(&path)?)?;
                for toolchain in toolchains.iter().filter(|t| t.major >= oldest) {
                    let (name, source, toolchain) =
                        (name(toolchain), source.clone(), toolchain.clone());
                    trials.push(trial(name, move || ir_fixture::test(&source, &toolchain)));
                }
            }
            Some("c" | "cpp") => {
                let directives = Directives::parse(&std::fs::read_to_string(&path)?)?;
                let fixture = Arc::new(Fixture { source: source.clone(), directives });
                if Machine::are_emulated() && fixture.directives.min_llvm <= packaged.major {
                    trials.extend(emulated(&fixture, &packaged, number));
                }
                if !fixture.suits(Machine::Host) {
                    continue;
                }
                if IS_LONG && source.starts_with(ENDURANCE_FOLDER) {
                    trials.push(at_full_size(&fixture));
                }
                if IS_LONG
                    && fixture.directives.min_llvm <= packaged.major
                    && differential::applies_to(&fixture)?
                {
                    let (fixture, toolchain) = (fixture.clone(), packaged.clone());
                    let name = format!("{}:differential", source.display());
                    trials.push(trial(name, move || differential::test(&fixture, &toolchain)));
                }
                if source.starts_with(STACK_FOLDER) && fixture.suits_both_stacks() {
                    let levels = levels(&fixture.directives, 1, number);
                    trials.extend(levels.into_iter().map(|it| built_for_real_stack(&fixture, it)));
                }
                if !fixture.directives.needs_assembly_backend
                    && fixture.directives.min_llvm <= newest
                    && (IS_LONG || number % PORTABLE_SPREAD == 0)
                {
                    let levels = fixture.directives.levels.iter().cloned();
                    trials.extend(levels.map(|level| with_portable_backend(&fixture, level)));
                }
                let able = toolchains.iter().filter(|t| t.major >= fixture.directives.min_llvm);
                for (age, toolchain) in able.rev().cloned().enumerate() {
                    for level in levels(&fixture.directives, age, number) {
                        let (fixture, toolchain) = (fixture.clone(), toolchain.clone());
                        let name = format!("{}{level}", name(&toolchain));
                        trials.push(trial(name, move || fixture.test(&toolchain, &level)));
                    }
                }
            }
            _ => {}
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

/// qemu-user runs what it can, with each size of address space in turn. The long suite gives the rest to
/// both kernels, and a spread of the others to the one with larger pages.
fn emulated(fixture: &Arc<Fixture>, toolchain: &Toolchain, number: usize) -> Vec<Trial> {
    let is_in_spread =
        number.is_multiple_of(EMULATED_SPREAD) || fixture.directives.processor.is_some();
    let mut trials = Vec::new();
    for (turn, level) in fixture.directives.levels.iter().enumerate() {
        let round = number / EMULATED_SPREAD + turn;
        let emulator = Machine::EMULATORS[(number + round) % Machine::EMULATORS.len()];
        let is_chosen = is_in_spread && round.is_multiple_of(fixture.directives.levels.len());
        let machines = match (IS_LONG, fixture.suits(emulator), is_chosen) {
            (true, false, _) => Machine::GUESTS.to_vec(),
            (true, true, true) => vec![emulator, Machine::GUESTS[1]],
            (true, true, false) | (false, _, true) => vec![emulator],
            (false, _, false) => Vec::new(),
        };
        for machine in machines.into_iter().filter(|&machine| fixture.suits(machine)) {
            let (fixture, toolchain, level) =
                (fixture.clone(), toolchain.on(machine), level.clone());
            let name = format!("{}{machine}{level}", fixture.source.display());
            trials.push(trial(name, move || fixture.test(&toolchain, &level)));
        }
    }
    trials
}

fn at_full_size(fixture: &Fixture) -> Trial {
    let mut directives = fixture.directives.clone();
    directives.setup.push("export FULL_SIZE=1".to_owned());
    let fixture = Fixture { source: fixture.source.clone(), directives };
    let name = format!("{}:full-size", fixture.source.display());
    trial(name, move || fixture.test(&Toolchain::newest(), "-O2"))
}

fn built_for_real_stack(fixture: &Fixture, level: String) -> Trial {
    let mut directives = fixture.directives.clone();
    directives.flags.push("--ct-no-use-after-return".to_owned());
    let fixture = Fixture { source: fixture.source.clone(), directives };
    let name = format!("{}:real-stack{level}", fixture.source.display());
    trial(name, move || fixture.test(&Toolchain::newest(), &level))
}

fn with_portable_backend(fixture: &Fixture, level: String) -> Trial {
    let mut directives = fixture.directives.clone();
    let libraries = directives.libraries.iter_mut().map(|library| &mut library.flags);
    let checked_libraries = libraries.filter(|flags| flags.iter().any(|it| it == "--instrument"));
    for flags in checked_libraries.chain([&mut directives.flags]) {
        flags.push("--ct-backend=ir".to_owned());
    }
    let fixture = Fixture { source: fixture.source.clone(), directives };
    let name = format!("{}:portable{level}", fixture.source.display());
    trial(name, move || fixture.test(&Toolchain::newest(), &level))
}

fn levels(directives: &Directives, age: usize, fixture_number: usize) -> Vec<String> {
    let mut levels = directives.levels.clone();
    if IS_LONG && levels.iter().any(|level| level == "-O2") {
        levels.extend(["-O1", "-O3", "-Os"].map(String::from));
        levels.sort();
        levels.dedup();
    } else if !IS_LONG && age > 0 {
        levels = vec![levels.swap_remove((age + fixture_number) % levels.len())];
    }
    levels
}

fn trial(name: String, test: impl FnOnce() -> anyhow::Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
}
