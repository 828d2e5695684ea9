//! The path through a graph whose events cost least.

use super::graph::{Graph, Step};

impl<Event> Graph<Event> {
    /// Returns the events on that path, or `None` if no path comes to an end. It does not ask
    /// whether the path's conditions can hold together.
    pub fn cheapest_path(&self, cost: impl Fn(&Event) -> usize) -> Option<Vec<&Event>> {
        let events = |block: usize| {
            self.blocks[block].steps.iter().filter_map(|step| match step {
                Step::Event(event) => Some(event),
                _ => None,
            })
        };
        // Blocks are in reverse postorder, so a later block's cost is known, and loops are skipped.
        let mut ways: Vec<Option<(usize, Option<usize>)>> = vec![None; self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate().rev() {
            let onward =
                block.successors.iter().filter_map(|&next| Some((ways[next]?.0, Some(next))));
            let best = if block.successors.is_empty() { Some((0, None)) } else { onward.min() };
            ways[index] =
                best.map(|(rest, next)| (rest + events(index).map(&cost).sum::<usize>(), next));
        }
        ways[0]?;
        Some(std::iter::successors(Some(0), |&block| ways[block]?.1).flat_map(events).collect())
    }
}
