//! The plugins and the runtime that binaries from `cargo install` hold, and the cache that they are
//! unpacked into. `build.rs` decides what is embedded, which is nothing in a prefix's binaries.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use coretrace_driver_shim::{Environment, Error};

use crate::user_cache;

/// Each file's place under a prefix, and its contents.
type Files = [(&'static str, &'static [u8])];

// `FILES`, and `KEY`, which changes with them.
include!(concat!(env!("OUT_DIR"), "/embedded_assets.rs"));

/// This process's environment, with a prefix that holds the plugins and the runtime.
pub fn environment() -> Result<Environment, Error> {
    let mut environment = Environment::of_this_process()?;
    adopt(&mut environment)?;
    Ok(environment)
}

/// Points `environment` at the embedded files, if there are any. A prefix that happens to lie around
/// this binary may be older, or another user's.
pub fn adopt(environment: &mut Environment) -> Result<(), Error> {
    if !FILES.is_empty() {
        environment.prefix = unpack(FILES, &Vec::from_iter(user_cache::folders(KEY)))?;
    }
    Ok(())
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

/// Each file is compared on every run: cleaners of caches remove single files, and a damaged plugin
/// or runtime would fail far from the cause. It gets its name only when whole, so that racing
/// processes need no lock.
fn provide(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let is_damaged = match File::open(path) {
        Ok(found) if holds(&found, bytes) => return Ok(()),
        Ok(_) => true,
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    };
    let folder = path.parent().expect("a file in a prefix");
    fs::create_dir_all(folder)?;
    let mut draft =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    // The winner's file stays, as a build may already have noted its time.
    match if is_damaged { draft.persist(path) } else { draft.persist_noclobber(path) } {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

/// In pieces, as fresh memory for a whole library would cost more than reading it.
fn holds(mut file: &File, bytes: &[u8]) -> bool {
    let mut buffer = vec![0; 64 << 10];
    file.metadata().is_ok_and(|found| found.len() == bytes.len() as u64)
        && bytes.chunks(buffer.len()).all(|expected| {
            let piece = &mut buffer[..expected.len()];
            file.read_exact(piece).is_ok() && piece == expected
        })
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
    fn removed_shortened_and_changed_files_come_back() {
        let cache = tempfile::tempdir().unwrap();
        let prefixes = [cache.path().to_owned()];
        let prefix = unpack(SAMPLE, &prefixes).unwrap();
        fs::remove_file(prefix.join("small")).unwrap();
        fs::write(prefix.join("lib/deep/large"), "").unwrap();
        assert_whole(&unpack(SAMPLE, &prefixes).unwrap());

        let mut changed = SAMPLE[0].1.to_vec();
        *changed.last_mut().unwrap() ^= 1;
        fs::write(prefix.join("lib/deep/large"), changed).unwrap();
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
