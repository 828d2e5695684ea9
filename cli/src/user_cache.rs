//! Where this user's files that can be made again are kept.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::process::geteuid;

/// In order of preference. A relative path would give each working folder a cache of its own.
pub fn folders(name: &str) -> impl Iterator<Item = PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let usual = env::home_dir().map(|home| home.join(".cache"));
    let caches = chosen.into_iter().chain(usual).filter(|cache| cache.is_absolute());
    caches.map(move |cache| cache.join("coretrace").join(name))
}

/// Makes the preferred folder, or returns `None` if it cannot be made or trusted.
pub fn made(name: &str) -> Option<PathBuf> {
    folders(name).next().filter(|folder| make_private(folder).is_ok())
}

/// Makes a folder that only this user can enter. Fails if it exists and others can change it.
pub fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let found = folder.symlink_metadata()?;
    if found.uid() != geteuid().as_raw() || found.mode() & 0o022 != 0 {
        return Err(io::Error::other("other users can change it"));
    }
    Ok(())
}
