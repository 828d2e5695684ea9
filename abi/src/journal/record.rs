//! What a journal says. It holds no address, size or process id, so a repeat has the same bytes.
//!
//! Fields and variants are encoded by position, so any change here needs a new version of the journal.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::kind::{CallWarning, Kind};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    /// Checked code from this executable or library was loaded.
    Ran(#[serde(with = "raw_path")] PathBuf),
    /// This program went without some of its checks.
    Gap(#[serde(with = "raw_path")] PathBuf, Gap),
    Found(Event),
    /// A process of this program is to make a leak check.
    Started(#[serde(with = "raw_path")] PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gap {
    /// The program was linked without the runtime, so its heap is not ours.
    UncheckedHost,
    /// The leak check could not be made, for this reason.
    NoLeakCheck(String),
    /// This executable or library has its own `malloc`, so the heap is not ours.
    OtherAllocator(#[serde(with = "raw_path")] PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub problem: Problem,
    pub access: Option<Access>,
    /// The name of the variable that was accessed or released.
    pub variable: Option<String>,
    /// The process could not go on.
    pub is_fatal: bool,
    /// The backtrace of the error. Each backtrace starts at the innermost call, and is empty if it
    /// does not apply.
    pub at: Vec<Frame>,
    pub allocation: Vec<Frame>,
    pub release: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Problem {
    /// [`Kind::Leak`] is a block that is lost, directly or not.
    Error(Kind),
    /// An access that is this error, unless the program does something that cannot be seen.
    Suspected(Kind),
    Warning(CallWarning),
    /// A block that the program could still have released at its exit.
    Reachable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub function: Option<String>,
    pub position: Option<Position>,
    /// The executable or library.
    #[serde(with = "raw_path")]
    pub module: PathBuf,
    /// The address in the module's file, which is the same in every process.
    pub offset: u64,
    pub is_user_code: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The path is absolute, unless the build mapped its folder to a relative one.
    #[serde(with = "raw_path")]
    pub file: PathBuf,
    /// The line and the column are 0 when unknown.
    pub line: u32,
    pub column: u32,
}

impl Event {
    /// Makes an event that has no backtraces yet.
    pub fn of(problem: Problem) -> Event {
        let [at, allocation, release] = Default::default();
        Event { problem, access: None, variable: None, is_fatal: false, at, allocation, release }
    }
}

/// Stores a path as an OS string, because serde refuses a path that is not UTF-8.
mod raw_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}
