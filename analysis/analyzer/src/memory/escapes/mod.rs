//! Finds pointers to a local that outlive it.
//!
//! One address at a time is followed through the locals that hold it, into the places that outlast
//! the function. A summary says in which of those places a function leaves its arguments.

mod carriers;
mod events;
mod summary;
mod tracker;
mod writers;

use std::collections::BTreeMap;

use super::Context;
use crate::flow::Trace;
use crate::tree::{Function, Site, Storage, Variable};
use carriers::Source;
use events::Keeper;
pub use summary::{Keeps, summarize};
pub use writers::Writers;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Returned,
    /// The pointer is stored through a parameter or `this`.
    LeftWithCaller,
    LeftInObject,
    LeftInStatic,
    LeftWithThread,
    /// The function itself uses the pointer after the end of the object.
    UsedLate,
}

pub struct Escape<'tree> {
    /// It is `None` for a temporary.
    pub local: Option<&'tree Variable>,
    pub made_at: Site,
    pub site: Site,
    pub route: Route,
    pub trace: Trace,
}

pub fn find<'a>(context: &Context<'a>, function: &Function) -> Vec<Escape<'a>> {
    if function.has_undecided_branches || function.is_coroutine {
        return Vec::new();
    }
    let graph = events::of(context, function);
    let mut sources = BTreeMap::new();
    for carrier in graph.events().flat_map(|event| event.moved()) {
        let Some(source) = carrier.source() else { continue };
        let (local, made_at) = match source {
            Source::Object(local) if is_own(function, local) => (Some(local), local.site),
            Source::Object(_) => continue,
            Source::Temporary(value) => (None, value.site),
        };
        sources.insert((made_at, local.map(Variable::id)), (source, local));
    }
    // The locals of `main` last as long as the program's own code runs.
    let is_main = &*function.declaration.name == "main";
    let mut escapes = Vec::new();
    for ((made_at, _), (source, local)) in sources {
        let found = tracker::follow(&graph, function, source, None).escapes.into_iter();
        let found = found.filter(|((_, route), _)| !is_main || *route == Route::UsedLate);
        // One pointer that dangles is one finding, however often it is used.
        let mut is_used = false;
        escapes.extend(found.filter_map(|((site, route), trace)| {
            let is_repeat = route == Route::UsedLate && std::mem::replace(&mut is_used, true);
            (!is_repeat).then_some(Escape { local, made_at, site, route, trace })
        }));
    }
    escapes
}

fn is_own(function: &Function, local: &Variable) -> bool {
    function.declares(local)
        && local.storage != Storage::Binding
        && !local.ty.is_reference()
        && !local.ty.is_unknown()
}

impl From<Keeper> for Route {
    fn from(keeper: Keeper) -> Route {
        match keeper {
            Keeper::Static => Route::LeftInStatic,
            Keeper::Receiver | Keeper::Argument(_) => Route::LeftWithCaller,
            Keeper::Object => Route::LeftInObject,
            Keeper::Thread => Route::LeftWithThread,
        }
    }
}
