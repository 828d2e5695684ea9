//! What a journal says. It holds no address, size or process id, so a repeat has the same bytes.

use std::path::PathBuf;

use crate::kind::{CallWarning, Kind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// Checked code from this executable or library was loaded.
    Ran(PathBuf),
    /// This program went without some of its checks.
    Gap(PathBuf, Gap),
    Found(Event),
    /// A process of this program is to make a leak check.
    Started(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    /// It was linked without the runtime, so its heap is not ours.
    UncheckedHost,
    /// With the reason.
    NoLeakCheck(String),
    /// This executable or library has its own `malloc`, so the heap is not ours.
    OtherAllocator(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub problem: Problem,
    pub access: Option<Access>,
    /// The name of the variable that was accessed or released.
    pub variable: Option<String>,
    /// The process could not go on.
    pub is_fatal: bool,
    /// Each stack is innermost first, and empty if it does not apply.
    pub at: Vec<Frame>,
    pub allocation: Vec<Frame>,
    pub release: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// [`Kind::Leak`] is a block that is lost, directly or not.
    Error(Kind),
    /// An access that is this error, unless the program does something that cannot be seen.
    Suspected(Kind),
    Warning(CallWarning),
    /// A block that the program could still have released at its exit.
    Reachable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub function: Option<String>,
    pub position: Option<Position>,
    /// The executable or library.
    pub module: PathBuf,
    /// The address in the module's file, which is the same in every process.
    pub offset: u64,
    pub is_user_code: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// Absolute, unless the build mapped its folder to a relative one.
    pub file: PathBuf,
    /// Both are 0 when unknown.
    pub line: u32,
    pub column: u32,
}

impl Event {
    /// With no stacks yet.
    pub fn of(problem: Problem) -> Event {
        let [at, allocation, release] = Default::default();
        Event { problem, access: None, variable: None, is_fatal: false, at, allocation, release }
    }
}
