//! The children and temporary files that must go if this process ends early.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::{env, fs, io, process, thread};

use coretrace_findings::Draft;
use procfs_core::FromRead;
use procfs_core::process::Stat;
use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

use super::watchdog::Watchdog;

const PREFIX: &str = "coretrace-";

#[derive(Default)]
pub(super) struct Leftovers {
    pub groups: HashSet<Pid>,
    folders: HashSet<PathBuf>,
    drafts: Vec<PathBuf>,
    is_sweeping: bool,
    /// During a [`Sweep`], the folder that holds all temporary files, from the first one on.
    root: Option<(TempDir, Watchdog)>,
    pub is_ending: bool,
}

pub(super) fn leftovers() -> MutexGuard<'static, Leftovers> {
    static LEFTOVERS: LazyLock<Mutex<Leftovers>> = LazyLock::new(Mutex::default);
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While it lasts, temporary files go in one folder, which is removed however this process ends.
/// That takes a child process, so it does not suit a command that waits for all its descendants.
pub struct Sweep(());

impl Sweep {
    pub fn begin() -> Sweep {
        leftovers().is_sweeping = true;
        Sweep(())
    }
}

impl Drop for Sweep {
    fn drop(&mut self) {
        let mut leftovers = leftovers();
        leftovers.is_sweeping = false;
        leftovers.root = None;
    }
}

/// Returns the folder in which temporary files go.
pub fn scratch_root() -> io::Result<PathBuf> {
    leftovers().scratch_root()
}

/// A temporary folder that [`end_all`] also removes.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> io::Result<Scratch> {
        let mut leftovers = leftovers();
        let folder = TempDir::with_prefix_in(PREFIX, leftovers.scratch_root()?)?;
        leftovers.folders.insert(folder.path().to_owned());
        Ok(Scratch(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        leftovers().folders.remove(self.path());
    }
}

/// Opens a draft of `path`, whose temporary file [`end_all`] also removes.
pub fn draft(path: &Path) -> io::Result<Draft> {
    // A pipe may take for ever to open, and a signal must not wait for that.
    let held = (path.is_file() || !path.exists()).then(leftovers);
    let draft = Draft::of(path)?;
    held.unwrap_or_else(leftovers).drafts.extend(draft.temporary_file().map(Path::to_owned));
    Ok(draft)
}

/// Kills all that [`run`](super::run) is running, and lets it start no more. Call it just before
/// the process exits.
pub fn end_all() {
    leftovers().clear();
}

impl Leftovers {
    pub fn scratch_root(&mut self) -> io::Result<PathBuf> {
        if self.is_sweeping && self.root.is_none() {
            // Tools run in other folders, and `tempfile` makes the path absolute.
            let folder = TempDir::with_prefix(PREFIX)?;
            let watchdog = Watchdog::of_folder(folder.path())?;
            self.root = Some((folder, watchdog));
        }
        Ok(self.root.as_ref().map_or_else(env::temp_dir, |(folder, _)| folder.path().to_owned()))
    }

    fn clear(&mut self) {
        self.is_ending = true;
        for &group in &self.groups {
            _ = kill_process_group(group, Signal::KILL);
        }
        for folder in &self.folders {
            _ = fs::remove_dir_all(folder);
        }
        // The folder's watchdog stays, to remove whatever a dying tool still writes.
        if let Some((folder, _)) = &self.root {
            _ = fs::remove_dir_all(folder);
        }
        for draft in &self.drafts {
            _ = fs::remove_file(draft);
        }
    }
}

/// From now on, Ctrl-C and its like end all children and then this process.
pub fn exit_on_signals() -> io::Result<()> {
    let mut signals = Signals::new(ending_signals())?;
    thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            // The lock is held until the exit, so that no thread goes on to report its killed tool.
            let mut leftovers = leftovers();
            leftovers.clear();
            process::exit(128 + signal);
        }
    });
    Ok(())
}

/// Returns the signals that ask a process to end. Ignored ones are left out, since a handler would
/// undo `nohup`.
pub fn ending_signals() -> Vec<i32> {
    let ignored = Stat::from_file("/proc/self/stat").map_or(0, |stat| stat.sigignore);
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM]
        .into_iter()
        .filter(|n| ignored & (1 << (n - 1)) == 0)
        .collect()
}
