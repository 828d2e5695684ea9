//! Finds the installation from inside a program that is no part of it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use coretrace_abi::layout::{BIN_DIR, LIB_DIR, PLUGINS_DIR};

use crate::Driver;

/// Stands in when there is no installation. No folder can have this path, so no plugin is in it.
pub const NOWHERE: &str = "/dev/null";

static SUGGESTED: OnceLock<PathBuf> = OnceLock::new();

/// Names the installation that the program was built against. The first usable one is kept.
pub fn suggest_prefix(prefix: &Path) {
    // A relative one would load a plugin from whatever folder the program is run in.
    if prefix.is_absolute() && is_installation(prefix) && !may_be_planted(prefix) {
        SUGGESTED.get_or_init(|| prefix.to_owned());
    }
}

pub fn find() -> Option<PathBuf> {
    let on_path = || which::which(Driver::C.command_name()).ok()?.canonicalize().ok();
    (own_image().and_then(|image| prefix_around(&image)))
        .or_else(|| SUGGESTED.get().filter(|prefix| is_installation(prefix)).cloned())
        .or_else(|| prefix_around(&on_path()?))
}

/// Whether it passes through another user's folder in a place, such as `/tmp`, where anyone can make one.
fn may_be_planted(prefix: &Path) -> bool {
    const WRITABLE_BY_ALL: u32 = 0o002;
    let own_user = rustix::process::geteuid().as_raw();
    let plugins = prefix.join(PLUGINS_DIR);
    let folders: Vec<_> =
        plugins.ancestors().filter_map(|path| path.symlink_metadata().ok()).collect();
    folders.windows(2).any(|pair| {
        ![0, own_user].contains(&pair[0].uid())
            && pair[1].is_dir()
            && pair[1].mode() & WRITABLE_BY_ALL != 0
    })
}

fn is_installation(prefix: &Path) -> bool {
    prefix.join(PLUGINS_DIR).is_dir()
}

fn prefix_around(file: &Path) -> Option<PathBuf> {
    let folder = file.parent().filter(|dir| dir.ends_with(BIN_DIR) || dir.ends_with(LIB_DIR))?;
    folder.parent().filter(|prefix| is_installation(prefix)).map(Path::to_owned)
}

/// The executable or library that holds this code. The loader's name for it may be relative to a
/// folder that the program has since left; the kernel's is not, and only this file tells it.
fn own_image() -> Option<PathBuf> {
    let here = own_image as *const () as usize;
    let maps = fs::read("/proc/self/maps").ok()?;
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let range = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|text| usize::from_str_radix(text, 16).ok());
        let path = &line[line.iter().position(|&byte| byte == b'/')?..];
        (start?..end?).contains(&here).then(|| OsStr::from_bytes(path).into())
    })
}
