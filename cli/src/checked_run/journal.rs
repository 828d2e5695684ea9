//! Prepares the file that checked processes append to, and reads it back.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use coretrace_abi::journal::{self, Contents, Flaw, Locator};
use rustix::fs::{FallocateFlags, FlockOperation, fallocate, flock};
use rustix::process::{Resource, getrlimit};

use crate::process::Scratch;

/// Repeats take no space, so this size holds some ten thousand different backtraces.
const SIZE: u64 = 32 << 20;

/// Tests may run as other users, so anyone may write the file. Its random name keeps strangers out.
const SECRET_LENGTH: usize = 24;
const UNLISTABLE: u32 = 0o711;
const WRITABLE_BY_ALL: u32 = 0o666;

pub struct Journal {
    file: File,
    path: PathBuf,
    _folder: Scratch,
}

pub struct Reading {
    pub contents: Contents,
    /// Programs that gave up or could not use the journal, each with its reason.
    pub failure_notes: Vec<(String, String)>,
}

impl Journal {
    pub fn new() -> Result<Journal> {
        let megabytes = SIZE >> 20;
        ensure!(
            getrlimit(Resource::Fsize).current.is_none_or(|limit| SIZE <= limit),
            "`ulimit -f` allows no file of {megabytes} MB, which the findings need; raise it"
        );
        let create = || -> std::io::Result<_> {
            let folder = Scratch::new()?;
            let open_up =
                |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode));
            open_up(folder.path(), UNLISTABLE)?;
            let (mut file, path) = (tempfile::Builder::new().prefix(journal::NAME_PREFIX))
                .rand_bytes(SECRET_LENGTH)
                .tempfile_in(folder.path())?
                .keep()?;
            // A full disk would otherwise kill a program, as it writes to its mapping.
            fallocate(&file, FallocateFlags::empty(), 0, SIZE)?;
            file.write_all(&journal::header())?;
            File::create_new(failure_notes_of(&path))?;
            open_up(&path, WRITABLE_BY_ALL)?;
            open_up(&failure_notes_of(&path), WRITABLE_BY_ALL)?;
            Ok(Journal { file, path, _folder: folder })
        };
        create().with_context(|| {
            let folder = std::env::temp_dir().display().to_string();
            format!("cannot reserve {megabytes} MB in {folder}; set TMPDIR to another folder")
        })
    }

    pub fn offer_to(&self, command: &mut Command) {
        command.env(journal::VARIABLE, &self.path);
    }

    /// The command's soft limit on file locks must be this, for processes that lose their
    /// environment.
    pub fn limit_on_locks(&self) -> u64 {
        Locator { process: std::process::id(), descriptor: self.file.as_raw_fd() as u32 }.to_limit()
    }

    /// Whether a process that could still append to it is alive.
    pub fn is_in_use(&self) -> bool {
        let is_taken = flock(&self.file, FlockOperation::NonBlockingLockExclusive)
            == Err(rustix::io::Errno::WOULDBLOCK);
        let _ = flock(&self.file, FlockOperation::Unlock);
        is_taken
    }

    /// Counts the processes that have loaded checked code so far.
    pub fn processes(&self) -> Option<u64> {
        let mut header = [0; journal::HEADER_SIZE];
        self.file.read_exact_at(&mut header, 0).ok().map(|()| journal::processes(&header))
    }

    pub fn read(self) -> Reading {
        let (file, mut bytes) = (&self.file, vec![0; SIZE as usize]);
        let is_whole = file.read_exact_at(&mut bytes, 0).is_ok();
        // Processes that started after its removal could not find it.
        let has_name = file.metadata().is_ok_and(|metadata| metadata.nlink() > 0);
        let mut contents = journal::read(&bytes);
        let failure_notes = fs::read(failure_notes_of(&self.path));
        if !(is_whole && has_name && failure_notes.is_ok()) {
            contents.flaws.push(Flaw::Damaged);
        }
        let failure_notes = failure_notes.unwrap_or_default();
        let text = String::from_utf8_lossy(&failure_notes);
        let mut parts = text.split_terminator('\0').map(str::to_owned);
        let pair = || Some((parts.next()?, parts.next().unwrap_or_default()));
        Reading { contents, failure_notes: std::iter::from_fn(pair).collect() }
    }
}

fn failure_notes_of(journal: &Path) -> PathBuf {
    let mut path = journal.as_os_str().to_owned();
    path.push(journal::FAILURE_NOTES_SUFFIX);
    path.into()
}
