//! Headers that a command includes before the source. They are always read as text: only the
//! compiler that precompiled a header can load it.

use std::fs;
use std::path::Path;

use super::path;

const CMAKE_HEADERS: &[&str] = &["cmake_pch.h", "cmake_pch.hxx"];

/// The headers to include for `-include NAME`. One that is not in `directory` keeps its name, for
/// the compiler to search for.
pub fn headers(name: &str, directory: &Path) -> Vec<String> {
    let header = path::resolve(directory, name);
    if !header.is_file() {
        return vec![name.to_owned()];
    }
    listed_by_cmake(&header).unwrap_or_else(|| vec![header.to_string_lossy().into_owned()])
}

/// The header that `-include-pch NAME` was made from, if it lies beside it.
pub fn source_of_precompiled(name: &str, directory: &Path) -> Vec<String> {
    let source = name.strip_suffix(".pch").or_else(|| name.strip_suffix(".gch"));
    let source = source.filter(|source| directory.join(source).is_file());
    source.map(|source| headers(source, directory)).unwrap_or_default()
}

/// CMake's list calls itself a system header, which would hide the project's own headers in it.
fn listed_by_cmake(header: &Path) -> Option<Vec<String>> {
    CMAKE_HEADERS.iter().find(|name| header.ends_with(name))?;
    let text = fs::read_to_string(header).ok()?;
    let names = text.lines().filter_map(|line| line.strip_prefix("#include "));
    Some(names.map(|name| name.trim_matches(['"', '<', '>']).to_owned()).collect())
}
