//! Which subjects a later branch may still test. Paths that differ only in others can merge.

use fixedbitset::FixedBitSet;

use super::graph::Graph;
use super::path_condition::{self, Fact};

/// The subjects that are live on entry to each block. The result and the arguments always are.
pub fn live_subjects<Event>(graph: &Graph<Event>) -> Vec<FixedBitSet> {
    let mut interface =
        FixedBitSet::with_capacity(path_condition::parameter(graph.parameters) as _);
    interface.insert_range(..);
    let mut live = vec![interface.clone(); graph.blocks.len()];
    let (mut needs_round, mut now) = (true, FixedBitSet::new());
    while std::mem::take(&mut needs_round) {
        for (index, block) in graph.blocks.iter().enumerate().rev() {
            now.clear();
            block.successors.iter().for_each(|&next| now.union_with(&live[next]));
            block.facts().rev().for_each(|fact| step_back(fact, &mut now));
            if !now.is_subset(&live[index]) {
                live[index].union_with(&now);
                needs_round = true;
            }
        }
    }
    live
}

fn step_back(fact: &Fact, live: &mut FixedBitSet) {
    if let Some(output) = fact.output().filter(|&output| live.contains(output as usize)) {
        live.remove(output as usize);
    }
    fact.inputs().into_iter().flatten().for_each(|input| live.grow_and_insert(input as usize));
}
