//! Finds the separate file that holds a stripped module's debug information, where GDB would.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use coretrace_abi::debug_file::candidates;
use object::Object;

use super::elf::{Elf, open_elf};

/// Finds the debug file of the module at `path`. One from another build is passed over, since its
/// lines would be wrong.
pub fn find(module: &Elf, path: &Path) -> Option<Elf> {
    let build_id = module.build_id().ok().flatten();
    let link = module.gnu_debuglink().ok().flatten();
    let is_same_build = |file: &Elf| match build_id {
        Some(_) => file.build_id().ok().flatten() == build_id,
        None => link.is_some_and(|(_, checksum)| checksum == crc32fast::hash(file.data())),
    };
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let name = link.map(|(name, _)| OsStr::from_bytes(name));
    let mut files = candidates(&path, build_id, name).into_iter().filter_map(|it| open_elf(&it));
    files.find(|file| file.has_debug_symbols() && is_same_build(file))
}
