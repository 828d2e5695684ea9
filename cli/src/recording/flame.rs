//! Sums time or bytes over the tree of calls, and has `inferno` draw it.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use inferno::flamegraph::color::{BasicPalette, Palette};
use inferno::flamegraph::{self, Options};
use rustc_hash::FxHashMap;

use super::{EventKind, Name, Recording, Thread, TraceEvent};

/// Past the limit on depth or on nodes, a call counts as part of its caller.
const MOST_NODES: usize = 1 << 20;
const DEEPEST: usize = 256;

/// A call below this share of the whole is too narrow to see, and counts as part of its caller.
const NARROWEST: u64 = 20_000;

const ROOT: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Weight {
    /// Time spent in calls
    Time,
    /// Bytes allocated
    Bytes,
}

#[derive(Default)]
struct Node {
    name: Name,
    /// The index of the caller's node, which always comes before this one.
    parent: usize,
    depth: usize,
    weight: u64,
}

pub struct Flame {
    weight: Weight,
    nodes: Vec<Node>,
    /// The sum of all weights. A damaged recording can hold more than fits, and the rest is
    /// dropped.
    whole: u64,
    children: FxHashMap<(usize, Name), usize>,
    stacks: FxHashMap<Thread, Vec<usize>>,
}

impl Flame {
    pub fn new(weight: Weight) -> Flame {
        let (children, stacks) = Default::default();
        Flame { weight, nodes: vec![Node::default()], whole: 0, children, stacks }
    }

    pub fn add(&mut self, event: &TraceEvent) {
        let current = self.stacks.entry(event.thread).or_default().last().copied().unwrap_or(ROOT);
        let (node, weight) = match (event.kind, self.weight) {
            (EventKind::Enter { function, .. }, _) => {
                let callee = self.child(current, function);
                return self.stacks.entry(event.thread).or_default().push(callee);
            }
            (EventKind::Exit { self_time, .. }, weight) => {
                self.stacks.entry(event.thread).or_default().pop();
                (current, if weight == Weight::Time { self_time } else { 0 })
            }
            (EventKind::Allocate(block), Weight::Bytes) => {
                (self.child(current, block.site), block.size)
            }
            _ => return,
        };
        let weight = weight.min(u64::MAX - self.whole);
        self.nodes[node].weight += weight;
        self.whole += weight;
    }

    fn child(&mut self, parent: usize, name: Name) -> usize {
        let depth = self.nodes[parent].depth + 1;
        match self.children.get(&(parent, name)) {
            Some(&child) => child,
            None if depth > DEEPEST || self.nodes.len() >= MOST_NODES => parent,
            None => {
                self.children.insert((parent, name), self.nodes.len());
                self.nodes.push(Node { name, parent, depth, weight: 0 });
                self.nodes.len() - 1
            }
        }
    }

    pub fn write(mut self, mut output: impl Write, recording: &Recording) -> Result<()> {
        let mut options = Options::default();
        let (title, unit, palette, subject) = match self.weight {
            Weight::Time => ("Time", "ns", BasicPalette::Orange, "calls"),
            Weight::Bytes => ("Bytes allocated", "bytes", BasicPalette::Mem, "allocations"),
        };
        (options.title, options.count_name) = (title.to_owned(), unit.to_owned());
        (options.colors, options.deterministic) = (Palette::Basic(palette), true);
        options.text_truncate_direction = flamegraph::TextTruncateDirection::Right;
        let lines = self.folded(recording);
        ensure!(!lines.is_empty(), "cannot draw a flame graph: no {subject} were recorded");
        flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut output)
            .and_then(|()| output.flush())
            .context("cannot write the flame graph")
    }

    /// A line `outer;inner weight` for each node that is wide enough.
    fn folded(&mut self, recording: &Recording) -> Vec<String> {
        let mut lines = Vec::new();
        for index in (ROOT + 1..self.nodes.len()).rev() {
            let Node { parent, weight, .. } = self.nodes[index];
            if weight < (self.whole / NARROWEST).max(1) && (parent != ROOT || weight == 0) {
                self.nodes[parent].weight += weight;
                continue;
            }
            let outwards = std::iter::successors(Some(index), |&at| Some(self.nodes[at].parent));
            let mut path: Vec<_> = (outwards.take_while(|&at| at != ROOT))
                .map(|at| as_frame(&recording.names[self.nodes[at].name]))
                .collect();
            path.reverse();
            lines.push(format!("{} {weight}", path.join(";")));
        }
        lines
    }
}

/// In a folded line, `;` ends a frame, `# ` starts a comment, and a last number is a weight.
fn as_frame(name: &str) -> String {
    let ends_in_number =
        name.split_whitespace().next_back().is_some_and(|it| it.parse::<f64>().is_ok());
    let space = if name.contains("# ") || ends_in_number { "\u{a0}" } else { " " };
    let ending = if name.ends_with('#') { "\u{a0}" } else { "" };
    name.replace(';', ",").replace(' ', space) + ending
}
