//! Prepares the file for a run, and trims it afterwards.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use coretrace_abi::recording::{CHUNK_BYTES, MAGIC, VERSION, file};
use rustix::fs::{FallocateFlags, FlockOperation, fallocate, flock};
use rustix::process::{Resource, getrlimit};

pub struct Session(File);

impl Session {
    pub fn start(path: &Path, size: u64) -> Result<Session> {
        let shown = path.display();
        if let Ok(old) = fs::metadata(path) {
            let is_recording = || {
                let mut magic = [0; 8];
                File::open(path).and_then(|mut old| old.read_exact(&mut magic)).is_ok()
                    && magic == MAGIC.to_le_bytes()
            };
            ensure!(
                old.is_file() && (old.len() == 0 || is_recording()),
                "{shown} exists and is no recording; name another file with --output"
            );
        }
        let is_free = |old: File| flock(old, FlockOperation::NonBlockingLockExclusive).is_ok();
        ensure!(
            File::open(path).map_or(true, is_free),
            "another run is recording to {shown}; name another file with --output"
        );
        ensure!(
            getrlimit(Resource::Fsize).current.is_none_or(|limit| size <= limit),
            "`ulimit -f` allows no file as large as --max-size; lower that"
        );
        let folder = std::path::absolute(path)?.with_file_name("");
        let new = tempfile::NamedTempFile::new_in(folder)
            .with_context(|| format!("cannot write {shown}; name another file with --output"))?;
        // A full disk would otherwise kill the program, as it writes to the mapping.
        fallocate(&new, FallocateFlags::empty(), 0, size).with_context(|| {
            format!("cannot reserve room for {shown}; lower --max-size, or --output elsewhere")
        })?;
        flock(&new, FlockOperation::LockShared)?;
        let session = Session(new.persist(path)?);
        session.write(file::MAGIC, MAGIC)?;
        session.write(file::VERSION, VERSION)?;
        Ok(session)
    }

    fn write(&self, position: usize, word: u64) -> std::io::Result<()> {
        self.0.write_all_at(&word.to_le_bytes(), 8 * position as u64)
    }

    pub fn into_file(self) -> File {
        self.0
    }

    /// Does nothing, and returns false, while any process has the file mapped.
    pub fn finish(&self) -> Result<bool> {
        if flock(&self.0, FlockOperation::NonBlockingLockExclusive).is_err() {
            return Ok(false);
        }
        let mut taken = [0; 8];
        self.0.read_exact_at(&mut taken, 8 * file::CHUNKS_TAKEN as u64)?;
        let used = u64::from_le_bytes(taken).saturating_add(1).saturating_mul(CHUNK_BYTES as u64);
        let length = used.min(self.0.metadata()?.len());
        self.write(file::FINAL_LENGTH, length)?;
        self.0.set_len(length)?;
        flock(&self.0, FlockOperation::Unlock)?;
        Ok(true)
    }
}
