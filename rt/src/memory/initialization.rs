//! Keeps the globals that a source file initializes at run time off limits to other files' initializers.
//!
//! A unit's variables are marked from the time that its image is loaded until its first initializer
//! starts. Under the strict rule, they are marked again while the rest of the image is initialized. So
//! each step paints one unit, and not all the others.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::hook;
use coretrace_abi::shadow::Mark;
use coretrace_abi::variable::UnitRecord;

use crate::base::lock::{Lock, RawLock};
use crate::base::settings::{self, Strictness};
use crate::memory::globals::Global;
use crate::memory::{ranges, shadow};
use crate::sys::thread;

/// While this is set, checked code also checks the accesses that it knows to be in bounds.
#[unsafe(export_name = hook!(checks_initialization))]
static HAS_MARKS: AtomicBool = AtomicBool::new(false);

/// The record of one source file, or null for one with no variables.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Unit(usize);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Waiting,
    /// Its variables have no marks.
    Open,
    /// An initializer of its own has run, but the order between files is unspecified.
    Closed,
}

struct Progress {
    units: BTreeMap<Unit, Stage>,
    unfinished: usize,
    has_begun: bool,
    /// Whether a library was loaded in the midst of it all, which may rely on what has run so far.
    is_interrupted: bool,
    /// More than one initializer runs if one of them loads a library.
    running: usize,
}

static PROGRESS: Lock<Progress> = Lock::new(Progress {
    units: BTreeMap::new(),
    unfinished: 0,
    has_begun: false,
    is_interrupted: false,
    running: 0,
});

pub fn lock() -> &'static RawLock {
    PROGRESS.raw()
}

fn with_progress(step: impl FnOnce(&mut Progress)) {
    if settings::get().initialization_order != Strictness::Off {
        PROGRESS.with(step);
    }
}

impl Unit {
    fn variables(self) -> impl Iterator<Item = Global> {
        // SAFETY: only checked code makes a unit, from its record. An image stays loaded until its
        // initializers have run, and `finish` forgets the units that may outlive that.
        let count = unsafe { (self.0 as *const UnitRecord).as_ref() }.map_or(0, |it| it.count);
        let distances = (self.0 + size_of::<UnitRecord>()) as *const isize;
        // SAFETY: that many distances follow, and each leads to a record.
        (0..count as usize)
            .map(move |n| unsafe { Global::read(self.0.wrapping_add_signed(*distances.add(n))) })
    }

    /// A redzone's mark inside a variable can mean nothing else.
    fn paint(self, stage: Stage) {
        for Global { range, .. } in self.variables() {
            match stage {
                Stage::Open => shadow::paint_object(range),
                Stage::Waiting | Stage::Closed => shadow::paint_mark(range, Mark::GlobalRedzone),
            }
        }
    }

    pub fn declare(self) {
        with_progress(|progress| {
            self.paint(Stage::Waiting);
            progress.units.insert(self, Stage::Waiting);
            progress.unfinished += 1;
            progress.is_interrupted |= progress.has_begun;
            HAS_MARKS.store(true, Relaxed);
        });
    }

    pub fn enter_initializer(self) {
        with_progress(|progress| {
            progress.running += 1;
            progress.has_begun = progress.unfinished > 0;
            progress.advance(self, Stage::Open);
        });
    }

    pub fn leave_initializer(self) {
        with_progress(|progress| {
            progress.running = progress.running.saturating_sub(1);
            if settings::get().initialization_order == Strictness::Strict
                && !progress.is_interrupted
                && thread::is_alone()
            {
                progress.advance(self, Stage::Closed);
            }
        });
    }

    pub fn finish(self) {
        with_progress(|progress| {
            // A library that interrupted the others may be gone before they are finished.
            if progress.units.get(&self) != Some(&Stage::Closed) {
                progress.advance(self, Stage::Open);
                progress.units.remove(&self);
            }
            progress.unfinished = progress.unfinished.saturating_sub(1);
            progress.has_begun = progress.unfinished > 0;
            if progress.unfinished == 0 {
                std::mem::take(&mut progress.units)
                    .into_keys()
                    .for_each(|it| it.paint(Stage::Open));
                progress.is_interrupted = false;
                HAS_MARKS.store(false, Relaxed);
            }
        });
    }
}

impl Progress {
    fn advance(&mut self, unit: Unit, stage: Stage) {
        if let Some(current) = self.units.get_mut(&unit).filter(|current| **current != stage) {
            *current = stage;
            unit.paint(stage);
        }
    }
}

/// What the marks on a variable mean for an access inside it.
pub enum Verdict {
    TooEarly(Global),
    Allowed,
}

/// Judges an access that lies in a marked variable, and no other.
pub fn judge(address: usize, size: usize) -> Option<Verdict> {
    if !HAS_MARKS.load(Relaxed) {
        return None;
    }
    PROGRESS.with(|Progress { units, running, is_interrupted, .. }| {
        let mut marked = units.iter().filter(|(_, stage)| **stage != Stage::Open);
        let (global, stage) = marked.find_map(|(unit, &stage)| {
            Some((unit.variables().find(|it| ranges::encloses(&it.range, address, size))?, stage))
        })?;
        let is_early = match stage {
            // A thread or a library that an initializer starts may rely on what has run so far.
            Stage::Closed => *running == 1 && !*is_interrupted && thread::is_alone(),
            _ => *running > 0,
        };
        Some(if is_early { Verdict::TooEarly(global) } else { Verdict::Allowed })
    })
}
