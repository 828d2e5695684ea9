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

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Index {
    Constant(i64),
    Computed {
        /// See [`Expr::spelling`](crate::tree::Expr::spelling).
        spelling: u64,
        /// The variables and fields that it reads.
        inputs: Vec<SymbolId>,
        /// The one parameter that it is computed from. Callers know the element by that argument.
        parameter: Option<usize>,
    },
    Any,
}

/// What a call gives for one parameter.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Argument {
    Object(Path),
    Number(Index),
    Unknown,
}

/// Whether two paths that are not equal can lead to one lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Relation {
    Distinct,
    /// They are the same member of objects that nothing connects, or two pointers of one object.
    Siblings,
    MayAlias,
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
        matches!(self.root, Root::Opaque(_)) || self.has_computed_index()
    }

    pub(super) fn has_computed_index(&self) -> bool {
        self.indexes().any(|index| !matches!(index, Index::Constant(_)))
    }

    /// Two uses of it may be two locks even though no variable changed between them.
    pub(super) fn is_vague(&self) -> bool {
        self.root == ANY_OBJECT || self.indexes().any(|index| *index == Index::Any)
    }

    /// It is the same lock in every function.
    pub(super) fn is_particular(&self) -> bool {
        matches!(self.root, Root::Named { .. }) && !self.varies()
    }

    fn indexes(&self) -> impl Iterator<Item = &Index> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Element(index) => Some(index),
            Segment::Member(_) => None,
        })
    }

    /// What can be assigned to make it lead elsewhere.
    pub(super) fn inputs(&self) -> impl Iterator<Item = SymbolId> {
        let root = match &self.root {
            Root::Opaque(variable) => Some(*variable),
            Root::Named { link, .. } => link.is_indirect.then_some(link.symbol.id),
            Root::This | Root::Parameter(_) => None,
        };
        let pointers = self.segments.iter().filter_map(|segment| match segment {
            Segment::Member(link) => link.is_indirect.then_some(link.symbol.id),
            Segment::Element(_) => None,
        });
        root.into_iter().chain(pointers).chain(self.indexes().flat_map(Index::inputs).copied())
    }

    /// The two are members of one object.
    pub(super) fn is_beside(&self, other: &Path) -> bool {
        let [own, others] = [self, other].map(|path| path.segments.split_last().map(|it| it.1));
        self.root == other.root && !self.is_vague() && own.is_some() && own == others
    }

    pub(super) fn relation(&self, other: &Path) -> Relation {
        let is_borrowed = self.is_borrowed() || other.is_borrowed();
        let is_fixed = |path: &Path| {
            matches!(&path.root, Root::Named { link, .. } if !link.is_indirect)
                && path.stays_inside()
                && !path.varies()
        };
        let Some((own, others)) = self.declaration().zip(other.declaration()) else {
            let are_parameters = [self, other].iter().all(|it| it.is_parametric())
                && self.segments.is_empty()
                && other.segments.is_empty();
            return if are_parameters { Relation::Siblings } else { Relation::MayAlias };
        };
        let differ_in_index = self.root == other.root
            && self
                .segments
                .iter()
                .map(Segment::general)
                .eq(other.segments.iter().map(Segment::general));
        if own != others && !is_borrowed || is_fixed(self) && is_fixed(other) {
            Relation::Distinct
        } else if self.is_vague() || other.is_vague() || differ_in_index {
            Relation::MayAlias
        } else if own != others {
            let are_pointers = self.is_borrowed() && other.is_borrowed() && self.is_beside(other);
            if are_pointers { Relation::Siblings } else { Relation::MayAlias }
        } else if self.root == other.root || self.segments == other.segments {
            Relation::Siblings
        } else {
            Relation::MayAlias
        }
    }

    /// The lock is reached through a pointer or an accessor, so it has another name too.
    pub(super) fn is_borrowed(&self) -> bool {
        match (self.segments.last(), &self.root) {
            (Some(Segment::Member(link)), _) | (None, Root::Named { link, .. }) => link.is_indirect,
            _ => false,
        }
    }

    /// A callee's path, as its caller sees it.
    pub(super) fn in_caller(&self, receiver: Option<&Path>, arguments: &[Argument]) -> Path {
        let start = match self.root {
            Root::This => receiver.cloned(),
            Root::Parameter(index) => arguments.get(index).and_then(Argument::object).cloned(),
            Root::Named { .. } => Some(Path::new(self.root.clone())),
            Root::Opaque(_) => None,
        };
        let translate = |segment: &Segment| match segment {
            Segment::Element(Index::Computed { parameter: Some(index), .. }) => {
                match arguments.get(*index) {
                    Some(Argument::Number(number)) => Segment::Element(number.clone()),
                    _ => Segment::Element(Index::Any),
                }
            }
            _ => segment.general(),
        };
        self.segments.iter().map(translate).fold(start.unwrap_or(Path::new(ANY_OBJECT)), Path::then)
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

impl Index {
    pub fn inputs(&self) -> &[SymbolId] {
        match self {
            Index::Computed { inputs, .. } => inputs,
            Index::Constant(_) | Index::Any => &[],
        }
    }
}

impl Argument {
    pub fn object(&self) -> Option<&Path> {
        if let Argument::Object(path) = self { Some(path) } else { None }
    }

    /// The caller's parameter that is passed on as it is.
    pub fn parameter(&self) -> Option<usize> {
        match self {
            Argument::Number(Index::Computed { spelling, inputs, parameter }) => {
                parameter.filter(|_| *inputs == [*spelling])
            }
            _ => None,
        }
    }
}

impl Segment {
    fn general(&self) -> Segment {
        match self {
            Segment::Element(Index::Computed { .. }) => Segment::Element(Index::Any),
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
