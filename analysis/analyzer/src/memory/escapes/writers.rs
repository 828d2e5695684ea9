//! Which functions can change the variables that only one file can name.

use rustc_hash::FxHashMap;

use crate::tree::{Function, SymbolId, Unit, Usage};

/// For each such variable, the one function that assigns it, or `None` if others can too.
pub struct Writers(FxHashMap<SymbolId, Option<SymbolId>>);

impl Writers {
    pub fn of(unit: &Unit) -> Writers {
        let mut writers = FxHashMap::default();
        for function in &unit.functions {
            function.body.each_expression(&mut |expression, usage| {
                let variable =
                    expression.variable().filter(|it| it.is_static() && !it.is_external());
                if let Some(variable) = variable.filter(|_| usage.can_change()) {
                    let own = (usage != Usage::Escaped).then_some(function.symbol().id);
                    let known = writers.entry(variable.id()).or_insert(own);
                    *known = known.filter(|_| *known == own);
                }
            });
        }
        Writers(writers)
    }

    pub fn is_sole(&self, function: &Function, variable: SymbolId) -> bool {
        self.0.get(&variable) == Some(&Some(function.symbol().id))
    }
}
