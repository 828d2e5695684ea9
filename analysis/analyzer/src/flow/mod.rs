//! Control-flow graphs, and the one engine that runs analyses over them.

mod build;
mod certainty;
mod cheapest;
mod conditions;
mod engine;
mod graph;
mod liveness;
mod loops;
mod path;
mod path_condition;
mod range;
mod trace;
mod turns;

use crate::tree::{Call, Expr, Site, Usage, Variable};

pub use build::{bound_of, build, never_returns};
pub use certainty::Certainty;
pub use engine::{Analysis, run, run_given};
pub use graph::Graph;
pub use path::Path;
pub use range::{Bound, Range};
pub use trace::{Point, Trace};
pub use turns::{Holding, Losses, Turn, TurnKind, losses};

/// What a function does, in the order that it happens. An analysis first maps these to the few
/// events that it cares about.
#[derive(Clone, Copy)]
pub enum Action<'tree> {
    /// Follows the operands. A [place](Expr::place) is evaluated as a whole.
    Evaluate(&'tree Expr, Usage),
    /// The operand of a `std::move` is handed over, maybe to a call.
    Consume(&'tree Expr, Option<&'tree Call>),
    /// On this path, the call or `dynamic_cast` gave something other than zero, or it gave zero.
    Outcome(&'tree Expr, bool),
    /// On this path, a test has shown this of a value.
    Bounded(&'tree Expr, Bound),
    /// Follows the initializer. `slot` is the number of variables already in scope.
    Declare {
        variable: &'tree Variable,
        value: Option<&'tree Expr>,
        slot: u32,
    },
    /// A variable's scope ends at its closing brace or a `return`. Other jumps give only `ScopeEnd`.
    Destroy(&'tree Variable),
    /// Only this many variables are still in scope.
    ScopeEnd(u32),
    /// A function's result is made. Its variables are destroyed next.
    Return(&'tree Expr),
    Turn(Turn<Site>),
    Exit {
        site: Site,
        is_throw: bool,
    },
}
