//! Reshapes a graph for an analysis whose states could grow without end.

use std::collections::BTreeMap;

use super::graph::{Block, Graph, Step};

impl<Event> Graph<Event> {
    /// Puts an event between the rounds of each loop, including those that `goto` makes. `between`
    /// gets the events of the loop, so that it can say how to widen the state.
    pub fn with_rounds(mut self, mut between: impl FnMut(&[&Event]) -> Option<Event>) -> Self {
        // In reverse postorder, every cycle has an edge that does not lead forward.
        let mut tails = BTreeMap::<usize, Vec<usize>>::new();
        for (index, block) in self.blocks.iter().enumerate() {
            let heads = block.successors.iter().filter(|&&next| next <= index);
            heads.for_each(|&head| tails.entry(head).or_default().push(index));
        }
        if tails.is_empty() {
            return self;
        }
        let predecessors = self.predecessors();
        let events = tails.iter().map(|(&head, tails)| {
            let is_inside = ancestors(&predecessors, tails.clone(), Some(head));
            let blocks = self.blocks.iter().zip(is_inside).filter(|&(_, is_inside)| is_inside);
            between(&Vec::from_iter(blocks.flat_map(|(block, _)| events_of(block))))
        });
        for (event, (head, tails)) in Vec::from_iter(events).into_iter().zip(tails) {
            let Some(event) = event else { continue };
            let latch = self.blocks.len();
            self.blocks.push(Block { steps: vec![Step::Event(event)], successors: vec![head] });
            for tail in tails {
                let edges = self.blocks[tail].successors.iter_mut();
                edges.filter(|next| **next == head).for_each(|next| *next = latch);
            }
        }
        self.tidied()
    }

    /// Drops the blocks from which no such event can be reached.
    pub fn leading_to(mut self, is_wanted: impl Fn(&Event) -> bool) -> Self {
        let goals =
            (0..self.blocks.len()).filter(|&at| events_of(&self.blocks[at]).any(&is_wanted));
        let is_kept = ancestors(&self.predecessors(), goals.collect(), None);
        self.blocks.iter_mut().for_each(|block| block.successors.retain(|&next| is_kept[next]));
        self.tidied()
    }

    fn predecessors(&self) -> Vec<Vec<usize>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            block.successors.iter().for_each(|&next| predecessors[next].push(index));
        }
        predecessors
    }
}

fn events_of<Event>(block: &Block<Event>) -> impl Iterator<Item = &Event> {
    block.steps.iter().filter_map(|step| match step {
        Step::Event(event) => Some(event),
        _ => None,
    })
}

/// Says of each block whether it leads to one of `goals` without going through `barrier`.
fn ancestors(predecessors: &[Vec<usize>], goals: Vec<usize>, barrier: Option<usize>) -> Vec<bool> {
    let (mut is_ancestor, mut pending) = (vec![false; predecessors.len()], goals);
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_ancestor[block], true) && Some(block) != barrier {
            pending.extend(&predecessors[block]);
        }
    }
    is_ancestor
}
