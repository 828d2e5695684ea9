//! The clang commands that compile one unit.

use std::path::Path;
use std::process::Command;

use coretrace_analyzer::driver;
use coretrace_analyzer::input::{Unit, flags};

const ALWAYS: &[&str] = &["-Qunused-arguments", "-fno-crash-diagnostics", "-fno-caret-diagnostics"];

#[rustfmt::skip]
const FOR_BITCODE: &[&str] = &[
    "-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-gline-tables-only",
    // Only its name tells a variable-length array from `alloca`.
    "-fno-discard-value-names",
    // The output may be a link, which clang must write through and not replace.
    "-fno-temp-file",
    "-MD",
];

#[rustfmt::skip]
const FOR_CODE: &[&str] = &[
    "-fstack-usage",
    // Clang leaves the red zone out of its figure. Without one, the same bytes are in the frame.
    "-mno-red-zone",
    "-MMD",
];

/// In a shared section, a branch to the end of one function would look like a call of the next.
const FUNCTION_SECTIONS: &str = "-ffunction-sections";

/// Inline assembly may be meant for another assembler, so clang must copy it unread.
const KEEP_INLINE_ASSEMBLY: &str = "-fno-integrated-as";

/// Why a unit has no facts.
pub struct Fault {
    /// The rest of a sentence that starts with the file's name.
    pub reason: String,
    pub details: Vec<String>,
}

/// Runs a clang command to its end.
pub type Runner<'a> = &'a (dyn Fn(&mut Command) -> Result<(), Fault> + Sync);

/// Each method writes `output`. Those that compile also write the files that clang names after it:
/// a list of dependencies, and for code a table of frames.
pub struct Clang<'a> {
    pub program: &'a Path,
    pub run: Runner<'a>,
    pub unit: &'a Unit,
}

impl Clang<'_> {
    /// Returns the flags that worked, as a unit can do without tuning that only GCC knows.
    ///
    /// To list the symbols of file-scope assembly, clang parses it. If it is meant for another
    /// assembler, clang writes all of the bitcode, but then fails and removes `output`. That is no
    /// fault here, so `output` must be a symbolic link, whose target survives.
    pub fn emit_bitcode(&self, flags: Vec<String>, output: &Path) -> Result<Vec<String>, Fault> {
        let folder = format!("-fdebug-compilation-dir={}", self.unit.directory.display());
        let options = [FOR_BITCODE, &[&folder]].concat();
        let emit = |flags: &[String]| match self.invoke(&self.unit.file, flags, &options, output) {
            Err(fault) if fault.details.iter().any(|it| it.starts_with("<inline asm>")) => Ok(()),
            result => result,
        };
        let Err(fault) = emit(&flags) else { return Ok(flags) };
        let accepted = self.without_rejected(&flags).ok_or(fault)?;
        emit(&accepted)?;
        Ok(accepted)
    }

    /// Writes only the list of dependencies that compiling to code would.
    pub fn list_own_files(&self, flags: &[String], output: &Path) -> Result<(), Fault> {
        self.invoke(&self.unit.file, flags, &["-MM"], output)
    }

    pub fn emit_object(&self, flags: &[String], output: &Path) -> Result<(), Fault> {
        let options = [FOR_CODE, &["-c", FUNCTION_SECTIONS]].concat();
        self.invoke(&self.unit.file, flags, &options, output)
    }

    pub fn emit_assembly(
        &self,
        flags: &[String],
        syntax: &[&str],
        output: &Path,
    ) -> Result<(), Fault> {
        let options = [FOR_CODE, &["-S", FUNCTION_SECTIONS, KEEP_INLINE_ASSEMBLY], syntax].concat();
        self.invoke(&self.unit.file, flags, &options, output)
    }

    /// Compiles only for the table of frames, which works even for a target without an assembler.
    pub fn emit_frames(&self, flags: &[String], output: &Path) -> Result<(), Fault> {
        let options = [FOR_CODE, &["-S", KEEP_INLINE_ASSEMBLY]].concat();
        self.invoke(&self.unit.file, flags, &options, output)
    }

    pub fn assemble(
        &self,
        flags: &[String],
        syntax: &[&str],
        assembly: &Path,
        output: &Path,
    ) -> Result<(), Fault> {
        let flags = [flags, &["-xassembler".to_owned()]].concat();
        self.invoke(assembly, &flags, &[&["-c"], syntax].concat(), output)
    }

    /// Drops the tuning flags that clang rejects. Returns `None` if no such flag is to blame.
    fn without_rejected(&self, flags: &[String]) -> Option<Vec<String>> {
        let is_accepted = |flags: &[String]| {
            self.invoke(Path::new("/dev/null"), flags, &["-S"], Path::new("-")).is_ok()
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

    fn invoke(
        &self,
        input: &Path,
        flags: &[String],
        options: &[&str],
        output: &Path,
    ) -> Result<(), Fault> {
        let mut command = Command::new(self.program);
        command.current_dir(&self.unit.directory).args(driver::arguments(input, flags));
        (self.run)(command.args(ALWAYS).args(options).arg("-o").arg(output))
    }
}
