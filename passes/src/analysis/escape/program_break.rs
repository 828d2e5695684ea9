//! Decides which function may give `sbrk`'s memory back.
//!
//! That memory has no identity: any other result of `sbrk` leads to it as well. So a function
//! releases what it took only if the rest of the file does no more with the break than raise it or
//! compare it.

use rustc_hash::FxHashSet;

use super::graph::{EscapeState, Graph};
use super::site::Source;
use crate::ir::{Function, Module};

pub struct Users {
    functions: FxHashSet<Function>,
    /// Mentions of `sbrk` and `brk` that no graph has accounted for.
    unexplained: usize,
}

impl Users {
    pub fn of(module: Module) -> Users {
        let movers = module.functions().filter(|f| ["sbrk", "brk"].contains(&f.name()));
        Users {
            functions: FxHashSet::default(),
            unexplained: movers.flat_map(|f| f.users()).count(),
        }
    }

    pub fn note(&mut self, graph: &Graph) {
        for site in graph.sites.iter().filter(|site| site.source == Source::Sbrk) {
            let step = site.call.operand(0).as_constant();
            let may = |state| graph.may(site.holder, state);
            if step.is_none() || may(EscapeState::Access) {
                self.functions.insert(graph.function);
            }
            if step.is_none_or(|step| step >= 0)
                && !may(EscapeState::Escape)
                && !may(EscapeState::Return)
            {
                self.unexplained -= 1;
            }
        }
    }

    pub fn leave_it_to(&self, function: Function) -> bool {
        self.unexplained == 0 && self.functions.iter().all(|&user| user == function)
    }
}
