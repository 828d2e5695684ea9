//! The source files of an executable or library. If that module ran and reported no bug in one of
//! them, the bug counts as fixed.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use coretrace_abi::debug_file::candidates;
use coretrace_abi::system_headers::is_system_header;
use coretrace_findings::{Finding, Location, Related};
use gimli::{DwarfSections, EndianSlice, RunTimeEndian, SectionId};
use object::{Object, ObjectSection, ReadCache};

use super::diagnostics::resolve;

type ObjectFile<'a> = object::File<'a, &'a ReadCache<File>>;

/// Lists the non-system sources in the module's line tables. Relative paths start at `base`.
/// A stripped module also stands for its sources, as it does in findings that have no line.
pub fn of(module: &Path, base: &Path) -> Result<BTreeSet<PathBuf>> {
    let cache = ReadCache::new(File::open(module)?);
    let binary = ObjectFile::parse(&cache)?;
    if binary.has_debug_symbols() {
        return in_line_tables(&binary, base);
    }
    let mut sources = in_debug_file(&binary, module, base).unwrap_or_default();
    sources.insert(resolve(module, base));
    Ok(sources)
}

/// A file from another build is passed over, as the runtime does.
fn in_debug_file(module: &ObjectFile, path: &Path, base: &Path) -> Option<BTreeSet<PathBuf>> {
    let build_id = module.build_id().ok().flatten();
    let link = module.gnu_debuglink().ok().flatten();
    let name = link.map(|(name, _)| OsStr::from_bytes(name));
    candidates(&path.canonicalize().ok()?, build_id, name).into_iter().find_map(|candidate| {
        let cache = ReadCache::new(File::open(&candidate).ok()?);
        let binary = ObjectFile::parse(&cache).ok().filter(|binary| binary.has_debug_symbols())?;
        let is_same_build = match build_id {
            Some(_) => binary.build_id().ok()? == build_id,
            None => link?.1 == crc32fast::hash(&fs::read(&candidate).ok()?),
        };
        is_same_build.then(|| in_line_tables(&binary, base).ok())?
    })
}

fn in_line_tables(binary: &ObjectFile, base: &Path) -> Result<BTreeSet<PathBuf>> {
    let sections = DwarfSections::load(|id: SectionId| {
        let section = binary.section_by_name(id.name());
        section.map_or(Ok(Cow::default()), |section| section.uncompressed_data())
    })?;
    let endian = if binary.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, endian));

    let mut sources = BTreeSet::new();
    let mut units = dwarf.units();
    while let Some(header) = units.next()? {
        let unit = dwarf.unit(header)?;
        let Some(table) = unit.line_program.as_ref().map(|lines| lines.header()) else { continue };
        let compile_dir = OsStr::from_bytes(unit.comp_dir.map_or(&[], |dir| dir.slice()));
        for file in table.file_names() {
            let folder = file.directory(table).filter(|_| file.directory_index() != 0);
            let mut path = PathBuf::from(compile_dir);
            for part in folder.into_iter().chain([file.path_name()]) {
                path.push(OsStr::from_bytes(dwarf.attr_string(&unit, part)?.slice()));
            }
            sources.insert(resolve(&path, base));
        }
    }
    sources.retain(|file| !is_system_header(file, base, &[]));
    Ok(sources)
}

/// A jump to a null pointer can leave a backtrace with no frames. Such a finding gets a note on a
/// source of the modules that ran, so that a viewer has some file in which to show it.
pub fn note_on_unplaced(findings: &mut [Finding], modules: &BTreeSet<PathBuf>, base: &Path) {
    for found in findings.iter_mut().map(|finding| &mut finding.diagnostic) {
        if found.location == Location::default() {
            let mut sources = modules.iter().flat_map(|it| of(it, base).unwrap_or_default());
            found.related.extend(sources.find(|file| file.starts_with(base)).map(|file| {
                Related {
                    location: Location { file, ..Location::default() },
                    message:
                        "the stack names no code; a program with this file was among those that ran"
                            .into(),
                }
            }));
        }
    }
}
