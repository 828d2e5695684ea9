//! The branches that a path took, to show to the user.

use std::iter;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::tree::Site;

/// Nobody reads more steps than these, and the last ones matter most.
const MAX_SHOWN: usize = 100;

/// A place in a function's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Point {
    pub line: u32,
    pub column: u32,
}

impl From<Site> for Point {
    fn from(Site { line, column, .. }: Site) -> Point {
        Point { line, column }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Branch {
    True,
    False,
    Case(Option<i64>),
    NoCase,
    NextElement,
    NoElement,
    Jump,
    Throw,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Label {
    Branch(Branch),
    Mark(&'static str),
}

impl Label {
    fn text(self) -> String {
        let fixed = match self {
            Label::Mark(text) => text,
            Label::Branch(Branch::True) => "the condition is true",
            Label::Branch(Branch::False) => "the condition is false",
            Label::Branch(Branch::Case(Some(value))) => return format!("the value is {value}"),
            Label::Branch(Branch::Case(None)) => "a case matches",
            Label::Branch(Branch::NoCase) => "no case matches",
            Label::Branch(Branch::NextElement) => "the range has an element",
            Label::Branch(Branch::NoElement) => "the range has no element left",
            Label::Branch(Branch::Jump) => "the jump is taken",
            Label::Branch(Branch::Throw) => "the call throws",
        };
        fixed.into()
    }
}

/// Paths share the steps before they part, so a copy costs nothing.
#[derive(Clone, Default)]
pub struct Trace(Option<Rc<Node>>);

struct Node {
    step: (Point, Label),
    length: usize,
    earlier: Trace,
}

impl Trace {
    /// Each step's place and description, in the order of execution.
    pub fn steps(&self) -> Vec<(Point, String)> {
        let nodes = iter::successors(self.0.as_ref(), |node| node.earlier.0.as_ref());
        let mut steps =
            Vec::from_iter(nodes.take(MAX_SHOWN).map(|node| (node.step.0, node.step.1.text())));
        steps.reverse();
        steps
    }

    pub fn length(&self) -> usize {
        self.0.as_ref().map_or(0, |node| node.length)
    }

    pub(super) fn push(&mut self, at: Point, label: Label) {
        let (length, earlier) = (self.length() + 1, self.clone());
        self.0 = Some(Rc::new(Node { step: (at, label), length, earlier }));
    }

    /// Leaves out the branches that only one of the two took, as what follows does not need them.
    pub(super) fn join(&mut self, other: &Trace) {
        let (mut other, mut own_steps, mut other_steps) = (other.clone(), Vec::new(), Vec::new());
        while self.0.as_ref().map(Rc::as_ptr) != other.0.as_ref().map(Rc::as_ptr) {
            match self.length() >= other.length() {
                true => own_steps.extend(self.pop()),
                false => other_steps.extend(other.pop()),
            }
        }
        own_steps.truncate(MAX_SHOWN);
        other_steps.truncate(MAX_SHOWN);
        for step in own_steps.into_iter().rev() {
            if matches!(step.1, Label::Mark(_)) || other_steps.contains(&step) {
                self.push(step.0, step.1);
            }
        }
    }

    fn pop(&mut self) -> Option<(Point, Label)> {
        let node = self.0.take()?;
        *self = node.earlier.clone();
        Some(node.step)
    }
}
