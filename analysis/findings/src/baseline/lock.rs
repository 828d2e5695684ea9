//! Makes the updates of one baseline take turns.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use rustix::fs::{FlockOperation, flock};

use crate::save;

/// The lock on a baseline. It is held on a file of its own, since the user's script may hold one on
/// the baseline or its folder.
pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    pub fn beside(baseline: &Path) -> io::Result<Lock> {
        let real = baseline.canonicalize().or_else(|_| path::absolute(baseline))?;
        let (folder, name) =
            real.parent().zip(real.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
        let path = folder.join(format!(".{}.coretrace-lock", name.display()));
        loop {
            // Another user's file may only be readable, which is enough on a local disk.
            let file = (File::options().append(true).create(true).open(&path))
                .or_else(|error| File::open(&path).map_err(|_| save::explain(error, folder)))?;
            rustix::io::retry_on_intr(|| flock(&file, FlockOperation::LockExclusive))?;
            // The last holder removed its file, so a lock on that one keeps nobody out.
            let locked = file.metadata()?.ino();
            if path.metadata().is_ok_and(|current| current.ino() == locked) {
                return Ok(Lock { path, _file: file });
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
