//! Follows memory, streams and descriptors from their acquisition to their release.
//!
//! A function is reduced to events on access paths, with each call replaced by what its callee's
//! contract says. Two typestate analyses then follow one resource at a time through its copies.

mod callees;
mod contract;
mod dangling;
mod event;
mod guesses;
mod holders;
mod leaks;
mod members;
mod names;
mod ownership;
mod place;
mod summarize;
mod translate;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ptr;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Context;
use crate::flow::{Losses, Trace};
use crate::tree::{Function, Site};
pub use callees::{reach, returned_arguments};
pub use contract::{Contract, Reach};
pub use summarize::summarize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    Leak,
    /// The only pointer to a block is overwritten with the null of a failed `realloc`.
    FailedRegrowth,
    /// A member that a constructor acquires outlasts its object.
    KeptMember,
    Mismatch,
    DestructorMismatch,
    DoubleRelease,
    UseAfterRelease,
}

const PATH_IS_REAL: &str = "the branches of this path can be taken together";

pub struct Misuse {
    pub violation: Violation,
    pub name: String,
    /// The place of the violation. For what is never released, that is the acquisition.
    pub site: Site,
    /// The other end: where a leak is lost, the earlier releases, the acquisition of what is wrongly
    /// released, or the destructors.
    pub causes: BTreeSet<Site>,
    /// The turns that lead to the places where a leaked resource is lost.
    pub losses: Losses<Site>,
    pub trace: Trace,
    /// Where the trace leads, if not to the site.
    pub end: Option<Site>,
    /// The guess that it rests on.
    pub assumption: Option<&'static str>,
    /// The function that acquires, and the one that releases or should.
    pub functions: Option<[Rc<str>; 2]>,
}

impl Misuse {
    fn new(violation: Violation, name: &str, site: Site) -> Misuse {
        Misuse {
            violation,
            name: name.into(),
            site,
            causes: BTreeSet::new(),
            losses: Losses::default(),
            trace: Trace::default(),
            end: None,
            assumption: None,
            functions: None,
        }
    }
}

/// The misuses of each function, which are found once for all the rules.
#[derive(Default)]
pub struct Misuses(RefCell<FxHashMap<*const Function, Rc<[Misuse]>>>);

pub fn find(context: &Context, function: &Function) -> Rc<[Misuse]> {
    if let Some(known) = context.misuses.0.borrow().get(&ptr::from_ref(function)) {
        return known.clone();
    }
    let mut misuses = Vec::new();
    if !function.has_undecided_branches {
        let body = translate::translate(context, function, None);
        misuses.extend(members::find(context, function, &body));
        misuses.extend(leaks::find(&body, function));
        misuses.extend(dangling::find(&body, function));
    }
    // An object is lost together with its members, and is found before them.
    misuses.sort_by_key(|misuse| (misuse.violation, misuse.site));
    misuses.dedup_by(|later, first| {
        (later.violation, later.site) == (first.violation, first.site)
            && (later.violation != Violation::KeptMember || later.name == first.name)
    });
    let misuses = Rc::<[Misuse]>::from(misuses);
    context.misuses.0.borrow_mut().insert(function, misuses.clone());
    misuses
}
