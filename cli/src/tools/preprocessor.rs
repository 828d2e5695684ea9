//! What clang knows of a unit, for tools whose own preprocessors pass over gaps in silence.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use coretrace_analyzer::driver;
use coretrace_analyzer::input::{self, Unit};
use coretrace_driver_shim::{Environment, survey};
use coretrace_findings::Folders;
use coretrace_stack_depth::dependencies;

use super::Language;
use crate::config::Policy;
use crate::process::{self, Ending, Finished};

/// This source includes the headers whose macros portable code tests. In freestanding mode they are
/// clang's own, and serve any target.
const LIMITS: &str = "\
#pragma push_macro(\"__STDC_HOSTED__\")
#undef __STDC_HOSTED__
#if __has_include(<limits.h>) && __has_include(<stdint.h>)
#include <limits.h>
#include <stdint.h>
#endif
#pragma pop_macro(\"__STDC_HOSTED__\")
";

/// Runs clang's preprocessor for a tool. Each error is a phrase that follows the tool's name.
pub struct Preprocessor<'a> {
    folders: &'a Folders,
    policy: &'a Policy,
    timeout: Option<Duration>,
    clang: Result<PathBuf>,
}

impl<'a> Preprocessor<'a> {
    pub fn new(
        folders: &'a Folders,
        policy: &'a Policy,
        timeout: Option<Duration>,
    ) -> Preprocessor<'a> {
        let find = || {
            let found = Environment::of_this_process().and_then(|it| survey::chosen(&it));
            Ok(path::absolute(found.map_err(|error| anyhow!("{error}"))?.path)?)
        };
        Preprocessor { folders, policy, timeout, clang: find() }
    }

    /// Writes a header of the compiler's predefined macros into `folder`.
    pub fn predefined_macros(&self, unit: &Unit, folder: &Path) -> Result<PathBuf> {
        let (source, header) = (folder.join("limits"), folder.join("predefined.h"));
        fs::write(&source, LIMITS).context("needs a temporary file")?;
        // Flags with paths are left out, as a forced include's guard would hide that header from
        // the tool.
        let flags = unit.flags.iter().filter(|flag| input::path_in_flag(flag).is_none());
        let mut command = self.command(unit)?;
        command.args(flags).args(["-w", "-E", "-dM", "-o"]).args([&header, &source]);
        let Finished { ending, stderr, .. } = self.run(&mut command)?;
        let said = stderr.lines().next().unwrap_or_default();
        ensure!(
            ending.is_success(),
            "needs macros from clang, which {}: {said}",
            ending.describe()
        );
        Ok(header)
    }

    /// Lists the unit's source and its non-system headers, or returns `None` if clang cannot tell.
    pub fn included_files(&self, unit: &Unit) -> Result<Option<Vec<PathBuf>>> {
        self.dependencies(unit, "-MM")
    }

    /// The same, with the system's headers.
    pub fn all_included_files(&self, unit: &Unit) -> Result<Option<Vec<PathBuf>>> {
        self.dependencies(unit, "-M")
    }

    fn dependencies(&self, unit: &Unit, option: &str) -> Result<Option<Vec<PathBuf>>> {
        let Finished { stdout, .. } = self.preprocess(unit, &unit.file, &[option, "-MG"])?;
        let files = dependencies::parse(&stdout, self.directory(unit));
        let files = Vec::from_iter(files.iter().map(|file| input::path::normalize(file)));
        Ok(Some(files).filter(|files| !files.is_empty()))
    }

    /// `file`, read with the unit's flags, with its `#define`s, `#include`s and line markers. A
    /// missing header is passed over, as the tool will pass over it.
    pub fn expanded(&self, unit: &Unit, file: &Path) -> Result<String> {
        let options = ["-E", "-dD", "-dI", "-MMD", "-MF/dev/null", "-Xclang", "-MG"];
        let Finished { ending, stdout, stderr } = self.preprocess(unit, file, &options)?;
        // Clang goes on after an `#error`, which the tool will report itself.
        let said = stderr.lines().next().unwrap_or_default();
        ensure!(
            matches!(ending, Ending::Exited(0 | 1)) && !stdout.is_empty(),
            "needs macros from clang, which {}: {said}",
            ending.describe()
        );
        Ok(stdout)
    }

    fn preprocess(&self, unit: &Unit, file: &Path, options: &[&str]) -> Result<Finished> {
        let mut command = self.command(unit)?;
        command.current_dir(self.directory(unit)).args(driver::arguments(file, &unit.flags));
        self.run(command.args(options))
    }

    /// Returns the folder to run clang in. A database may name a build folder that is gone.
    fn directory<'b>(&'b self, unit: &'b Unit) -> &'b Path {
        if unit.directory.is_dir() { &unit.directory } else { &self.folders.current }
    }

    /// Fails if the server's sandbox hides a header, which the tool would take for a missing one.
    pub fn check_headers(&self, unit: &Unit) -> Result<()> {
        if !self.policy.is_sandboxed() {
            return Ok(());
        }
        let mut command = self.command(unit)?;
        let finished = self.run(command.args(&unit.flags).args(["-M", "-MG"]).arg(&unit.file))?;
        let is_refusal =
            |line: &&str| line.contains("error: ") && line.ends_with("Permission denied");
        match finished.stderr.lines().find(is_refusal) {
            Some(line) => Err(anyhow!(
                "cannot read a header ({line}); start the server with a root or \
                 build.include_dirs that holds it"
            )),
            None => Ok(()),
        }
    }

    fn command(&self, unit: &Unit) -> Result<Command> {
        let clang = self.clang.as_ref().map_err(|error| anyhow!("needs clang: {error}"))?;
        let mut command = Command::new(clang);
        command.arg(format!("-x{}", Language::of_unit(unit).key()));
        command.current_dir(&self.folders.current);
        Ok(command)
    }

    fn run(&self, command: &mut Command) -> Result<Finished> {
        process::run(command, self.timeout).context("needs clang, which cannot start")
    }
}
