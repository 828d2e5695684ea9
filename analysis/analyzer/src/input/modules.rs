//! C++20 modules. A unit imports them from the files that its build has made.

use std::path::{Path, PathBuf};

use super::path;

/// Follows `-xc++` in the flags of a unit that declares a module's interface.
pub const INTERFACE: &str = "-xc++-module";
/// Its value is `NAME=FILE`, or `FILE` alone.
pub const FILE: &str = "-fmodule-file=";
pub const FOLDER: &str = "-fprebuilt-module-path=";

const INTERFACE_EXTENSIONS: &[&str] = &["cppm", "ccm", "cxxm", "c++m", "ixx"];

/// Parts of clang's errors, in the words of any version, with what to do about them. An error has
/// a row if it has all the parts of the row.
const ADVICE: &[(&[&str], &str)] = &[
    (&["module file '", "not found"], "the module is not built; build the project first"),
    (
        &["module '", "' not found"],
        "the command names no built file for this module; build the project first, and with \
         clang, as libclang cannot read the modules that GCC builds",
    ),
    (
        &["is not a valid", "module file"],
        "libclang reads only the modules that clang builds, and not GCC's; build with clang",
    ),
    (&["file", "uses an older", "format"], OTHER_VERSION),
    (&["file", "uses a newer", "format"], OTHER_VERSION),
    (&["file", "built from a different branch"], OTHER_VERSION),
    (&["module file '", "out of date"], OUTDATED),
    (&["has been modified since the module file"], OUTDATED),
];
const OTHER_VERSION: &str = "the module was built by another version of clang than libclang's; \
    set CT_CLANG to the clang that built it";
const OUTDATED: &str = "the module is older than its sources; build the project again";

pub fn is_named_as_interface(file: &Path) -> bool {
    file.extension().is_some_and(|own| INTERFACE_EXTENSIONS.iter().any(|known| own == *known))
}

/// Whether `flag` says where to find a module.
pub fn is_import(flag: &str) -> bool {
    flag.starts_with(FILE) || flag.starts_with(FOLDER)
}

/// Splits a value of [`FILE`] after its `NAME=`, if it has one.
pub fn name_and_file(value: &str) -> (&str, &str) {
    value.split_at(value.find('=').map_or(0, |at| at + 1))
}

/// Every built module that a unit with these flags could import.
pub fn files(flags: &[String]) -> Vec<PathBuf> {
    let named = flags.iter().filter_map(|flag| flag.strip_prefix(FILE));
    let folders = flags.iter().filter_map(|flag| flag.strip_prefix(FOLDER));
    let found = folders
        .flat_map(|folder| path::entries(folder.as_ref()))
        .filter(|file| file.extension().is_some_and(|extension| extension == "pcm"));
    named.map(|value| name_and_file(value).1.into()).chain(found).collect()
}

/// What to do about one of clang's errors, if it is about a module that cannot be loaded.
pub fn advice(error: &str) -> Option<&'static str> {
    let row = ADVICE.iter().find(|(parts, _)| parts.iter().all(|part| error.contains(part)));
    row.map(|&(_, advice)| advice)
}
