//! Keeps a cache under its cap, by removing the keys that have gone unused for longest.
//!
//! A key's folder has the time of its last use. Runs share no counter and take no lock, since an
//! entry that is removed under another run is only a miss for that run.

use std::fs::{self, DirEntry, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The start of the name of an entry that is still being written.
pub const DRAFT_PREFIX: &str = ".coretrace-draft-";

/// A draft this old belongs to a run that was killed.
const DRAFT_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// File systems allocate in blocks, for folders too.
const BLOCK_BYTES: u64 = 4096;

/// How often the cache is measured, on average, while as much as its cap is written to it.
const SWEEPS_PER_CAP: u64 = 256;

/// Records a use. A cache that cannot be written is still read.
pub fn touch(key_folder: &Path) {
    _ = File::open(key_folder).and_then(|folder| folder.set_modified(SystemTime::now()));
}

/// Whether writing this entry calls for a sweep. Its checksum draws the lot, with odds that grow
/// with its size, so a run that writes little seldom pays for listing a large cache.
pub fn is_due(checksum: &blake3::Hash, bytes: usize, max_bytes: u64) -> bool {
    let lot = u64::from_le_bytes(*checksum.as_bytes().first_chunk().expect("a hash has 32 bytes"));
    lot % (max_bytes / SWEEPS_PER_CAP).max(1) < on_disk(bytes as u64)
}

/// Leaves an eighth of the cap free, for what is written until the next sweep. It removes only
/// what has the names that entries have, and follows no link.
pub fn sweep(cache: &Path, max_bytes: u64) {
    let mut keys = Vec::new();
    for item in listing(cache) {
        let Ok(metadata) = item.metadata() else { continue };
        let used = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        if metadata.is_dir() && is_digest(&item) {
            keys.push((used, item.path()));
        } else if item.file_name().as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes())
            && used.elapsed().is_ok_and(|age| age > DRAFT_LIFETIME)
        {
            _ = fs::remove_file(item.path());
        }
    }
    keys.sort();
    let mut total = 0;
    for (_, folder) in keys.iter().rev() {
        let entries = Vec::from_iter(entries(folder));
        total += BLOCK_BYTES + entries.iter().map(|(_, bytes)| bytes).sum::<u64>();
        if total > max_bytes - max_bytes / 8 {
            entries.iter().for_each(|(entry, _)| _ = fs::remove_file(entry));
            _ = fs::remove_dir(folder);
        }
    }
}

/// The entries of one key, each with the space that it takes.
pub fn entries(key_folder: &Path) -> impl Iterator<Item = (PathBuf, u64)> + use<> {
    listing(key_folder).filter(is_digest).filter_map(|item| {
        let metadata = item.metadata().ok().filter(fs::Metadata::is_file)?;
        Some((item.path(), on_disk(metadata.len())))
    })
}

fn listing(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn is_digest(item: &DirEntry) -> bool {
    blake3::Hash::from_hex(item.file_name().as_encoded_bytes()).is_ok()
}

fn on_disk(bytes: u64) -> u64 {
    bytes.next_multiple_of(BLOCK_BYTES)
}
