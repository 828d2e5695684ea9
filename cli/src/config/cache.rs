//! Where the results of unchanged units are kept, if anywhere.

use std::path::PathBuf;

use coretrace_analyzer::driver::CacheOptions;

use super::keys::Settings;

const MEGABYTE: u64 = 1 << 20;

pub struct CacheConfig {
    pub options: Option<CacheOptions>,
    is_off: bool,
    max_bytes: Option<u64>,
}

impl CacheConfig {
    pub(super) fn new(Settings { cache_dir, cache_size, no_cache, .. }: &Settings) -> CacheConfig {
        // A folder on the command line overrides a config file that turns the cache off.
        let is_off = no_cache.value && no_cache.rank() >= cache_dir.rank();
        let max_bytes = cache_size.limit().map(|megabytes| megabytes * MEGABYTE);
        // A folder of the user's choice may have to hold all of a project, as merged shards do.
        let named = |folder| CacheOptions {
            folder,
            max_bytes: cache_size.rank().and(max_bytes),
            is_required: true,
        };
        CacheConfig { options: cache_dir.path().filter(|_| !is_off).map(named), is_off, max_bytes }
    }

    /// Asks for a folder if the settings neither name one nor turn the cache off.
    pub fn default_to(&mut self, folder: impl FnOnce() -> Option<PathBuf>) {
        if self.options.is_none() && !self.is_off {
            let max_bytes = self.max_bytes;
            self.options =
                folder().map(|folder| CacheOptions { folder, max_bytes, is_required: false });
        }
    }
}
