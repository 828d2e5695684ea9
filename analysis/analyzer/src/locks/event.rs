//! All that is kept of a function for the lock rules.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::path::{Argument, Path};
pub use crate::flow::Point;
use crate::flow::{Graph, Turn};
use crate::tree::{Symbol, SymbolId};

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Body {
    pub symbol: Symbol,
    pub file: PathBuf,
    pub(super) at: Point,
    /// The last statement that does anything.
    pub(super) last_action: Option<Point>,
    pub role: Role,
    pub has_result: bool,
    /// Callers in other units see only its declaration, which may not say so.
    pub(super) never_returns: bool,
    pub(super) overrides: Vec<SymbolId>,
    /// The objects that it creates, and where.
    pub(super) births: Vec<(SymbolId, Point)>,
    /// The parameters that it branches on.
    pub(super) tested_parameters: Vec<usize>,
    /// The locks that a cleanup handler, a lambda or a library may unlock.
    pub(super) handed_on: Vec<Path>,
    pub(super) initializations: Vec<Initialization>,
    pub(super) graph: Graph<Event>,
}

/// A POSIX or C11 mutex is made, by a call or by a static variable's definition.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Initialization {
    pub lock: Path,
    /// See [`Mutex::field`].
    pub field: Option<SymbolId>,
    /// It is certainly not recursive.
    pub is_plain: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Role {
    Plain,
    /// The object under construction owns the locks that the function takes.
    Constructor,
    /// Its thread-safety attributes say that it returns holding a lock.
    DeclaredToLock,
    Lambda,
}

/// The number of variables in scope before one was declared.
pub(super) type Slot = u32;

/// The slot that owns the locks about to be assigned to a guard, which still has its old ones.
pub(super) const INCOMING: Slot = Slot::MAX;

/// Tells the acquisitions, releases and calls of one body apart, even within a macro.
pub(super) type Number = u32;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Event {
    Acquire(Acquire),
    /// The lock call just made has returned an error.
    Fail(Path),
    /// An attempt to take the lock has failed.
    Miss(Path),
    Release(Release),
    /// A guard takes over a lock that is already held.
    Adopt(Path, Owner),
    /// The owners of the locks at or below this path become unknown.
    Havoc(Path),
    Destroy(Path),
    /// A variable or field changes, so the paths that read it lead to other locks from here on.
    Rebind(SymbolId, Point),
    Call(Call),
    /// On this path the call gave something other than zero, or it gave zero.
    Outcome(Number, bool),
    /// A guard's locks pass to another owner. A temporary one releases them.
    MoveGuard(Slot, Owner),
    /// The guards from this slot on are destroyed.
    ScopeEnd(Slot),
    Turn(Turn<Point>),
    Exit {
        at: Point,
        is_throw: bool,
    },
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Acquire {
    pub number: Number,
    /// The locks. If there are several, they are taken without deadlock, as by `std::lock`.
    pub locks: Vec<(Path, Owner, Mutex)>,
    pub at: Point,
    pub is_shared: bool,
    /// False for an attempt, which cannot deadlock.
    pub waits: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Release {
    pub number: Number,
    pub lock: Path,
    /// See [`Mutex::field`].
    pub field: Option<SymbolId>,
    pub at: Point,
    /// The local guard that is told to unlock.
    pub guard: Option<Slot>,
    /// A standard guard unlocks, and so knows not to do it again.
    pub is_by_guard: bool,
}

/// What a lock operation shows of its mutex.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Mutex {
    pub kind: MutexKind,
    /// The field that the operation names. All that is inside a mutex class has one path.
    pub field: Option<SymbolId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum MutexKind {
    /// Its type cannot be locked twice by one thread.
    Plain,
    /// Its [initialization](Initialization) decides.
    AsInitialized,
    /// It is of the kind that this method locks.
    AsMethod(SymbolId),
    MayBeRecursive,
}

/// Who releases a lock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Owner {
    /// The function must call `unlock`.
    Function,
    /// Code that cannot be followed.
    Unknown,
    /// A temporary guard.
    Temporary,
    Variable(Slot),
    /// A guard that is returned, or is a member of the object being constructed.
    Outliving,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Call {
    pub number: Number,
    pub callee: SymbolId,
    pub receiver: Option<Path>,
    pub arguments: Vec<Argument>,
    pub at: Point,
    /// The owner of the result's locks, in case the result is a guard.
    pub owner: Owner,
    pub kind: CallKind,
    /// An [`Event::Outcome`] follows.
    pub is_tested: bool,
    /// The result is a number that is stored, so later tests may tell apart what is not zero.
    pub is_stored_number: bool,
    /// If no unit has the callee's body, its name decides whether it may release locks.
    pub is_named_like_release: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum CallKind {
    Direct,
    InNewThread,
    /// A call of a destructor. The locks that a guard releases are modelled by its scope instead.
    Destruction,
}

impl Call {
    /// One of the callee's paths, as the caller sees it.
    pub fn translate(&self, path: &Path) -> Path {
        path.in_caller(self.receiver.as_ref(), &self.arguments)
    }
}

impl Event {
    pub fn can_affect_locks(&self) -> bool {
        use Event::*;
        matches!(self, Acquire(_) | Release(_) | Adopt(..) | Destroy(_) | Call(_))
    }

    /// The number of an acquisition or a call.
    pub fn operation(&self) -> Option<Number> {
        match self {
            Event::Acquire(Acquire { number, .. }) | Event::Call(Call { number, .. }) => {
                Some(*number)
            }
            _ => None,
        }
    }

    pub fn paths_mut(&mut self) -> Vec<&mut Path> {
        match self {
            Event::Acquire(acquire) => acquire.locks.iter_mut().map(|(path, ..)| path).collect(),
            Event::Release(Release { lock: path, .. })
            | Event::Adopt(path, _)
            | Event::Destroy(path)
            | Event::Fail(path)
            | Event::Miss(path)
            | Event::Havoc(path) => vec![path],
            Event::Call(call) => {
                let objects = call.arguments.iter_mut().filter_map(|argument| match argument {
                    Argument::Object(path) => Some(path),
                    _ => None,
                });
                call.receiver.iter_mut().chain(objects).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Body {
    pub(super) fn calls(&self) -> impl Iterator<Item = &Call> {
        let events = self.graph.events();
        events.filter_map(|event| if let Event::Call(call) = event { Some(call) } else { None })
    }

    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut Path> {
        let initialized = self.initializations.iter_mut().map(|it| &mut it.lock);
        let in_events = self.graph.events_mut().flat_map(Event::paths_mut);
        in_events.chain(&mut self.handed_on).chain(initialized)
    }
}
