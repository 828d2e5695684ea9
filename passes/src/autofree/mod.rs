//! Releases the allocations that never leave their function, and that the program never releases.
//!
//! The pass runs before the optimizer, so that every level frees the same blocks. Sites whose
//! pointers meet form a group. At run time each call of the function keeps, for each group, the set
//! of blocks that the group's sites have made, and empties it at the points that `plan` chooses.
//!
//! **Why it is sound.** `graph` follows every value that is computed from a block's address,
//! and a use that it does not know counts as an escape. So all pointers to a group's blocks are in
//! the group's holders: values and private locals of this one call. A set is emptied only where
//! `liveness` shows that no holder will be read again, or where the call ends. What is released is
//! the address that the allocator returned, never a pointer that the program computed, and a block
//! that `realloc` or `delete` takes leaves the set at that moment.
//!
//! **What it leaves alone.** Functions that can be resumed (`setjmp`, coroutines), whose control flow
//! is not all in their blocks; blocks stored in any memory but a private local, even in themselves;
//! and blocks that a normal path releases by hand.

mod borrowers;
mod fresh;
mod graph;
mod liveness;
mod locals;
mod plan;
mod program_break;
mod rewrite;
mod site;
mod summary;
mod unwinding;

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Function, Module};
use crate::libc_calls::Library;
use crate::settings::Settings;
use borrowers::Borrowers;
use graph::{Fate, Graph};
use plan::Group;
use summary::Summary;

/// What is known of the module when one of its functions is analysed.
struct Context<'a> {
    settings: &'a Settings,
    /// The functions that did not opt out of checking.
    eligible: &'a FxHashSet<Function>,
    library: Library,
    borrowers: Borrowers,
    summaries: FxHashMap<Function, Summary>,
}

pub fn insert(module: Module, eligible: &FxHashSet<Function>, settings: &Settings) {
    let mut context = Context {
        settings,
        eligible,
        library: Library::of(module),
        borrowers: Borrowers::of(module),
        summaries: FxHashMap::default(),
    };
    let mut break_users = program_break::Users::of(module);
    let mut allocating = Vec::new();
    for function in summary::callees_first(module) {
        let graph = Graph::of(function, &context);
        context.summaries.extend(Summary::of(&graph).map(|summary| (function, summary)));
        break_users.note(&graph);
        if !graph.sites.is_empty() && eligible.contains(&function) {
            allocating.push(graph);
        }
    }
    let is_debugging = std::env::var_os("CT_DEBUG_AUTOFREE").is_some();
    let personality = unwinding::Personality::of(module);
    let own_marks = LazyCell::new(|| context.borrowers.own_marks(module));
    for graph in allocating {
        let groups = plan::groups(&graph, break_users.leave_it_to(graph.function));
        if is_debugging {
            explain(&graph, &groups);
        }
        if !groups.is_empty() {
            rewrite::apply(graph.function, &groups, personality, *own_marks);
        }
    }
}

/// Whether control can come back into the function other than by a call's first return.
fn is_resumable(function: Function) -> bool {
    function.has("presplitcoroutine")
        || (function.calls())
            .any(|call| call.has("returns_twice") || call.callee_name() == "llvm.eh.sjlj.setjmp")
}

fn explain(graph: &Graph, groups: &[Group]) {
    let freed: FxHashSet<_> = groups.iter().flat_map(|g| &g.sites).map(|site| site.call).collect();
    for site in graph.sites.iter().filter(|site| site.is_by_user) {
        let (action, state) = match () {
            () if freed.contains(&site.call) => ("free", "local"),
            () if graph.may(site.holder, Fate::Escape) => ("keep", "escapes"),
            () if graph.may(site.holder, Fate::Return) => ("keep", "returned"),
            () => ("keep", "unsupported"),
        };
        let place = site.call.location().map(|at| at.as_declaration().site).unwrap_or_default();
        eprintln!(
            "ct-autofree: {action} state={state} function={} site={place}",
            graph.function.name()
        );
    }
}
