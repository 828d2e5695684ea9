//! Hands findings to `coretrace run` as data, through the file of [`coretrace_abi::journal`].

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

use coretrace_abi::journal::{
    Access, DueChecks, Event, Frame, Gap, Position, Problem, Record, Writer,
};
use coretrace_abi::kind::{CallWarning, Kind};
use coretrace_abi::paths::lexically_normal;
use coretrace_abi::symbols::Direction;
use rustix::fs::{FlockOperation, flock};

use super::symbolizer::{self, Stack, Symbolizer};
use super::{Action, Report, demangle, with_reporter};
use crate::base::features::Feature;
use crate::base::{failure_note, log, modules, settings};
use crate::memory::heap::Reach;
use crate::memory::object::Storage;
use crate::sys::cpu::{Caller, Touch};
use crate::sys::memory;
use crate::tools::leaks::{self, Leak, Tally};

static JOURNAL: OnceLock<Writer<'static>> = OnceLock::new();

static DUE_CHECKS: OnceLock<DueChecks<'static>> = OnceLock::new();
static IS_CHECK_DUE: AtomicBool = AtomicBool::new(false);

pub fn is_open() -> bool {
    JOURNAL.get().is_some()
}

/// Finds the journal, if a command above this process keeps one.
pub fn join() {
    let mut buffer = [0; size_of::<failure_note::PathBuffer>()];
    let path = match settings::get().journal.as_deref() {
        Some(path) => path,
        None => match failure_note::locate_journal(&mut buffer) {
            Some(Ok(path)) => Path::new(OsStr::from_bytes(path)),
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

/// As it was at start-up, since the process may change its root.
fn program() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let path = rustix::fs::readlink(c"/proc/thread-self/exe", []).unwrap_or_default();
        OsStr::from_bytes(path.as_bytes()).into()
    });
    &PROGRAM
}

fn open(path: &Path) -> io::Result<Writer<'static>> {
    let file = File::options().read(true).write(true).open(path)?;
    // The mapping keeps the lock, which tells the command that a process may still find more.
    // The command's test for that holds us up for an instant.
    rustix::io::retry_on_intr(|| flock(&file, FlockOperation::LockShared))?;
    Writer::join(memory::share(&file, file.metadata()?.len() as usize)?)
        .ok_or_else(|| io::Error::other("it is no journal of this program's CoreTrace"))
}

fn append(record: impl FnOnce() -> Record) {
    JOURNAL.get().inspect(|journal| journal.append(&record()));
}

/// Finding a stack's lines takes long enough for another thread to end the process meanwhile.
pub fn pending<R>(prepare: impl FnOnce() -> R) -> R {
    match JOURNAL.get() {
        Some(journal) => journal.pending(prepare),
        None => prepare(),
    }
}

/// Call for each object file, once it is registered. Code that is only traced does not count.
pub fn note_module(address: usize) {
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
            if leaks::are_wanted() {
                DUE_CHECKS.get_or_init(|| due_checks);
                expect_leak_check();
            }
        }
    }
}

/// Has the command warn if this process ends before [`settle_leak_check`].
pub fn expect_leak_check() {
    DUE_CHECKS.get().inspect(|due| due.add_one());
    IS_CHECK_DUE.store(true, Relaxed);
}

/// Says whether a check was due.
pub fn settle_leak_check() -> bool {
    let was_due = IS_CHECK_DUE.swap(false, Relaxed);
    DUE_CHECKS.get().filter(|_| was_due).inspect(|due| due.remove_one()).is_some()
}

pub fn note_gap(gap: impl FnOnce() -> Gap) {
    append(|| Record::Gap(program().to_owned(), gap()));
}

pub(super) fn note_error(report: &Report, is_fatal: bool) {
    let finding = &report.finding;
    let access = match finding.action {
        Action::Access { direction: Direction::Read, .. }
        | Action::Fault { touch: Some(Touch::Read), .. } => Some(Access::Read),
        Action::Access { direction: Direction::Write, .. }
        | Action::Fault { touch: Some(Touch::Write), .. } => Some(Access::Write),
        Action::Copy { .. } | Action::Release(_) | Action::Fault { .. } => None,
    };
    let variable = finding.object.as_ref().and_then(|object| match &object.storage {
        Storage::Local { variable, .. } | Storage::Global(variable) => Some(variable.name),
        _ => None,
    });
    append(|| {
        Record::Found(Event {
            problem: match finding.doubt() {
                Some(_) => Problem::Suspected(finding.kind),
                None => Problem::Error(finding.kind),
            },
            access,
            variable: variable.filter(|name| !name.is_empty()).map(demangle),
            is_fatal,
            at: frames(&report.access),
            allocation: frames(&report.allocation),
            release: frames(&report.release),
        })
    });
}

pub fn note_warning(warning: CallWarning, caller: Caller) {
    pending(|| {
        with_reporter(Some(caller), |reporter, addresses| {
            let at = frames(&reporter.symbolizer.stack(addresses, None));
            append(|| Record::Found(Event { at, ..Event::of(Problem::Warning(warning)) }));
        })
    });
}

pub(super) fn note_leaks(tally: &Tally, symbolizer: &mut Symbolizer) {
    for Leak { reach, trace, .. } in tally.groups.iter().map(|group| group.largest) {
        let is_lost = reach != Reach::Reachable;
        let problem = if is_lost { Problem::Error(Kind::Leak) } else { Problem::Reachable };
        append(|| {
            let allocation = frames(&symbolizer.stack(trace.frames(), Some(trace)));
            Record::Found(Event { allocation, ..Event::of(problem) })
        });
    }
}

/// A frame that repeats, as in a runaway recursion, is stored once.
fn frames(stack: &Stack) -> Vec<Frame> {
    let stored = |frame: &symbolizer::Frame| Frame {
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
    let mut frames: Vec<_> = stack.0.iter().map(stored).collect();
    frames.dedup();
    frames
}
