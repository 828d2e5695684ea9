//! The analyses behind the rules that model files drive. Each looks at one function, and knows of
//! its callees what the models say, or what their bodies in the same unit show.

pub mod bounds;
pub mod escapes;
mod origins;
mod ranges;
pub mod resources;
mod uses;

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::models::{Catalog, Effect};
use crate::tree::{Call, Function, SymbolId, Unit};

pub struct Context<'a> {
    pub unit: &'a Unit,
    catalog: Catalog<'a>,
    functions: FxHashMap<SymbolId, &'a Function>,
    /// Whether a function only uses a parameter. While that is being found out, it does not.
    only_uses: RefCell<FxHashMap<(SymbolId, usize), bool>>,
}

impl<'a> Context<'a> {
    pub fn new(unit: &'a Unit, catalog: Catalog<'a>) -> Context<'a> {
        let functions = unit.functions.iter().map(|function| (function.symbol().id, &**function));
        Context { unit, catalog, functions: functions.collect(), only_uses: RefCell::default() }
    }

    fn effects(&self, call: &Call) -> impl Iterator<Item = &Effect> {
        call.callee
            .iter()
            .flat_map(|callee| self.catalog.effects(&callee.full_name))
            .collect::<Vec<_>>()
            .into_iter()
    }

    /// The body that the call is sure to reach.
    fn body(&self, call: &Call) -> Option<&'a Function> {
        let callee = call.callee.as_ref().filter(|callee| !callee.is_virtual)?;
        self.functions
            .get(&callee.symbol.id)
            .copied()
            .filter(|function| !function.has_undecided_branches)
    }

    fn is_modelled_to_only_use(&self, call: &Call, index: usize) -> bool {
        self.effects(call).any(|effect| matches!(effect, Effect::OnlyUses { argument } if argument.is_none_or(|listed| listed == index)))
    }
}
