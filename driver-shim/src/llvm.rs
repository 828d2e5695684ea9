//! Where distributions install LLVM, and which version a clang is.
//!
//! The shim, the analyzer, the build and the tests all search through this module, so a new
//! distribution's folder is one more entry in [`VERSIONED_ROOTS`].

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::environment::STARTED_CLANG;

/// The installations that stand side by side: a folder, and what precedes the major version in the
/// name of each one there.
const VERSIONED_ROOTS: [(&str, &str); 3] = [
    ("/usr/lib", "llvm-"),  // Debian and Ubuntu
    ("/usr/lib64", "llvm"), // Fedora
    ("/usr/lib/llvm", ""),  // Gentoo
];

/// The library folders of a distribution's default LLVM, and of one that was built from source.
const DEFAULT_LIBRARY_DIRS: [&str; 3] = ["/usr/lib64", "/usr/lib", "/usr/local/lib"];

/// The name under which a version of `program` may be on the `PATH`, such as `clang-19`.
pub fn versioned_name(program: &str, major: u32) -> PathBuf {
    format!("{program}-{major}").into()
}

/// The paths at which distributions install this version of `program`. They need not exist.
pub fn packaged_paths(program: &str, major: u32) -> [PathBuf; VERSIONED_ROOTS.len()] {
    VERSIONED_ROOTS.map(|(folder, stem)| format!("{folder}/{stem}{major}/bin/{program}").into())
}

/// The paths and names to try for this version of `program`, the distribution's own first.
pub fn candidates(program: &str, major: u32) -> impl Iterator<Item = PathBuf> + use<> {
    packaged_paths(program, major).into_iter().chain([versioned_name(program, major)])
}

/// The first clang of this version, among `preferred`, the [`candidates`] and plain `clang`.
pub fn find_clang(major: u32, preferred: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let mut all = preferred.into_iter().chain(candidates("clang", major)).chain(["clang".into()]);
    all.find(|clang| clang_major(clang) == Some(major))
}

/// The folders that may hold the libraries of an LLVM, including one that is newer than any plugin.
pub fn library_dirs() -> Vec<PathBuf> {
    let mut dirs = Vec::new();
    for (folder, stem) in VERSIONED_ROOTS {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let roots = entries.filter(|it| it.file_name().to_string_lossy().starts_with(stem));
        let mut roots = Vec::from_iter(roots.map(|entry| entry.path()));
        // The order breaks ties, and so must be the same on every machine.
        roots.sort();
        dirs.extend(roots.iter().flat_map(|root| [root.join("lib"), root.join("lib64")]));
    }
    dirs.extend(DEFAULT_LIBRARY_DIRS.map(PathBuf::from));
    dirs
}

/// The major version of a clang, or `None` if the program is missing or is no clang.
pub fn clang_major(clang: &Path) -> Option<u32> {
    major_from_resource_dir(clang).or_else(|| major_from_banner(clang))
}

/// The major version in a text that starts with a version, such as `19.1.7`.
pub fn major_in(version: &str) -> Option<u32> {
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Avoids starting clang, which costs tens of milliseconds that a build would pay for every file.
fn major_from_resource_dir(clang: &Path) -> Option<u32> {
    let binary = clang.canonicalize().ok()?;
    if !binary.file_name()?.to_string_lossy().contains("clang") {
        return None;
    }
    let versions = fs::read_dir(binary.parent()?.parent()?.join("lib/clang")).ok()?;
    let mut majors = versions.flatten().filter_map(|dir| major_in(dir.file_name().to_str()?));
    let first = majors.next()?;
    majors.all(|major| major == first).then_some(first)
}

fn major_from_banner(clang: &Path) -> Option<u32> {
    let output = command(clang).arg("--version").stdin(Stdio::null()).output().ok()?;
    major_in(String::from_utf8_lossy(&output.stdout).split_once("clang version ")?.1)
}

/// Marks the child, so that a shim which this "clang" calls back stops instead of recursing.
pub(crate) fn command(clang: &Path) -> Command {
    let mut command = Command::new(clang);
    command.env(STARTED_CLANG, clang);
    command
}

#[test]
fn each_distribution_comes_before_the_search_path() {
    let expected = [
        "/usr/lib/llvm-19/bin/clang",
        "/usr/lib64/llvm19/bin/clang",
        "/usr/lib/llvm/19/bin/clang",
        "clang-19",
    ];
    assert_eq!(Vec::from_iter(candidates("clang", 19)), expected.map(PathBuf::from));
}
