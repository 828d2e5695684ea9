//! The plugins and the runtime that binaries from `cargo install` hold, and the cache that they are
//! unpacked into. `build.rs` decides what is carried, which is nothing in a prefix's binaries.

use std::env;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use coretrace_driver_shim::{Environment, Error};

/// Each file's place under a prefix, and its contents.
type Files = [(&'static str, &'static [u8])];

// `FILES`, and `KEY`, which changes with them.
include!(concat!(env!("OUT_DIR"), "/carried.rs"));

/// This process's environment, with a prefix that holds the plugins and the runtime.
pub fn environment() -> Result<Environment, Error> {
    let mut environment = Environment::of_this_process()?;
    adopt(&mut environment)?;
    Ok(environment)
}

/// Points `environment` at the carried files, if there are any. A prefix that happens to lie around
/// this binary may be older, or another user's.
pub fn adopt(environment: &mut Environment) -> Result<(), Error> {
    if !FILES.is_empty() {
        environment.prefix = unpack(FILES, &cached_prefixes())?;
    }
    Ok(())
}

/// In order of preference. A relative path would give each working folder a cache of its own.
fn cached_prefixes() -> Vec<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let usual = env::home_dir().map(|home| home.join(".cache"));
    let caches = chosen.into_iter().chain(usual).filter(|cache| cache.is_absolute());
    caches.map(|cache| cache.join("coretrace").join(KEY)).collect()
}

/// Returns the first of `prefixes` that holds `files`, or can be made to.
fn unpack(files: &Files, prefixes: &[PathBuf]) -> Result<PathBuf, Error> {
    let mut failures = Vec::new();
    for prefix in prefixes {
        match files.iter().try_for_each(|(place, bytes)| provide(&prefix.join(place), bytes)) {
            Ok(()) => return Ok(prefix.clone()),
            Err(error) => failures.push((prefix.clone(), error)),
        }
    }
    Err(Error::NoCache(failures))
}

/// Each file is looked for on every run, which costs one `stat`, because cleaners of caches remove
/// single files. It gets its name only when whole, so that racing processes need no lock.
fn provide(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let is_cut_short = match path.metadata() {
        Ok(found) if found.len() == bytes.len() as u64 => return Ok(()),
        found => found.is_ok(),
    };
    let folder = path.parent().expect("a file in a prefix");
    fs::create_dir_all(folder)?;
    let mut draft =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    // The winner's file stays, as a build may already have noted its time.
    match if is_cut_short { draft.persist(path) } else { draft.persist_noclobber(path) } {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;
    use std::sync::Barrier;
    use std::thread;

    use super::*;

    static SAMPLE: &Files = &[("lib/deep/large", &[7; 1 << 20]), ("small", b"text")];

    fn assert_whole(prefix: &Path) {
        for (place, bytes) in SAMPLE {
            assert!(fs::read(prefix.join(place)).unwrap() == *bytes, "{place}");
        }
    }

    #[test]
    fn racers_all_get_the_same_whole_files_and_leave_no_drafts() {
        let cache = tempfile::tempdir().unwrap();
        let start = Barrier::new(16);
        let race = || {
            start.wait();
            let prefix = unpack(SAMPLE, &[cache.path().join("key")]).unwrap();
            assert_whole(&prefix);
            prefix.join("lib/deep/large").metadata().unwrap().ino()
        };
        let mut inodes: Vec<_> = thread::scope(|scope| {
            let racers: Vec<_> = (0..16).map(|_| scope.spawn(race)).collect();
            racers.into_iter().map(|racer| racer.join().unwrap()).collect()
        });
        inodes.dedup();
        assert_eq!(inodes.len(), 1);
        assert_eq!(fs::read_dir(cache.path().join("key/lib/deep")).unwrap().count(), 1);
    }

    #[test]
    fn removed_and_shortened_files_come_back() {
        let cache = tempfile::tempdir().unwrap();
        let prefixes = [cache.path().to_owned()];
        let prefix = unpack(SAMPLE, &prefixes).unwrap();
        fs::remove_file(prefix.join("small")).unwrap();
        fs::write(prefix.join("lib/deep/large"), "").unwrap();
        assert_whole(&unpack(SAMPLE, &prefixes).unwrap());
    }

    #[test]
    fn an_unwritable_cache_gives_way_to_the_next_or_is_named() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("file"), "").unwrap();
        let prefixes = [folder.path().join("file/key"), folder.path().join("key")];
        assert_eq!(unpack(SAMPLE, &prefixes).unwrap(), prefixes[1]);
        let message = unpack(SAMPLE, &prefixes[..1]).unwrap_err().to_string();
        assert!(message.contains("file/key': Not a directory"), "{message}");
        assert!(message.contains("set XDG_CACHE_HOME"), "{message}");
    }
}
