//! Where a stripped module's debug information may be. The runtime and `run` must find the same file.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// Lists the paths to try, in GDB's order. `module` is a canonical path, and `link` the name in its
/// `.gnu_debuglink`.
pub fn candidates(module: &Path, build_id: Option<&[u8]>, link: Option<&OsStr>) -> Vec<PathBuf> {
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
