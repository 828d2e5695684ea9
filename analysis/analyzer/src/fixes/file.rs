//! Rewrites a source file.
//!
//! It is written in place, as a new file would lack its hard links, owner and access rights. A copy
//! of the old contents lies beside it until the new ones are on the disk.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

pub const CHANGED: &str = "it has changed since it was analyzed";

pub fn replace(path: &Path, old: &[u8], new: &[u8]) -> Result<()> {
    // The system would let root write to it all the same.
    ensure!(!path.metadata()?.permissions().readonly(), "it is read-only");
    let mut file = File::options().read(true).write(true).open(path)?;
    let backup = backup(path, old).context("cannot keep a copy beside it")?;
    // Two runs must not both find the old contents.
    rustix::fs::flock(&file, rustix::fs::FlockOperation::LockExclusive).ok();
    let mut current = Vec::new();
    file.read_to_end(&mut current)?;
    ensure!(current == old, CHANGED);
    let Err(error) = overwrite(&file, new) else { return Ok(()) };
    if overwrite(&file, old).is_ok() {
        return Err(error.into());
    }
    Err(anyhow!("{error}; what it held is in '{}'", backup.keep()?.display()))
}

fn backup(path: &Path, contents: &[u8]) -> io::Result<tempfile::TempPath> {
    let path = path.canonicalize()?;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
    let mut copy = tempfile::Builder::new().prefix(name).suffix(".orig").tempfile_in(folder)?;
    copy.write_all(contents)?;
    copy.as_file().sync_all()?;
    Ok(copy.into_temp_path())
}

fn overwrite(file: &File, contents: &[u8]) -> io::Result<()> {
    file.write_all_at(contents, 0)?;
    file.set_len(contents.len() as u64)?;
    file.sync_all()
}
