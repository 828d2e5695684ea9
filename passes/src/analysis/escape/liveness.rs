//! Where a holder's present contents may still be read.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::locals::{Local, Locals};
use crate::ir::{Block, Function, Inst, Opcode, Value};

/// Keeps the work linear in the function's size. Once it is spent, everything counts as live.
const STEPS_PER_INSTRUCTION: usize = 64;

/// The point just before an instruction, or at the end of a block. They are numbered in layout order.
type Point = usize;

pub struct Liveness {
    entry: Block,
    points: FxHashMap<Inst, Point>,
    spans: FxHashMap<Block, Range<Point>>,
    predecessors: FxHashMap<Block, Vec<Block>>,
    steps_left: usize,
}

/// The points at which a holder is live, as sorted and disjoint ranges.
pub struct LiveRanges(Vec<Range<Point>>);

impl Liveness {
    pub fn new(function: Function) -> Liveness {
        let (mut points, mut spans) = (FxHashMap::default(), FxHashMap::default());
        let mut predecessors: FxHashMap<Block, Vec<Block>> = FxHashMap::default();
        let mut next = 0;
        for block in function.blocks() {
            let start = next;
            for inst in block.instructions() {
                points.insert(inst, next);
                next += 1;
            }
            next += 1;
            spans.insert(block, start..next);
            block.successors().for_each(|to| predecessors.entry(to).or_default().push(block));
        }
        let steps_left = next * STEPS_PER_INSTRUCTION;
        Liveness { entry: function.entry(), points, spans, predecessors, steps_left }
    }

    /// Where any of `holders` is live, unless that is too costly to find.
    pub fn of(&mut self, holders: &[Value], locals: &Locals) -> Option<LiveRanges> {
        let mut ranges = Vec::new();
        for &holder in holders {
            ranges.extend(match locals.get(holder) {
                Some(local) => self.of_local(local)?,
                None => self.of_value(holder.as_inst()?)?,
            });
        }
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let overlaps = next.start <= kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        Some(LiveRanges(ranges))
    }

    pub fn is_live_before(&self, inst: Inst, ranges: &LiveRanges) -> bool {
        let point = self.points[&inst];
        let first_not_past = ranges.0.partition_point(|range| range.end <= point);
        ranges.0.get(first_not_past).is_some_and(|range| range.contains(&point))
    }

    /// Whether some path reads the local before it is assigned.
    pub fn may_read_unset(&mut self, local: &Local) -> bool {
        let mut unset: FxHashSet<Point> =
            local.markers.iter().map(|m| self.points[m] + 1).collect();
        unset.insert(self.spans[&self.entry].start);
        self.of_local(local).is_none_or(|ranges| ranges.iter().any(|r| unset.contains(&r.start)))
    }

    fn of_local(&mut self, local: &Local) -> Option<Vec<Range<Point>>> {
        let reads = local.reads.iter().map(|read| (read.block(), self.points[read])).collect();
        let writes =
            local.assignments.iter().chain(&local.markers).map(|i| self.points[i]).collect();
        self.walk_back(reads, &writes)
    }

    fn of_value(&mut self, value: Inst) -> Option<Vec<Range<Point>>> {
        let mut reads = Vec::new();
        let users: FxHashSet<Inst> = value.users().filter_map(Value::as_inst).collect();
        for user in users {
            if user.opcode() == Opcode::Phi {
                self.steps_left = self.steps_left.checked_sub(user.operands().count())?;
                let edges = user.incoming().filter(|&(incoming, _)| incoming == *value);
                reads.extend(edges.map(|(_, from)| self.end_of(from)));
            } else {
                reads.push((user.block(), self.points[&user]));
            }
        }
        self.walk_back(reads, &[self.points[&value]].into())
    }

    fn end_of(&self, block: Block) -> (Block, Point) {
        (block, self.spans[&block].end - 1)
    }

    /// The ranges from which a path leads to one of `reads` without passing one of `writes`.
    fn walk_back(
        &mut self,
        mut reads: Vec<(Block, Point)>,
        writes: &BTreeSet<Point>,
    ) -> Option<Vec<Range<Point>>> {
        let (mut ranges, mut live_on_entry) = (Vec::new(), FxHashSet::default());
        while let Some((block, read)) = reads.pop() {
            self.steps_left = self.steps_left.checked_sub(1)?;
            let start = self.spans[&block].start;
            let write = writes.range(start..read).next_back();
            ranges.push(write.map_or(start, |write| write + 1)..read + 1);
            if write.is_none() && live_on_entry.insert(block) {
                let before = self.predecessors.get(&block).into_iter().flatten();
                reads.extend(before.map(|&block| self.end_of(block)));
            }
        }
        Some(ranges)
    }
}
