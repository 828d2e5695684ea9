//! Where a function leaves the addresses that it is given.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::carriers::{Source, can_carry, is_by_address};
use super::events::{self, Event, Keeper};
use super::tracker;
use crate::flow::Range;
use crate::memory::Context;
use crate::tree::{Function, SymbolId};

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keeps(pub(super) Vec<Kept>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Kept {
    pub argument: usize,
    pub keeper: Keeper,
    pub symbol: Option<SymbolId>,
    /// The results with which it is sure to be there.
    pub results: Range,
}

pub fn summarize(context: &Context, function: &Function) -> Keeps {
    let parameters = function.parameters.iter().enumerate();
    let parameters =
        Vec::from_iter(parameters.filter(|(_, it)| it.ty.is_reference() || can_carry(&it.ty)));
    if parameters.is_empty() || function.is_coroutine {
        return Keeps::default();
    }
    let graph = events::of(context, function);
    if !graph.events().any(|event| matches!(event, Event::Store(_))) {
        return Keeps::default();
    }
    let mut keeps = Vec::new();
    for (argument, parameter) in parameters {
        let value = (!is_by_address(&parameter.ty)).then_some(&**parameter);
        let returns = tracker::follow(&graph, function, Source::Object(parameter), value).returns;
        let places =
            BTreeSet::from_iter(returns.iter().flat_map(|(_, places)| places.iter().copied()));
        for place @ (keeper, symbol) in places {
            let results_if = |is_there| {
                let results =
                    returns.iter().filter(|(_, places)| places.contains(&place) == is_there);
                results.fold(Range::of_values([]), |all, (results, _)| all.union(results))
            };
            let results = results_if(true).intersection(&results_if(false).complement());
            // An object that a function makes or finds for itself may end at any time.
            if !results.is_empty()
                && keeper != Keeper::Object
                && keeper != Keeper::Argument(argument)
            {
                keeps.push(Kept { argument, keeper, symbol, results });
            }
        }
    }
    Keeps(keeps)
}
