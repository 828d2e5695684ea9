//! Takes one unit from its flags to its facts, by way of the cache or clang.

mod assembly;
mod constants;
pub mod dependencies;
mod inline_assembly;
mod ir;
mod line_directives;
mod machine;
mod metadata;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result};
use coretrace_analyzer::driver::{self, Cache, Examined};
use coretrace_analyzer::input::{Unit, flags, path};

use crate::facts::Facts;
use machine::Machine;

#[rustfmt::skip]
const ALWAYS: &[&str] = &[
    "-S", "-Qunused-arguments", "-fno-crash-diagnostics", "-fno-caret-diagnostics",
];

#[rustfmt::skip]
const FOR_SOURCE: &[&str] = &[
    "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-gline-tables-only",
    // Only its name tells a variable-length array from `alloca`.
    "-fno-discard-value-names",
    "-MD",
];

#[rustfmt::skip]
const FOR_CODE: &[&str] = &[
    "-fstack-usage",
    // Clang leaves the red zone out of its figure. Without one, the same bytes are in the frame.
    "-mno-red-zone",
    // Inline assembly may be meant for another assembler.
    "-fno-integrated-as",
    "-MMD",
];

/// Why a unit has no facts.
pub struct Fault {
    /// Follows the file's name.
    pub reason: String,
    pub details: Vec<String>,
}

/// Runs clang to its end.
pub type Runner<'a> = &'a (dyn Fn(&mut Command) -> Result<(), Fault> + Sync);

pub struct Compiler<'a> {
    clang: &'a Path,
    run: Runner<'a>,
    cache: Option<Cache>,
}

pub struct Compiled {
    pub(crate) facts: Facts,
    /// The source, and its headers but for the system's.
    pub own_files: BTreeSet<PathBuf>,
    pub is_from_cache: bool,
}

impl<'a> Compiler<'a> {
    pub fn new(clang: &'a Path, run: Runner<'a>, cache_dir: Option<&Path>) -> Result<Self> {
        let cache = cache_dir.map(|folder| Cache::open(folder, clang)).transpose()?;
        Ok(Compiler { clang, run, cache })
    }

    /// `scratch` is an empty folder. An error is not the unit's fault, and ends the run.
    pub fn compile(&self, unit: &Unit, scratch: &Path) -> Result<Result<Compiled, Fault>> {
        if let Some(reason) = driver::obstacle(unit) {
            return Ok(Err(Fault { reason, details: Vec::new() }));
        }
        let flags = [&unit.flags[..], &unit.code_flags].concat();
        let key = (env!("SOURCE_DIGEST"), &unit.file, &flags);
        let slot = self.cache.as_ref().map(|cache| cache.slot(unit, &key)).transpose()?;
        if let Some(examined) = slot.as_ref().and_then(|slot| slot.load()) {
            return Ok(Ok(Compiled::new(examined, true)));
        }

        let start = SystemTime::now();
        let file = |name| scratch.join(name);
        let (mut facts, flags) = match self.examine(unit, flags, scratch)? {
            Ok(examined) => examined,
            Err(fault) => return Ok(Err(fault)),
        };
        let listed = |name| anyhow::Ok(dependencies::parse(&read(&file(name))?, &unit.directory));
        let (all_files, own_files) = (listed("source.d")?, listed("code.d")?);
        let hiding = line_directives::hide(&own_files, scratch)?;
        if !hiding.is_empty() {
            // Code that depends on its line numbers may not compile so.
            let again = self.examine(unit, [flags, hiding].concat(), scratch)?;
            facts = again.map_or(facts, |(facts, _)| facts);
        }
        let own: BTreeSet<_> = own_files.iter().map(|file| path::normalize(file)).collect();
        facts.written.retain(|it| it.location.as_ref().is_some_and(|at| own.contains(&at.file)));

        let examined = Examined::of_files(&all_files, &own_files, facts)?;
        // The digest of a file that was saved meanwhile is not that of what clang read.
        let is_settled = |file: &PathBuf| {
            let modified = file.metadata().and_then(|file| file.modified());
            modified.is_ok_and(|time| !(start..=SystemTime::now()).contains(&time))
        };
        if let Some(slot) = slot.filter(|_| all_files.iter().all(is_settled)) {
            slot.store(&examined)?;
        }
        Ok(Ok(Compiled::new(examined, false)))
    }

