//! What a few rules need to know of the source text, and the tree does not show.

use std::collections::{BTreeMap, BTreeSet};

use coretrace_findings::Fix;
use serde::{Deserialize, Serialize};

use super::Site;

#[derive(Default, Serialize, Deserialize)]
pub struct Text {
    pub warnings: Vec<Warning>,
    /// The operands of the moves that are spelt `std::forward`.
    pub forwards: BTreeSet<Site>,
    /// Each `sizeof` of a pointer, with the pointer's [spelling](super::Expr::spelling).
    pub pointer_sizes: BTreeMap<Site, u64>,
    /// The words of each condition in a chain of `else if`. They tell apart the macros and
    /// constants that have one value.
    pub chained_tests: BTreeMap<Site, BTreeSet<String>>,
    /// By the site of the finding that each would remove.
    pub rewrites: BTreeMap<Site, Rewrite>,
    /// The form of each new-expression and delete-expression.
    pub forms: BTreeMap<Site, Form>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    Single,
    Array,
    /// It has arguments other than `std::nothrow`, so it may allocate nothing.
    Placement,
    Unknown,
}

/// One of clang's warnings.
#[derive(Serialize, Deserialize)]
pub struct Warning {
    pub kind: WarningKind,
    pub site: Site,
    /// It is the same for every version of clang.
    pub message: String,
}

impl Warning {
    pub const NOT_LITERAL: &str =
        "the format is not a literal, and the call has no argument for a '%' in it";
    pub const TOO_FEW: &str = "the format needs more arguments than the call has";
    pub const POINTER_SIZE: &str = "this is the size of a pointer, and not of what it points to";
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum WarningKind {
    FormatNotLiteral,
    FormatMismatch,
    WrongSize,
}

/// A fix that the text allows. Whether the program's meaning allows it is for the rule to say.
#[derive(Serialize, Deserialize)]
pub struct Rewrite {
    pub fix: Fix,
    /// Where else the text names what the fix changes, be it in `decltype` or under `#if 0`.
    pub mentions: Vec<Site>,
}
