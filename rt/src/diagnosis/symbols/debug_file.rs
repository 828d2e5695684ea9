//! Finds the separate file that holds a stripped module's debug information, where GDB would.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use coretrace_abi::debug_file::candidates;
use object::Object;

use super::elf::{Elf, open_elf};

/// Finds the debug file of the module at `path`. One from another build is passed over, since its
/// lines would be wrong.
pub fn find(module: &Elf, path: &Path) -> Option<(Elf, PathBuf)> {
    let build_id = module.build_id().ok().flatten();
    let link = module.gnu_debuglink().ok().flatten();
    let is_same_build = |file: &Elf| match build_id {
        Some(_) => file.build_id().ok().flatten() == build_id,
        None => link.is_some_and(|(_, checksum)| checksum == crc32fast::hash(file.data())),
    };
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let name = link.map(|(name, _)| OsStr::from_bytes(name));
    let mut files = open_all(candidates(&path, build_id, name));
    files.find(|(file, _)| file.has_debug_symbols() && is_same_build(file))
}

/// Finds the file to which `dwz` has moved what the debug file at `path` shares with others.
pub fn supplement(debug_file: &Elf, path: &Path) -> Option<Elf> {
    let (name, build_id) = debug_file.gnu_debugaltlink().ok()??;
    let path = path.canonicalize().ok()?;
    let mut places = candidates(&path, Some(build_id), None);
    places.push(path.parent()?.join(OsStr::from_bytes(name)));
    open_all(places).map(|(file, _)| file).find(|file| file.build_id() == Ok(Some(build_id)))
}

fn open_all(paths: Vec<PathBuf>) -> impl Iterator<Item = (Elf, PathBuf)> {
    paths.into_iter().filter_map(|path| Some((open_elf(&path)?, path)))
}
