//! A control-flow graph over any kind of event.

use std::cmp;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use super::path_condition::Fact;
use super::trace::{Branch, Point};

/// The entry is block 0. A block without successors ends the function, or the program.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Graph<Event> {
    pub(super) blocks: Vec<Block<Event>>,
    /// The number of the function's parameters.
    pub(super) parameters: usize,
    #[serde(skip)]
    was_cut_short: Flag,
}

/// A graph shares it with those that are made from it, so no analysis can forget to pass it on. It
/// is no part of the graph's value.
#[derive(Clone, Default)]
struct Flag(Arc<AtomicBool>);

impl Ord for Flag {
    fn cmp(&self, _: &Flag) -> cmp::Ordering {
        cmp::Ordering::Equal
    }
}

impl PartialOrd for Flag {
    fn partial_cmp(&self, other: &Flag) -> Option<cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Flag {
    fn eq(&self, _: &Flag) -> bool {
        true
    }
}

impl Eq for Flag {}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Block<Event> {
    pub steps: Vec<Step<Event>>,
    pub successors: Vec<usize>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Step<Event> {
    Event(Event),
    Fact(Fact),
    Branch(Point, Branch),
}

impl<Event> Block<Event> {
    pub const EMPTY: Block<Event> = Block { steps: Vec::new(), successors: Vec::new() };

    pub fn facts(&self) -> impl DoubleEndedIterator<Item = &Fact> {
        self.steps.iter().filter_map(|step| match step {
            Step::Fact(fact) => Some(fact),
            _ => None,
        })
    }
}

impl<Event> Graph<Event> {
    pub(super) fn new(blocks: Vec<Block<Event>>, parameters: usize) -> Graph<Event> {
        Graph { blocks, parameters, was_cut_short: Flag::default() }.tidied()
    }

    /// Whether a limit has kept a run from following every path since the last call, on this graph
    /// or on one that was mapped from it. The user must then be told.
    pub fn was_cut_short(&self) -> bool {
        self.was_cut_short.0.swap(false, Ordering::Relaxed)
    }

    /// An analysis calls this when it reaches a limit of its own.
    pub fn cut_short(&self) {
        self.was_cut_short.0.store(true, Ordering::Relaxed);
    }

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
                    Step::Fact(ref fact) => steps.push(Step::Fact(fact.clone())),
                    Step::Branch(at, branch) => steps.push(Step::Branch(at, branch)),
                }
            }
            blocks.push(Block { steps, successors: block.successors.clone() });
        }
        Graph { was_cut_short: self.was_cut_short.clone(), ..Graph::new(blocks, self.parameters) }
    }

    /// Drops unreachable blocks and those that only jump, and puts the rest in reverse postorder.
    pub(super) fn tidied(mut self) -> Graph<Event> {
        self.skip_idle_branches();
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
        Graph { blocks: renumbered.collect(), ..self }
    }

    /// Removes the branches whose sides meet again with nothing done, which no trace need show.
    fn skip_idle_branches(&mut self) {
        let mut beyond: Vec<usize> = (0..self.blocks.len()).collect();
        for (index, block) in self.blocks.iter_mut().enumerate().rev() {
            let mut next = block.successors.iter().map(|&next| beyond[next]);
            if let Some(first) = next.next()
                && block.successors.iter().all(|&next| next > index)
                && next.all(|other| other == first)
            {
                if block.successors.len() > 1 {
                    block.successors = vec![first];
                }
                if block.steps.iter().all(|step| matches!(step, Step::Branch(..))) {
                    beyond[index] = first;
                }
            }
        }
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
