//! The plugin takes any valid IR, and leaves IR that verifies and compiles.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use coretrace_abi::options::{ATTRIBUTE, Options, Switch};
use coretrace_abi::symbols::ABI_VERSION;
use coretrace_e2e::run;
use fastrand::Rng;

use crate::Setting;

const OPTIONAL: [Switch; 5] =
    [Switch::Trace, Switch::Aggressive, Switch::FieldBounds, Switch::NoStack, Switch::NoProvenance];

static PASSED: AtomicUsize = AtomicUsize::new(0);
static SKIPPED: AtomicUsize = AtomicUsize::new(0);

pub fn test(setting: &Setting) -> Result<()> {
    generate(setting)?;
    // The plugin's half has no excuse, since llvm-stress writes valid IR.
    let plugin = format!("-fpass-plugin={}", setting.toolchain.plugin().display());
    let instrument = [&plugin, "-S", "-emit-llvm", "module.ll", "-o", "checked.ll"];
    run::succeed(clang(setting).args(instrument))?;
    let checked = fs::read_to_string(setting.folder.join("checked.ll"))?;
    ensure!(checked.contains(ABI_VERSION), "the plugin did nothing");
    run::succeed(setting.llvm_tool("llvm-as")?.args(["-disable-output", "checked.ll"]))?;

    let generate_code = ["-c", "-Xclang", "-disable-llvm-passes", "checked.ll"];
    match run::succeed(clang(setting).args(generate_code)) {
        Ok(_) => PASSED.fetch_add(1, Relaxed),
        Err(error) if run::succeed(clang(setting).args(["-c", "module.ll"])).is_ok() => {
            return Err(error);
        }
        Err(_) => SKIPPED.fetch_add(1, Relaxed),
    };
    Ok(())
}

/// A module that plain clang cannot compile proves nothing, so most must be of the other sort.
pub fn summarize() -> Result<()> {
    const ENOUGH_TO_JUDGE: usize = 10;
    let [passed, skipped] = [&PASSED, &SKIPPED].map(|count| count.load(Relaxed));
    if passed + skipped > 0 {
        println!("llvm-stress: {passed} modules compiled, and {skipped} fail in plain clang too.");
    }
    ensure!(
        passed + skipped < ENOUGH_TO_JUDGE || passed >= 3 * skipped,
        "too few modules compiled"
    );
    Ok(())
}

fn generate(setting: &Setting) -> Result<()> {
    let mut rng = Rng::with_seed(setting.seed);
    let mut stress = setting.llvm_tool("llvm-stress")?;
    stress.arg(format!("-seed={}", setting.seed)).arg(format!("-size={}", rng.u32(30..400)));
    let module = run::succeed(&mut stress)?;

    let mut options = Options::default();
    [Switch::Vtable, Switch::AutoFree].into_iter().for_each(|switch| options.set(switch, true));
    OPTIONAL.into_iter().for_each(|switch| options.set(switch, rng.bool()));
    let with_options =
        module.replacen(") {\n", &format!(") \"{ATTRIBUTE}\"=\"{options}\" {{\n"), 1);
    ensure!(with_options != module, "llvm-stress wrote no function");
    Ok(fs::write(setting.folder.join("module.ll"), with_options)?)
}

/// The code generator never finishes some of these modules, with or without us.
fn clang(setting: &Setting) -> Command {
    let mut clang = run::program(&setting.toolchain.clang(), "ulimit -t 20");
    clang.current_dir(setting.folder).args([setting.level, "-w", "-fno-crash-diagnostics"]);
    clang
}
