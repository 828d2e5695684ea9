//! One spelling for each path.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

/// `path` from the current directory, without `.` or `..`.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path);
    Ok(normalize(&absolute.with_context(|| format!("cannot locate '{}'", path.display()))?))
}

/// `path` from `directory`, without `.` or `..`.
pub fn resolve(directory: &Path, path: impl AsRef<Path>) -> PathBuf {
    normalize(&directory.join(path))
}

/// Links keep the names that the user knows them by, unless a `..` leads out of one.
pub fn normalize(absolute: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in absolute.components() {
        if component != Component::ParentDir {
            normal.push(component);
            continue;
        }
        if normal.is_symlink() {
            normal = normal.canonicalize().unwrap_or(normal);
        }
        normal.pop();
    }
    normal
}

/// The file behind any links, by which two names of one file compare equal.
pub fn real(file: &Path) -> PathBuf {
    file.canonicalize().unwrap_or_else(|_| file.to_owned())
}

/// The paths in a folder, sorted so that every machine chooses alike. A missing folder has none.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let listing = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
