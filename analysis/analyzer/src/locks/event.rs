//! All that is kept of a function for the lock rules.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::path::Path;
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
    pub(super) graph: Graph<Event>,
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

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Event {
    Acquire(Acquire),
    Release(Path),
    /// A guard takes over a lock that is already held.
    Adopt(Path, Owner),
    /// The owners of the locks at or below this path become unknown.
    Havoc(Path),
    Call(Call),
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

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Acquire {
    /// The locks. If there are several, they are taken without deadlock, as by `std::lock`.
    pub locks: Vec<(Path, Owner)>,
    pub at: Point,
    pub is_shared: bool,
    /// False for an attempt, which cannot deadlock.
    pub waits: bool,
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

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Call {
    pub callee: SymbolId,
    pub receiver: Option<Path>,
    pub arguments: Vec<Option<Path>>,
    pub at: Point,
    /// The owner of the result's locks, in case the result is a guard.
    pub owner: Owner,
    pub kind: CallKind,
    /// The result may say that the callee failed to lock.
    pub is_tested: bool,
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
        matches!(self, Event::Acquire(_) | Event::Release(_) | Event::Adopt(..) | Event::Call(_))
    }

    pub fn paths_mut(&mut self) -> Vec<&mut Path> {
        match self {
            Event::Acquire(acquire) => acquire.locks.iter_mut().map(|(path, _)| path).collect(),
            Event::Release(path) | Event::Adopt(path, _) | Event::Havoc(path) => vec![path],
            Event::Call(call) => {
                call.receiver.iter_mut().chain(call.arguments.iter_mut().flatten()).collect()
            }
            _ => Vec::new(),
        }
    }
}
