//! What a function does with resources, as its callers see it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::place::{Step, Tie};
use crate::flow::Range;
use crate::tree::SymbolId;

/// Acquisitions and releases belong together if they have the same.
pub type Family = Arc<str>;

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contract {
    /// Members come before the objects that they are in. What is not listed is left alone.
    pub(super) handlings: Vec<Handling>,
    pub(super) products: Vec<Product>,
    pub(super) reach: Reach,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Operand {
    Result,
    Receiver,
    Argument(usize),
}

/// What becomes of an operand, or of something that is reached from it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handling {
    pub operand: Operand,
    pub steps: Arc<[Step]>,
    /// Without any, it stays with the caller.
    pub cases: Arc<[Case]>,
    /// That of its release.
    pub family: Option<Family>,
    /// The function needs it to be alive.
    pub is_accessed: bool,
    /// Its release or its access is only likely.
    pub is_guess: bool,
    pub is_written: bool,
    /// How the result is related to it.
    pub returned: Option<Tie>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    pub fate: Fate,
    pub result: Range,
    /// The arguments that it takes to get here, by their index.
    pub arguments: Vec<(usize, Range)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fate {
    /// It stays with the caller.
    Left,
    /// Unknown code gets it, and is unlikely to keep it.
    Lent,
    /// Other code may release it, now or later.
    Kept,
    Released,
}

/// A new resource that the caller finds in the result, or through an operand.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Product {
    pub operand: Operand,
    pub steps: Arc<[Step]>,
    pub family: Option<Family>,
    /// The results with which it is there, and those with which it may not be.
    pub success: Range,
    pub failure: Range,
    /// Unknown code made or saw it, so it may have another owner.
    pub is_doubtful: bool,
}

/// The members and static variables whose handles a call may change, release or keep, in any object.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    /// In ascending order.
    Only(Arc<[SymbolId]>),
    Unknown,
}

impl Default for Reach {
    fn default() -> Reach {
        Reach::Only(Arc::default())
    }
}

impl Handling {
    pub fn new(operand: Operand, steps: &[Step], fate: Fate) -> Handling {
        let case = (fate != Fate::Left).then(|| Case::new(fate, Range::default()));
        Handling {
            operand,
            steps: steps.into(),
            cases: case.into_iter().collect(),
            family: None,
            is_accessed: false,
            is_guess: false,
            is_written: false,
            returned: None,
        }
    }

    pub fn may_be(&self, fate: Fate) -> bool {
        self.cases.iter().any(|case| case.fate == fate)
    }

    pub fn is_always_released(&self) -> bool {
        !self.cases.is_empty() && self.cases.iter().all(|case| case.fate == Fate::Released)
    }

    /// Whether the caller is as responsible for it afterwards as before.
    pub fn leaves_it(&self) -> bool {
        self.cases.iter().all(|case| case.fate == Fate::Left)
    }
}

impl Case {
    pub fn new(fate: Fate, result: Range) -> Case {
        Case { fate, result, arguments: Vec::new() }
    }
}

impl Product {
    /// The function's result, which is null or negative if it fails.
    pub fn result(family: Option<Family>) -> Product {
        Product {
            operand: Operand::Result,
            steps: Arc::default(),
            family,
            success: Range::default(),
            failure: no_value(),
            is_doubtful: false,
        }
    }
}

pub fn no_value() -> Range {
    Range::of_values([])
}
