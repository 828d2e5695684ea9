//! A control-flow graph over any kind of event.

use serde::{Deserialize, Serialize};

use super::path_condition::{Constraint, Subject};

/// The entry is block 0. A block without successors ends the function, or the program.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Graph<Event> {
    pub(super) blocks: Vec<Block<Event>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Block<Event> {
    pub steps: Vec<Step<Event>>,
    pub successors: Vec<usize>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Step<Event> {
    Event(Event),
    /// Paths on which this cannot hold end here.
    Require(Constraint),
    /// This holds from here on, whatever held before.
    Learn(Constraint),
    Forget(Subject),
}

impl<Event> Block<Event> {
    pub const EMPTY: Block<Event> = Block { steps: Vec::new(), successors: Vec::new() };
}

impl<Event> Graph<Event> {
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.blocks.iter().flat_map(|block| &block.steps).filter_map(|step| match step {
            Step::Event(event) => Some(event),
            _ => None,
        })
    }

    pub fn events_mut(&mut self) -> impl Iterator<Item = &mut Event> {
        self.blocks.iter_mut().flat_map(|block| &mut block.steps).filter_map(|step| match step {
            Step::Event(event) => Some(event),
            _ => None,
        })
    }

    /// Returns a graph with the same paths, in which each event is replaced by any number of
    /// others.
    pub fn map<New, List>(&self, mut translate: impl FnMut(&Event) -> List) -> Graph<New>
    where
        List: IntoIterator<Item = New>,
    {
        let mut blocks = Vec::with_capacity(self.blocks.len());
        for block in &self.blocks {
            let mut steps = Vec::new();
            for step in &block.steps {
                match *step {
                    Step::Event(ref event) => {
                        steps.extend(translate(event).into_iter().map(Step::Event))
                    }
                    Step::Require(constraint) => steps.push(Step::Require(constraint)),
                    Step::Learn(constraint) => steps.push(Step::Learn(constraint)),
                    Step::Forget(subject) => steps.push(Step::Forget(subject)),
                }
            }
            blocks.push(Block { steps, successors: block.successors.clone() });
        }
        Graph { blocks }.tidied()
    }

    /// Drops unreachable blocks and those that only jump, and puts the rest in reverse postorder.
    pub(super) fn tidied(mut self) -> Graph<Event> {
        let targets = self.jump_targets();
        for block in &mut self.blocks {
            block.successors.iter_mut().for_each(|next| *next = targets[*next]);
            block.successors.sort_unstable();
            block.successors.dedup();
        }
        let order = self.reverse_postorder(targets[0]);
        let mut numbers = vec![0; self.blocks.len()];
        for (number, &old) in order.iter().enumerate() {
            numbers[old] = number;
        }
        let renumbered = order.iter().map(|&old| {
            let mut block = std::mem::replace(&mut self.blocks[old], Block::EMPTY);
            block.successors.iter_mut().for_each(|next| *next = numbers[*next]);
            block
        });
        Graph { blocks: renumbered.collect() }
    }

    /// Finds, for each block, the first block after it that does more than jump forward.
    fn jump_targets(&self) -> Vec<usize> {
        let mut targets: Vec<usize> = (0..self.blocks.len()).collect();
        for (index, block) in self.blocks.iter().enumerate().rev() {
            let mut next = block.successors.iter().map(|&next| targets[next]);
            if let Some(first) = next.next()
                && block.steps.is_empty()
                && block.successors.iter().all(|&next| next > index)
                && next.all(|other| other == first)
            {
                targets[index] = first;
            }
        }
        targets
    }

    fn reverse_postorder(&self, entry: usize) -> Vec<usize> {
        let mut is_seen = vec![false; self.blocks.len()];
        is_seen[entry] = true;
        let (mut order, mut path) =
            (Vec::new(), vec![(entry, self.blocks[entry].successors.iter().rev())]);
        while let Some((block, successors)) = path.last_mut() {
            if let Some(&next) = successors.find(|&&next| !is_seen[next]) {
                is_seen[next] = true;
                path.push((next, self.blocks[next].successors.iter().rev()));
            } else {
                order.push(*block);
                path.pop();
            }
        }
        order.reverse();
        order
    }
}
