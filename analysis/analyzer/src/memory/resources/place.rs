//! Access paths: the names under which a function can hold a resource.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::tree::{Symbol, SymbolId};

/// Copies along a linked list would otherwise make ever longer paths.
const MAX_STEPS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Root {
    Local(SymbolId),
    /// A variable that outlives the call: a static one, or one that a lambda captures.
    Static(SymbolId),
    /// The value that the caller passed. It never changes.
    Argument(usize),
    /// The caller's object behind a reference parameter.
    Reference(usize),
    This,
    /// The result of a call or a new-expression.
    Temporary(usize),
    Returned,
    /// Something that is not followed. It never holds a resource.
    Unknown,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Step {
    Pointee,
    Field(Symbol),
    Element(i64),
    /// The element that a local variable counts to.
    At(SymbolId),
    /// The pointer inside a `unique_ptr`.
    Managed,
}

/// How a value is related to the handle that it comes from. The later, the looser.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Tie {
    Same,
    /// It points into the same block, unless it is null.
    Inside,
    Perhaps,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub root: Root,
    pub steps: Arc<[Step]>,
}

impl From<Root> for Place {
    fn from(root: Root) -> Place {
        Place { root, steps: Arc::default() }
    }
}

impl Place {
    pub fn with(&self, step: Step) -> Place {
        self.join(&[step])
    }

    /// A path that gets too long is unknown, but for its last step.
    pub fn join(&self, more: &[Step]) -> Place {
        match more.last() {
            None => self.clone(),
            Some(last) if self.steps.len() + more.len() > MAX_STEPS => {
                Place { root: Root::Unknown, steps: [Step::Pointee, last.clone()].into() }
            }
            Some(_) => Place { root: self.root, steps: [&self.steps, more].concat().into() },
        }
    }

    pub fn truncated(&self, length: usize) -> Place {
        Place { root: self.root, steps: self.steps[..length].into() }
    }

    /// The steps that lead here from `outer`.
    pub fn after(&self, outer: &Place) -> Option<&[Step]> {
        (self.root == outer.root).then(|| self.steps.strip_prefix(&*outer.steps)).flatten()
    }

    pub fn is_within(&self, outer: &Place) -> bool {
        self.after(outer).is_some()
    }

    pub fn is_below(&self, outer: &Place) -> bool {
        self.after(outer).is_some_and(|steps| !steps.is_empty())
    }

    /// The pointer to the block that this is in.
    pub fn base(&self) -> Option<Place> {
        Some(self.truncated(self.steps.iter().rposition(|step| *step == Step::Pointee)?))
    }

    pub fn is_known(&self) -> bool {
        self.root != Root::Unknown
    }

    pub fn is_temporary(&self) -> bool {
        matches!(self.root, Root::Temporary(_))
    }

    /// Whether it is in the function's own frame.
    pub fn is_private(&self) -> bool {
        matches!(self.root, Root::Local(_) | Root::Argument(_) | Root::Temporary(_))
            && !self.steps.contains(&Step::Pointee)
    }

    /// The local variables that choose its elements.
    pub fn indexes(&self) -> impl Iterator<Item = Place> {
        self.steps.iter().filter_map(|step| match step {
            Step::At(index) => Some(Root::Local(*index).into()),
            _ => None,
        })
    }

    /// The static variable and the fields on its way.
    pub fn symbols(&self) -> impl Iterator<Item = SymbolId> {
        let fields = self.steps.iter().filter_map(|step| match step {
            Step::Field(field) => Some(field.id),
            _ => None,
        });
        let variable = if let Root::Static(id) = self.root { Some(id) } else { None };
        variable.into_iter().chain(fields)
    }

    /// Whether the two may be one member of one object, which is reached in two ways.
    pub fn resembles(&self, other: &Place) -> bool {
        matches!(self.steps.last(), Some(Step::Field(_)))
            && self.steps.last() == other.steps.last()
            && !self.is_private()
            && !other.is_private()
            && self != other
    }

    /// Whether a store to `target` may change what this names, under another name.
    pub fn may_change_with(&self, target: &Place) -> bool {
        match target.steps.last() {
            None => false,
            Some(_) if target.is_private() => {
                let is_counted = |place: &Place| place.indexes().next().is_some();
                self.root == target.root && (is_counted(self) || is_counted(target))
            }
            Some(_) if self.is_private() => false,
            Some(field @ (Step::Field(_) | Step::Managed)) => self.steps.contains(field),
            Some(Step::Pointee | Step::Element(_) | Step::At(_)) => true,
        }
    }
}

/// A value that is, or points into, what a place holds.
#[derive(Clone)]
pub struct Source {
    pub place: Place,
    pub tie: Tie,
}

/// What is known of an expression's value.
#[derive(Clone, Default)]
pub struct Value {
    pub sources: Vec<Source>,
    /// The object that it is the address of.
    pub object: Option<Place>,
}

impl Value {
    pub fn of(place: Place) -> Value {
        let sources = place.is_known().then_some(Source { place, tie: Tie::Same });
        Value { sources: sources.into_iter().collect(), object: None }
    }

    pub fn address_of(object: Place) -> Value {
        let base = Value::of(object.base().unwrap_or(Root::Unknown.into()));
        match object.steps.last() {
            Some(Step::Pointee) => base,
            _ => Value { object: Some(object), ..base.loosened(Tie::Inside) },
        }
    }

    pub fn loosened(mut self, tie: Tie) -> Value {
        self.sources.iter_mut().for_each(|source| source.tie = source.tie.max(tie));
        self
    }

    /// The place that it was read from.
    pub fn place(&self) -> Option<&Place> {
        match &*self.sources {
            [Source { place, tie: Tie::Same }] => Some(place),
            _ => None,
        }
    }

    /// The place that is reached from it by at least one step.
    pub fn follow(&self, steps: &[Step]) -> Place {
        match (&self.object, steps, self.place()) {
            (Some(object), [Step::Pointee, rest @ ..], _) => object.join(rest),
            (.., Some(place)) => place.join(steps),
            _ => Place::from(Root::Unknown).join(steps),
        }
    }
}
