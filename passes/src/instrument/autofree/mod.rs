//! Releases the allocations that never leave their function, and that the program never releases.
//!
//! The pass runs before the optimizer, so that every level frees the same blocks. Sites whose
//! pointers meet form a group. At run time each call of the function keeps, for each group, the set
//! of blocks that the group's sites have made, and empties it at the points that `plan` chooses. That
//! module, `graph` and `liveness` are in `analysis::escape`.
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

mod rewrite;
mod unwinding;

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::own_functions;
use crate::analysis::escape::capture::CaptureModel;
use crate::analysis::escape::graph::{EscapeState, Graph};
use crate::analysis::escape::plan::{self, Group};
use crate::analysis::escape::summary::{self, Summary};
use crate::analysis::escape::{Context, program_break};
use crate::analysis::libc_calls::Library;
use crate::ir::{Function, Module, Value};
use crate::settings::Settings;

pub fn insert(module: Module, eligible: &FxHashSet<Function>, settings: &Settings) {
    let mut context = Context {
        settings,
        eligible,
        library: Library::of(module),
        captures: CaptureModel::of(module),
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
    let own_marks = LazyCell::new(|| own_marks(module, &context.captures));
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

/// Makes an array, and returns it with its length. For each library function that is trusted not to
/// capture, it has an address that is null unless the program defines that function itself.
fn own_marks(module: Module, captures: &CaptureModel) -> [Value; 2] {
    let trusted = module.functions().filter(|&function| captures.has(function));
    let marks = Vec::from_iter(trusted.filter_map(own_functions::mark_of));
    let contents = module.constant_struct(&marks);
    let array = module.add_constant("coretrace.own_marks", contents.ty()).with_contents(contents);
    [*array.with_alignment(8), module.int_type(64).constant(marks.len() as u64)]
}

fn explain(graph: &Graph, groups: &[Group]) {
    let freed: FxHashSet<_> = groups.iter().flat_map(|g| &g.sites).map(|site| site.call).collect();
    for site in graph.sites.iter().filter(|site| site.is_by_user) {
        let (action, state) = if freed.contains(&site.call) {
            ("free", "local")
        } else if graph.may(site.holder, EscapeState::Escape) {
            ("keep", "escapes")
        } else if graph.may(site.holder, EscapeState::Return) {
            ("keep", "returned")
        } else {
            ("keep", "unsupported")
        };
        let place = site.call.location().map(|at| at.as_declaration().site).unwrap_or_default();
        eprintln!(
            "ct-autofree: {action} state={state} function={} site={place}",
            graph.function.name()
        );
    }
}
