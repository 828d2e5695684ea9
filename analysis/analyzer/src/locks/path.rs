//! Names a lock by how the code reaches it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::tree::{Symbol, SymbolId};

/// Recursion over linked data would make paths grow without end.
const MAX_SEGMENTS: usize = 4;

/// A pointer and what it points to have the same path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Path {
    pub(super) root: Root,
    pub(super) segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Root {
    /// A static variable, a local object, or the result of an accessor such as `instance()`.
    Named {
        link: Link,
        /// A hash of the file that defines the variable, as two programs may each have a global of
        /// one name.
        home: Option<u64>,
    },
    This,
    Parameter(usize),
    /// An unknown object, which is told from others only within its function.
    Opaque(SymbolId),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Segment {
    /// A field, or an accessor's result.
    Member(Link),
    Element(Index),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Link {
    pub symbol: Symbol,
    /// It refers to an object that other paths may reach too.
    pub is_indirect: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Index {
    Constant(i64),
    /// An index that is not constant, known by its [spelling](crate::tree::Expr::spelling).
    Computed(u64),
    Any,
}

const ANY_OBJECT: Root = Root::Opaque(0);

impl Path {
    pub(super) fn new(root: Root) -> Path {
        Path { root, segments: Vec::new() }
    }

    pub(super) fn then(mut self, segment: Segment) -> Path {
        self.segments.push(segment);
        if self.segments.len() > MAX_SEGMENTS {
            self.segments.remove(0);
            self.root = ANY_OBJECT;
        }
        self
    }

    pub(super) fn starts_with(&self, prefix: &Path) -> bool {
        self.root == prefix.root && self.segments.starts_with(&prefix.segments)
    }

    /// The variable that it starts at, unless that is a parameter.
    pub(super) fn variable(&self) -> Option<SymbolId> {
        match &self.root {
            Root::Named { link, .. } => Some(link.symbol.id),
            Root::Opaque(variable) => Some(*variable),
            Root::This | Root::Parameter(_) => None,
        }
    }

    /// It leads to a part of the object that it starts at, and through no pointer.
    pub(super) fn stays_inside(&self) -> bool {
        !self
            .segments
            .iter()
            .any(|segment| matches!(segment, Segment::Member(link) if link.is_indirect))
    }

    /// Which lock it is depends on the caller.
    pub(super) fn is_parametric(&self) -> bool {
        matches!(self.root, Root::This | Root::Parameter(_))
    }

    /// It may be another lock each time round a loop.
    pub(super) fn varies(&self) -> bool {
        let varies = |segment: &Segment| {
            matches!(segment, Segment::Element(Index::Computed(_) | Index::Any))
        };
        matches!(self.root, Root::Opaque(_)) || self.segments.iter().any(varies)
    }

    /// The lock is reached through a pointer or an accessor, so it has another name too.
    pub(super) fn is_borrowed(&self) -> bool {
        match (self.segments.last(), &self.root) {
            (Some(Segment::Member(link)), _) | (None, Root::Named { link, .. }) => link.is_indirect,
            _ => false,
        }
    }

    /// A callee's path, as its caller sees it.
    pub(super) fn in_caller(&self, receiver: Option<&Path>, arguments: &[Option<Path>]) -> Path {
        let start = match self.root {
            Root::This => receiver.cloned(),
            Root::Parameter(index) => arguments.get(index).cloned().flatten(),
            Root::Named { .. } => Some(Path::new(self.root.clone())),
            Root::Opaque(_) => None,
        };
        self.segments
            .iter()
            .map(Segment::general)
            .fold(start.unwrap_or(Path::new(ANY_OBJECT)), Path::then)
    }

    /// Its name in the whole project: a particular lock, or else a member of any object of a class.
    /// `None` if nothing is known of it.
    pub fn node(&self) -> Option<Path> {
        let is_member = |segment: &Segment| matches!(segment, Segment::Member(_));
        let last_member = self.segments.iter().rposition(is_member);
        let crossing = self.segments[..last_member.unwrap_or(0)]
            .iter()
            .rposition(|segment| matches!(segment, Segment::Member(link) if link.is_indirect));
        let (root, start) = match &self.root {
            Root::Named { link, .. }
                if last_member.is_none() || !link.is_indirect && crossing.is_none() =>
            {
                (self.root.clone(), 0)
            }
            _ => {
                let after = crossing.map_or(0, |at| at + 1);
                (ANY_OBJECT, after + self.segments[after..].iter().position(is_member)?)
            }
        };
        Some(Path { root, segments: self.segments[start..].iter().map(Segment::general).collect() })
    }

    /// Whether this node stands for a member of any object, and the node `other` is one such
    /// member.
    pub fn generalizes(&self, other: &Path) -> bool {
        self.root == ANY_OBJECT && self != other && other.segments.ends_with(&self.segments)
    }

    /// The member or variable that is the lock itself.
    pub fn declaration(&self) -> Option<SymbolId> {
        let members = self.segments.iter().filter_map(|segment| match segment {
            Segment::Member(link) => Some(link),
            Segment::Element(_) => None,
        });
        let root = if let Root::Named { link, .. } = &self.root { Some(link) } else { None };
        root.into_iter().chain(members).next_back().map(|link| link.symbol.id)
    }
}

impl Segment {
    fn general(&self) -> Segment {
        match self {
            Segment::Element(Index::Computed(_)) => Segment::Element(Index::Any),
            _ => self.clone(),
        }
    }
}

/// Names the lock as findings do. It is meant only for [nodes](Path::node).
impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let is_named = matches!(self.root, Root::Named { .. });
        if let Root::Named { link, .. } = &self.root {
            out.write_str(&link.symbol.name)?;
        }
        self.segments.iter().enumerate().try_for_each(|(index, segment)| match segment {
            Segment::Member(link) if index == 0 && !is_named => out.write_str(&link.symbol.name),
            Segment::Member(link) => write!(out, ".{}", link.symbol.short_name()),
            Segment::Element(Index::Constant(value)) => write!(out, "[{value}]"),
            Segment::Element(_) => out.write_str("[]"),
        })
    }
}
