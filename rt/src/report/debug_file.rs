//! Finds the separate file that holds a stripped module's debug information, where GDB would.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

use super::debug_info::{Elf, open_elf};

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// `path` is the module's. A file from another build is passed over, since its lines would be wrong.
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

fn candidates(module: &Path, build_id: Option<&[u8]>, link: Option<&OsStr>) -> Vec<PathBuf> {
    let (system, mut paths) = (Path::new(SYSTEM_FOLDER), Vec::new());
    if let Some((first, rest)) = build_id.and_then(<[u8]>::split_first) {
        let rest = String::from_iter(rest.iter().map(|byte| format!("{byte:02x}")));
        paths.push(system.join(format!(".build-id/{first:02x}/{rest}.debug")));
    }
    if let Some((name, folder)) = link.zip(module.parent()) {
        let mirror = system.join(folder.strip_prefix("/").unwrap_or(folder));
        paths.extend([folder.join(name), folder.join(".debug").join(name), mirror.join(name)]);
    }
    paths
}

#[test]
fn the_places_are_those_of_gdb() {
    let found =
        candidates("/opt/app".as_ref(), Some(&[0x0a, 0xbc, 0x01]), Some("app.dbg".as_ref()));
    let expected = [
        "/usr/lib/debug/.build-id/0a/bc01.debug",
        "/opt/app.dbg",
        "/opt/.debug/app.dbg",
        "/usr/lib/debug/opt/app.dbg",
    ];
    assert_eq!(found, expected.map(PathBuf::from));
}