    /// With the flags that worked.
    fn examine(
        &self,
        unit: &Unit,
        flags: Vec<String>,
        scratch: &Path,
    ) -> Result<Result<(Facts, Vec<String>), Fault>> {
        let file = |name| scratch.join(name);
        let flags = match self.emit_ir(unit, flags, &file("source.ll")) {
            Ok(flags) => flags,
            Err(fault) => return Ok(Err(fault)),
        };
        let ir = read(&file("source.ll"))?;
        let machine = Machine::of(ir::target(&ir));
        let mut command = self.command(unit, &unit.file, &flags);
        command.args(FOR_CODE).args(machine.map_or(&[][..], Machine::flags));
        if let Err(fault) = (self.run)(command.arg("-o").arg(file("code.s"))) {
            return Ok(Err(fault));
        }

        let written = ir::definitions(&ir);
        // Clang writes none for a unit without functions.
        let usage = file("code.su");
        let usage = if usage.exists() { read(&usage)? } else { String::new() };
        let compiled = assembly::definitions(&read(&file("code.s"))?, &usage, machine, &written);
        Ok(Ok((Facts { compiled, written }, flags)))
    }

    /// Gives the flags that worked: a unit can do without tuning that only another compiler knows.
    fn emit_ir(&self, unit: &Unit, flags: Vec<String>, to: &Path) -> Result<Vec<String>, Fault> {
        let emit = |flags: &[String]| {
            let mut command = self.command(unit, &unit.file, flags);
            command.arg(format!("-fdebug-compilation-dir={}", unit.directory.display()));
            (self.run)(command.args(FOR_SOURCE).arg("-o").arg(to))
        };
        let Err(fault) = emit(&flags) else { return Ok(flags) };
        match self.without_rejected(unit, &flags) {
            Some(accepted) => emit(&accepted).map(|()| accepted),
            None => Err(fault),
        }
    }

    /// `None` if no tuning flag is to blame.
    fn without_rejected(&self, unit: &Unit, flags: &[String]) -> Option<Vec<String>> {
        let is_accepted = |flags: &[String]| {
            let mut command = self.command(unit, Path::new("/dev/null"), flags);
            (self.run)(command.args(["-o", "-"])).is_ok()
        };
        let is_tuning = |flag: &String| flags::is_tuning(flag) || flags::shapes_code(flag);
        let (tuning, mut accepted): (Vec<_>, Vec<_>) = flags.iter().cloned().partition(is_tuning);
        if is_accepted(flags) || !is_accepted(&accepted) {
            return None;
        }
        for flag in tuning {
            accepted.push(flag);
            if !is_accepted(&accepted) {
                accepted.pop();
            }
        }
        Some(accepted)
    }

    fn command(&self, unit: &Unit, file: &Path, flags: &[String]) -> Command {
        let mut command = Command::new(self.clang);
        command.current_dir(&unit.directory).args(driver::arguments(file, flags)).args(ALWAYS);
        command
    }
}

impl Compiled {
    fn new(examined: Examined<Facts>, is_from_cache: bool) -> Compiled {
        let own = examined.inputs.iter().filter(|input| !input.is_system);
        let own_files = own.map(|input| path::normalize(&input.path)).collect();
        Compiled { facts: examined.facts, own_files, is_from_cache }
    }
}

fn read(output: &Path) -> Result<String> {
    let bytes = fs::read(output)
        .with_context(|| format!("cannot read clang's output '{}'", output.display()))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
