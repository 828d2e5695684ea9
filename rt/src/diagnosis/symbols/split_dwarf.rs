//! Finds the part of a unit's debug information that `-gsplit-dwarf` keeps out of the program.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::gimli::{self, DebugInfo, Dwarf, DwarfPackage, DwoId, SectionId, UnitType};
use addr2line::{LookupContinuation, LookupResult, SplitDwarfLoad};

use super::elf::{Elf, Reader, open_elf, section};

pub struct SplitDwarf {
    module: PathBuf,
    package: OnceCell<Option<DwarfPackage<Reader>>>,
    /// By the ID of each unit that was asked for. Only its skeleton in the program names the folder.
    compile_dirs: RefCell<BTreeMap<u64, Reader>>,
}

impl SplitDwarf {
    /// `module` is the module's real path.
    pub fn beside(module: &Path) -> SplitDwarf {
        SplitDwarf {
            module: module.to_owned(),
            package: OnceCell::new(),
            compile_dirs: RefCell::default(),
        }
    }

    /// Finishes a lookup, and gives it the units that it asks for.
    pub fn complete<L>(&self, mut lookup: LookupResult<L>) -> L::Output
    where
        L: LookupContinuation<Buf = Reader>,
    {
        loop {
            lookup = match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    self.compile_dirs
                        .borrow_mut()
                        .extend(load.comp_dir.map(|it| (load.dwo_id.0, it)));
                    continuation.resume(self.unit(&load).map(Arc::new))
                }
            };
        }
    }

    pub fn compile_dir(&self, unit: DwoId) -> Option<Reader> {
        self.compile_dirs.borrow().get(&unit.0).copied()
    }

    fn unit(&self, wanted: &SplitDwarfLoad<Reader>) -> Option<Dwarf<Reader>> {
        let module = self.module.canonicalize().unwrap_or_else(|_| self.module.clone());
        let package = self.package.get_or_init(|| package_of(&module)).as_ref();
        package.and_then(|it| it.find_cu(wanted.dwo_id, &wanted.parent).ok()?).or_else(|| {
            let folder = module.parent()?;
            let path = |text: Reader| Path::new(OsStr::from_bytes(text.slice()));
            let name = path(wanted.path?);
            let as_built = path(wanted.comp_dir.unwrap_or_default()).join(name);
            let places = [as_built, folder.join(name), folder.join(name.file_name()?)];
            places.iter().find_map(|place| unit_in(&open_elf(place)?, wanted))
        })
    }
}

/// A module's package has its name, followed by `.dwp`.
fn package_of(module: &Path) -> Option<DwarfPackage<Reader>> {
    let mut name = module.as_os_str().to_owned();
    name.push(".dwp");
    let elf = open_elf(name.as_ref())?;
    DwarfPackage::load(|id| split_section(&elf, id), Reader::default()).ok()
}

/// Reads a `.dwo` file, or the object file of `-gsplit-dwarf=single`. One from another build is passed
/// over, since its functions would be wrong.
fn unit_in(elf: &Elf, wanted: &SplitDwarfLoad<Reader>) -> Option<Dwarf<Reader>> {
    let load = |units: Reader| {
        let part = |id| if id == SectionId::DebugInfo { Ok(units) } else { split_section(elf, id) };
        let mut dwarf = Dwarf::load(part).ok()?;
        dwarf.make_dwo(&wanted.parent);
        let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
        (unit.dwo_id == Some(wanted.dwo_id)).then_some(dwarf)
    };
    // Under `-fdebug-types-section`, units that describe types come first. Lookups read only the first.
    let mut rest = split_section(elf, SectionId::DebugInfo).ok()?;
    loop {
        let header = DebugInfo::from(rest).units().next().ok()??;
        if !matches!(header.type_(), UnitType::SplitType { .. }) {
            return load(rest);
        }
        rest = rest.range_from(header.length_including_self()..);
    }
}

fn split_section(elf: &Elf, id: SectionId) -> gimli::Result<Reader> {
    Ok(id.dwo_name().map(|name| section(elf, name)).unwrap_or_default())
}
