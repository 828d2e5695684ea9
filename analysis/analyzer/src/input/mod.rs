//! Which files to analyze, and with which flags.

mod command;
mod compiler;
mod database;
mod dialect;
pub mod flags;
mod forced_include;
#[cfg(test)]
mod generated_tests;
pub mod modules;
pub mod path;
mod selection;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use coretrace_driver_shim::Language;

use command::Command;
use compiler::Compiler;
use dialect::Dialect;
pub use flags::path_in_flag;
pub use selection::{Shard, select};

/// One compilation of one file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unit {
    /// Absolute, without `.` or `..`.
    pub file: PathBuf,
    pub directory: PathBuf,
    /// What matters to parsing, one word each: no compiler, launcher, output or source file.
    pub flags: Vec<String>,
    /// What matters only to the code that is generated.
    pub code_flags: Vec<String>,
}

impl Unit {
    pub fn has_openmp(&self) -> bool {
        self.flags.iter().any(|flag| flag == flags::OPENMP)
    }
}

/// `path` is a compile database, or a folder that holds `compile_commands.json`.
pub fn from_database(path: &Path) -> Result<Vec<Unit>> {
    let mut units = Vec::new();
    for entry in database::read(path)? {
        let (compiler, arguments) = Compiler::split(&entry.words);
        let command = Command::read(compiler, arguments, &entry.file, &entry.directory);
        if !command.is_auxiliary() {
            units.extend(command.into_unit());
        }
    }
    ensure!(
        !units.is_empty(),
        "'{}' lists no C or C++ file; generate it again from a build that compiles some",
        path.display()
    );
    Ok(distinct(units))
}

/// `files` and the paths in `flags` start at `directory`.
pub fn from_files(files: &[PathBuf], flags: &[String], directory: &Path) -> Result<Vec<Unit>> {
    let directory = path::absolute(directory)?;
    let unit = |name: &PathBuf| {
        let (file, name) = (path::resolve(&directory, name), name.display());
        ensure!(
            !file.is_dir(),
            "'{name}' is a folder; name source files, or use --compile-commands"
        );
        ensure!(file.exists(), "'{name}' does not exist; check the file's name");
        Command::read(Compiler::default(), flags, &file, &directory).into_unit().with_context(
            || format!("'{name}' is not C or C++; if it is, add '-- -x c' or '-- -x c++'"),
        )
    };
    files.iter().map(unit).collect::<Result<_>>().map(distinct)
}

/// Whether the name of `file` says that it is a C or C++ source, and no header.
pub fn is_source(file: &Path) -> bool {
    Dialect::of_file(file, Dialect::C).is_some()
        && Language::of_file(file.as_os_str()) != Language::Header
}

/// The paths in the flags are absolute by now, so the directory sets no two units apart.
fn distinct(mut units: Vec<Unit>) -> Vec<Unit> {
    units.sort_by(|a, b| (&a.file, &a.flags, &a.directory).cmp(&(&b.file, &b.flags, &b.directory)));
    units.dedup_by(|a, b| a.file == b.file && a.flags == b.flags);
    units
}
