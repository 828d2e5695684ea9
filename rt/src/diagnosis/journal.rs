//! Hands findings to `coretrace run` as data, through the file of [`coretrace_abi::journal`].

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

use coretrace_abi::journal::{DueChecks, Event, Frame, Gap, Position, Problem, Record, Writer};
use coretrace_abi::kind::CallWarning;
use coretrace_abi::paths::lexically_normal;

use super::symbols::{self, Backtrace};
use crate::base::features::Feature;
use crate::base::{failure_note, log, modules, settings};
use crate::sys::cpu::Caller;
use crate::sys::file::{self, LONGEST_PATH};
use crate::sys::process;

static JOURNAL: OnceLock<Writer<'static>> = OnceLock::new();

static DUE_CHECKS: OnceLock<DueChecks<'static>> = OnceLock::new();
static IS_CHECK_DUE: AtomicBool = AtomicBool::new(false);

pub fn is_open() -> bool {
    JOURNAL.get().is_some()
}

/// Finds the journal, if a command above this process keeps one.
pub fn join() {
    let mut buffer = [0; LONGEST_PATH];
    let path = match settings::get().journal.as_deref() {
        Some(path) => path,
        None => match failure_note::locate_journal(&mut buffer) {
            Some(Ok(path)) => path,
            Some(Err(error)) => return give_up(&format!("cannot find its journal: {error}")),
            None => return,
        },
    };
    match open(path) {
        Ok(writer) => _ = JOURNAL.set(writer),
        Err(error) => give_up(&format!("cannot use {}: {error}", path.display())),
    }
}

fn give_up(reason: &str) {
    failure_note::leave(reason);
    log::warning(format_args!("`coretrace run` will not get this process's findings: {reason}"));
}

/// The path of the executable as it was at start-up, since the process may change its root.
fn program() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| process::executable_path(&mut [0; LONGEST_PATH]).to_owned());
    &PROGRAM
}

fn open(path: &Path) -> io::Result<Writer<'static>> {
    Writer::join(file::map_shared(path)?)
        .ok_or_else(|| io::Error::other("it is no journal of this program's CoreTrace"))
}

fn append(record: impl FnOnce() -> Record) {
    if let Some(journal) = JOURNAL.get() {
        journal.append(&record());
    }
}

/// Runs `prepare`, and has the journal show a missing record if the process ends meanwhile. Symbolizing
/// takes long enough for another thread to end it.
pub fn pending<R>(prepare: impl FnOnce() -> R) -> R {
    match JOURNAL.get() {
        Some(journal) => journal.pending(prepare),
        None => prepare(),
    }
}

/// Call for each object file, once it is registered. Code that is only traced does not count.
pub fn note_module(address: usize, wants_leak_check: bool) {
    static IS_COUNTED: AtomicBool = AtomicBool::new(false);
    let checks = [Feature::Bounds, Feature::Alloc, Feature::VtableDiag];
    if let Some(journal) = JOURNAL.get()
        && checks.into_iter().any(Feature::is_in_effect)
        && let Some(image) = modules::image_at(address, None)
    {
        // The loader keeps a library's path as it was given.
        let path = image.display_path();
        journal.append(&Record::Ran(std::path::absolute(&path).unwrap_or(path)));
        if !IS_COUNTED.swap(true, Relaxed) {
            journal.count_process();
            let due_checks = journal.due_checks(program());
            if wants_leak_check {
                DUE_CHECKS.get_or_init(|| due_checks);
                expect_leak_check();
            }
        }
    }
}

/// Has the command warn if this process ends before [`settle_leak_check`].
pub fn expect_leak_check() {
    if let Some(due) = DUE_CHECKS.get() {
        due.add_one();
    }
    IS_CHECK_DUE.store(true, Relaxed);
}

/// Notes that the leak check was made or is not needed, and says whether one was due.
pub fn settle_leak_check() -> bool {
    let was_due = IS_CHECK_DUE.swap(false, Relaxed);
    let Some(due) = DUE_CHECKS.get().filter(|_| was_due) else { return false };
    due.remove_one();
    true
}

pub fn note_gap(gap: impl FnOnce() -> Gap) {
    append(|| Record::Gap(program().to_owned(), gap()));
}

/// Appends a finding. `event` runs only if there is a journal.
pub fn note_finding(event: impl FnOnce() -> Event) {
    append(|| Record::Found(event()));
}

pub fn note_warning(warning: CallWarning, caller: Caller) {
    pending(|| {
        symbols::with_live_backtrace(caller, |symbolizer, return_addresses| {
            let at = frames(&symbolizer.symbolize(return_addresses, None));
            note_finding(|| Event { at, ..Event::of(Problem::Warning(warning)) });
        })
    });
}

/// The frames in the journal's form. One that repeats, as in a runaway recursion, is stored once.
pub fn frames(backtrace: &Backtrace) -> Vec<Frame> {
    let stored = |frame: &symbols::Frame| Frame {
        function: frame.function.clone(),
        position: frame.position.as_ref().map(|at| Position {
            file: lexically_normal(&at.compile_dir.join(&at.file)),
            line: at.line,
            column: at.column.unwrap_or(0),
        }),
        module: frame.module.clone(),
        offset: frame.offset as u64,
        is_user_code: frame.is_user_code,
    };
    let mut frames: Vec<_> = backtrace.0.iter().map(stored).collect();
    frames.dedup();
    frames
}
