//! The source files of an executable or library. Where that ran, silence means that a bug is fixed.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use coretrace_abi::system_headers::is_system_header;
use coretrace_findings::{Finding, Location, Related};
use gimli::{DwarfSections, EndianSlice, LittleEndian, SectionId};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ReadCache};

use super::diagnostics::resolve;

/// Those that its line tables name, without system headers. Relative paths start at `base`.
/// A stripped module stands for its sources, as it does in its findings.
pub fn of(module: &Path, base: &Path) -> Result<BTreeSet<PathBuf>> {
    let cache = ReadCache::new(File::open(module)?);
    let elf = ElfFile64::<object::LittleEndian, _>::parse(&cache)?;
    if !elf.has_debug_symbols() {
        return Ok(BTreeSet::from([resolve(module, base)]));
    }
    let sections = DwarfSections::load(|id: SectionId| {
        let section = elf.section_by_name(id.name());
        section.map_or(Ok(Cow::default()), |section| section.uncompressed_data())
    })?;
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));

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

/// A jump to a null pointer can leave a stack with no frame at all. Such a finding gets a note on a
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
