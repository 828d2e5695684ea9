//! Where this user's files that can be made again are kept.

use std::env;
use std::path::PathBuf;

/// In order of preference. A relative path would give each working folder a cache of its own.
pub fn folders(name: &str) -> impl Iterator<Item = PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let usual = env::home_dir().map(|home| home.join(".cache"));
    let caches = chosen.into_iter().chain(usual).filter(|cache| cache.is_absolute());
    caches.map(move |cache| cache.join("coretrace").join(name))
}
