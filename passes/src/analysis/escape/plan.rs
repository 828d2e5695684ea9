//! Chooses the sites to release, groups them, and finds where a group's blocks die before an exit.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{EscapeState, Graph};
use super::is_resumable;
use super::liveness::Liveness;
use super::site::{Site, Source};
use crate::ir::{Call, Inst, Opcode, Value};

/// How far past its site an unused block may die: enough for a constructor and its arguments.
const LONGEST_INITIALIZER: usize = 256;

/// Sites whose pointers meet. No holder is in two groups.
#[derive(Default)]
pub struct Group {
    pub sites: Vec<Site>,
    pub disposals: Vec<Call>,
    /// Before each of these, none of the group's blocks can be used any more.
    pub deaths: Vec<Inst>,
    holders: Vec<Value>,
}

pub fn groups(graph: &Graph, may_lower_break: bool) -> Vec<Group> {
    if is_resumable(graph.function) {
        return Vec::new();
    }
    let stays_local = |site: &&Site| {
        site.is_by_user
            && !graph.may(site.holder, EscapeState::Escape)
            && !graph.may(site.holder, EscapeState::Return)
            && (site.source != Source::Sbrk || may_lower_break)
    };
    let mut groups = connect(graph, graph.sites.iter().filter(stays_local).copied().collect());
    let mut liveness = Liveness::new(graph.function);
    let break_moves = graph.sites.iter().filter(|site| site.source == Source::Sbrk).count();
    for group in &mut groups {
        // A later `sbrk` can hand out a new pointer to what an earlier one took.
        if break_moves < 2 || group.sites.iter().all(|site| site.source != Source::Sbrk) {
            group.deaths = deaths(group, graph, &mut liveness);
        }
    }
    groups
}

fn connect(graph: &Graph, sites: Vec<Site>) -> Vec<Group> {
    let mut ungrouped = FxHashSet::default();
    let mut pending: Vec<Value> = sites.iter().map(|site| site.holder).collect();
    while let Some(holder) = pending.pop() {
        if ungrouped.insert(holder) {
            pending.extend(graph.copies(holder));
        }
    }
    // The break is lowered from the top down, which takes one set.
    let breaks: Vec<Value> =
        sites.iter().filter(|site| site.source == Source::Sbrk).map(|site| site.holder).collect();
    let (mut groups, mut group_of) = (Vec::<Group>::new(), FxHashMap::default());
    let seeds = std::iter::once(breaks);
    for mut pending in seeds.chain(sites.iter().map(|site| vec![site.holder])) {
        let mut holders = Vec::new();
        while let Some(holder) = pending.pop() {
            if ungrouped.remove(&holder) {
                holders.push(holder);
                group_of.insert(holder, groups.len());
                pending.extend(graph.copies(holder).iter().chain(graph.origins(holder)));
            }
        }
        if !holders.is_empty() {
            groups.push(Group { holders, ..Group::default() });
        }
    }
    for site in sites {
        groups[group_of[&site.holder]].sites.push(site);
    }
    for &call in &graph.disposals {
        if let Some(&group) = group_of.get(&call.operand(0)) {
            groups[group].disposals.push(call);
        }
    }
    groups
}

/// Blocks die just before a site runs again, or just after it if nothing reads its result. Between
/// those points they stay, so that a debugger can still show what a variable points to.
fn deaths(group: &Group, graph: &Graph, liveness: &mut Liveness) -> Vec<Inst> {
    let Some(ranges) = liveness.of(&group.holders, &graph.locals) else { return Vec::new() };
    let is_dead =
        |inst: &Inst| inst.opcode() != Opcode::Phi && !liveness.is_live_before(*inst, &ranges);
    let mut locals = group.holders.iter().filter_map(|&holder| graph.locals.get(holder));
    let is_unused = locals.all(|local| local.reads.is_empty());
    let death = |site: &Site| {
        let after = std::iter::successors(following(*site.call), |&inst| following(inst));
        let at_once = after.take(if is_unused { LONGEST_INITIALIZER } else { 0 }).find(is_dead);
        at_once.or(Some(*site.call).filter(is_dead))
    };
    // A failed `posix_memalign` leaves its variable as it was, so the old block dies no later than
    // where that is reset.
    let filled: FxHashSet<Value> = group.sites.iter().map(|site| site.holder).collect();
    let filled = group.holders.iter().filter(|holder| filled.contains(holder));
    let resets = (filled.filter_map(|&holder| graph.locals.get(holder)))
        .flat_map(|local| local.assignments.iter().chain(&local.markers).copied());
    group.sites.iter().filter_map(death).chain(resets.filter(is_dead)).collect()
}

/// The instruction that is sure to run next, unless this one throws.
fn following(inst: Inst) -> Option<Inst> {
    inst.next()
        .or_else(|| {
            let is_straight =
                inst.opcode() == Opcode::Invoke || inst.block().successors().count() == 1;
            inst.block().successors().next().filter(|_| is_straight)?.instructions().next()
        })
        // Nothing may come between such a call and its `ret`.
        .filter(|_| inst.as_call().is_none_or(|call| !call.is_must_tail()))
}
