//! Finds out whether a link's object files and archives hold C++.
//!
//! It searches their bytes for the names of the C++ library, which serves ELF and bitcode alike. A
//! match in a string or in an unused member does no harm: the library is linked only as needed.

use std::fs;
use std::path::{Path, PathBuf};

use memchr::memmem;
use object::read::archive::ArchiveFile;

use crate::Environment;
use crate::clang_flags::Meaning;
use crate::job::Job;

/// Parts of the symbols of namespace `std`, `new` and `delete`, type information, and the support for
/// exceptions and static locals. C code has only `__cxa_atexit` and `__cxa_finalize`.
#[rustfmt::skip]
const CXX_NAMES: &[&str] = &[
    "_ZSt", "_ZNS", "_ZNKS", "_ZNRS", "_ZNOS", "_Znw", "_Zna", "_Zdl", "_Zda", "_ZTI", "_ZTV",
    "__gnu_cxx", "__gxx_personality", "__dynamic_cast", "__cxa_guard", "__cxa_pure_virtual",
    "__cxa_bad_", "__cxa_rethrow", "__cxa_demangle", "__cxa_thread_atexit\0",
];

/// False if the command has made its own arrangements for the C++ library.
pub fn need_cxx_library(job: &Job, environment: &Environment) -> bool {
    if !job.links_image() || job.has(Meaning::NoDefaultLibraries) || job.names_cxx_library() {
        return false;
    }
    let archives = job.libraries.iter().filter_map(|name| find_archive(name, job, environment));
    job.linker_files.iter().cloned().chain(archives).any(|file| holds_cxx(&file))
}

/// The archive that `-lNAME` leads to, unless the linker finds a shared library first.
fn find_archive(name: &str, job: &Job, environment: &Environment) -> Option<PathBuf> {
    let prefers_archives = job.is_static() || job.has(Meaning::ArchivesOnly);
    let names = match name.strip_prefix(':') {
        Some(exact) => vec![exact.to_owned()],
        None if prefers_archives => vec![format!("lib{name}.a")],
        None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
    };
    let dirs = job.library_dirs.iter().chain(&environment.library_dirs);
    dirs.flat_map(|dir| names.iter().map(|name| dir.join(name))).find(|path| path.is_file())
}

/// A shared library brings the C++ library along by itself.
fn is_shared_library(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let unversioned = name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
    unversioned.ends_with(".so")
}

fn holds_cxx(file: &Path) -> bool {
    let bytes = contents(file);
    has_cxx_name(&bytes)
        || thin_members(file, &bytes).any(|member| has_cxx_name(&contents(&member)))
}

/// Reading a pipe would take its bytes from the linker. The linker reports what cannot be read.
fn contents(file: &Path) -> Vec<u8> {
    if file.is_file() && !is_shared_library(file) {
        fs::read(file).unwrap_or_default()
    } else {
        Vec::new()
    }
}

fn has_cxx_name(bytes: &[u8]) -> bool {
    CXX_NAMES.iter().any(|name| memmem::find(bytes, name.as_bytes()).is_some())
}

/// A thin archive holds only the paths of its members, relative to itself.
fn thin_members(archive: &Path, bytes: &[u8]) -> impl Iterator<Item = PathBuf> {
    let parsed = ArchiveFile::parse(bytes).into_iter().filter(ArchiveFile::is_thin);
    let members = parsed.flat_map(|parsed| parsed.members().map_while(Result::ok));
    members.map(|member| archive.with_file_name(&*String::from_utf8_lossy(member.name())))
}
