//! Lets accesses at constant offsets from one base share one fast path.
//!
//! The shared fast path runs before the first of them. That is sound within a run: a stretch of one
//! block with nothing that could free memory, leave early or be observed. When it fails,
//! every access from the first to the last is checked alone and in order, those through other bases
//! included, so the report is for the first bad one. An access whose address depends on something
//! loaded in between cannot be checked that early, and so nothing is merged across it.

use std::ops::Range;

use coretrace_abi::shadow::MAX_SPAN;
use rustc_hash::FxHashMap;

use super::access::Access;
use super::address::Address;
use crate::ir::Value;

/// How far back an access looks for a partner. It keeps the pass linear, and few bases live at once.
const WINDOW: usize = 32;

pub struct Check {
    pub access: Access,
    pub address: Address,
    pub size: u64,
}

impl Check {
    fn span(&self) -> Range<i128> {
        let start = i128::from(self.address.offset);
        start..start + i128::from(self.size)
    }
}

/// Checks from one base that one shadow byte can clear.
pub struct Group {
    /// Positions in [`Cluster::checks`], ascending.
    pub members: Vec<usize>,
    /// Offsets from the base, wide enough that no arithmetic on them wraps.
    pub span: Range<i128>,
}

/// Consecutive checks that are all made before the first of their accesses.
pub struct Cluster {
    pub checks: Vec<Check>,
    pub groups: Vec<Group>,
}

#[derive(Default)]
pub struct Run {
    clusters: Vec<Cluster>,
    check_count: usize,
    /// For each value defined during the run, how many checks came before it.
    defined_after: FxHashMap<Value, usize>,
}

impl Run {
    pub fn note_definition(&mut self, value: Value) {
        if self.check_count > 0 {
            self.defined_after.insert(value, self.check_count);
        }
    }

    pub fn push(&mut self, check: Check) {
        match self.find_partner(&check) {
            Some((cluster, group)) => {
                let later: Vec<Cluster> = self.clusters.drain(cluster + 1..).collect();
                let cluster = &mut self.clusters[cluster];
                for other in later {
                    cluster.absorb(other);
                }
                let group = &mut cluster.groups[group];
                group.span = hull(&group.span, &check.span());
                group.members.push(cluster.checks.len());
                cluster.checks.push(check);
            }
            None => {
                let groups = vec![Group { members: vec![0], span: check.span() }];
                self.clusters.push(Cluster { checks: vec![check], groups });
            }
        }
        self.check_count += 1;
    }

    /// The positions of the cluster and group that `check` can join.
    fn find_partner(&self, check: &Check) -> Option<(usize, usize)> {
        let mut start = self.check_count;
        // How many checks precede the last input of the accesses that would have to move up.
        let mut ready_after = 0;
        for (position, cluster) in self.clusters.iter().enumerate().rev() {
            start -= cluster.checks.len();
            if ready_after > start || self.check_count - start >= WINDOW {
                return None;
            }
            let partner = cluster.groups.iter().position(|group| {
                let span = hull(&group.span, &check.span());
                cluster.checks[group.members[0]].address.base == check.address.base
                    && span.end - span.start <= MAX_SPAN as i128
            });
            if let Some(group) = partner {
                return Some((position, group));
            }
            let inputs = cluster.checks.iter().flat_map(|check| check.address.base.inputs());
            ready_after = (inputs.filter_map(|input| self.defined_after.get(&input).copied()))
                .fold(ready_after, usize::max);
        }
        None
    }

    pub fn take_clusters(&mut self) -> Vec<Cluster> {
        std::mem::take(self).clusters
    }
}

impl Cluster {
    pub fn first_of(&self, group: &Group) -> &Check {
        &self.checks[group.members[0]]
    }

    fn absorb(&mut self, mut later: Cluster) {
        for member in later.groups.iter_mut().flat_map(|group| &mut group.members) {
            *member += self.checks.len();
        }
        self.checks.append(&mut later.checks);
        self.groups.append(&mut later.groups);
    }
}

fn hull(a: &Range<i128>, b: &Range<i128>) -> Range<i128> {
    a.start.min(b.start)..a.end.max(b.end)
}
