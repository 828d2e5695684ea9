//! Searches the bytes of a link's object files and libraries for names, which serves ELF and bitcode
//! alike. A name may also match in a string, or in a member that the link does not use.

use std::fs;
use std::path::{Path, PathBuf};

use memchr::memmem;
use object::read::archive::ArchiveFile;

use crate::Environment;
use crate::clang_flags::Meaning;
use crate::job::Job;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Files {
    /// Object files and archives.
    Static,
    All,
}

pub fn mention(names: &[&str], wanted: Files, job: &Job, environment: &Environment) -> bool {
    let has_name =
        |bytes: &[u8]| names.iter().any(|name| memmem::find(bytes, name.as_bytes()).is_some());
    let libraries = job.libraries.iter().filter_map(|name| find_library(name, job, environment));
    let files = job.linker_files.iter().cloned().chain(libraries);
    files.filter(|file| wanted == Files::All || !is_shared_library(file)).any(|file| {
        let bytes = contents(&file);
        has_name(&bytes) || thin_members(&file, &bytes).any(|member| has_name(&contents(&member)))
    })
}

/// The file that `-lNAME` leads to.
fn find_library(name: &str, job: &Job, environment: &Environment) -> Option<PathBuf> {
    let prefers_archives = job.is_static() || job.has(Meaning::ArchivesOnly);
    let names = match name.strip_prefix(':') {
        Some(exact) => vec![exact.to_owned()],
        None if prefers_archives => vec![format!("lib{name}.a")],
        None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
    };
    let dirs = job.library_dirs.iter().chain(&environment.library_dirs);
    dirs.flat_map(|dir| names.iter().map(|name| dir.join(name))).find(|path| path.is_file())
}

fn is_shared_library(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let unversioned = name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
    unversioned.ends_with(".so")
}

/// Reading a pipe would take its bytes from the linker. The linker reports what cannot be read.
fn contents(file: &Path) -> Vec<u8> {
    if file.is_file() { fs::read(file).unwrap_or_default() } else { Vec::new() }
}

/// A thin archive holds only the paths of its members, relative to itself.
fn thin_members(archive: &Path, bytes: &[u8]) -> impl Iterator<Item = PathBuf> {
    let parsed = ArchiveFile::parse(bytes).into_iter().filter(ArchiveFile::is_thin);
    let members = parsed.flat_map(|parsed| parsed.members().map_while(Result::ok));
    members.map(|member| archive.with_file_name(&*String::from_utf8_lossy(member.name())))
}
