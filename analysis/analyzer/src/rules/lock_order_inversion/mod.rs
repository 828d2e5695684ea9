mod assumptions;
mod graph;

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use coretrace_findings::{Location, RuleInfo, Severity, Silence};
use petgraph::Direction;

use super::{Audience, Check, Finding, Rule};
use crate::locks::{Model, Order};
use graph::{Edge, Locks, Nodes, Paths, Search, can_deadlock, edges, guilty_orders, steps};

pub static RULE: Rule = Rule {
    info: RuleInfo {
        id: "lock-order-inversion",
        severity: Severity::Error,
        cwe: Some(833),
        summary: "Mutexes are taken in orders that can deadlock, maybe in different files",
        explanation: "\
One piece of code waits for B while it holds A, and another waits for A while it holds B; or a longer
ring does the same. If they run at once, each waits for the other for ever.

    void pay()    { std::lock_guard a(accounts); std::lock_guard b(ledger); }
    void report() { std::lock_guard b(ledger);   std::lock_guard a(accounts); }

Choose one order and keep to it, or take both at once with `std::scoped_lock` or `std::lock`.

The orders of all files make one graph, which includes the locks taken in callees. The shortest cycle
is reported, with every place that takes part in it or in a longer cycle through it, and then any
cycle that is left without its edges. A member mutex whose object is not known stands for that member
of every object. The finding is placed at the order that the fewest places use.

A cycle that rests on a guess is a warning, with a note that says what was assumed: that two members
belong to the same object, that start-up or shutdown code runs beside other threads, or that a lock is
still held.

A `coretrace-ignore` comment on the finding's line accepts one inversion. On a note's line it takes
that place out of the graph, as `coretrace-disable` does anywhere. On the line where a callee locks,
it counts only while a single call of it takes part.

Not reported: `try_lock`, a lock that both sides only share, and a cycle of which two edges are
taken under the same outer mutex.",
    },
    tool: crate::TOOL,
    check: Check::Locks(check),
};

/// A cycle to report.
struct Inversion<'a> {
    /// The order that a report shows for each edge.
    witnesses: Vec<&'a Order>,
    /// Every order that takes part, each of which a baseline must list.
    orders: Vec<&'a Order>,
    /// For each edge, the orders on it that can deadlock with the others.
    by_edge: Vec<Vec<&'a Order>>,
}

impl<'a> Inversion<'a> {
    fn of(cycle: &[&Edge<'a>]) -> Inversion<'a> {
        Inversion {
            witnesses: cycle.iter().map(|edge| edge.witness()).collect(),
            orders: Vec::new(),
            by_edge: (0..cycle.len()).map(|index| guilty_orders(cycle, index)).collect(),
        }
    }

    fn add(&mut self, cycle: &[&Edge<'a>], index: usize) {
        self.orders.extend(guilty_orders(cycle, index));
    }
}

fn check(model: &Model, audience: &Audience) -> Vec<Finding> {
    let (mut open, mut commented) = (Vec::new(), Vec::new());
    for order in &model.orders {
        let silence = |spot| (audience.silence)(&model.location(spot));
        match silence(order.at) {
            None if silence(order.acquired_at) != Some(Silence::Region) => open.push(order),
            Some(Silence::Comment) => commented.push(order),
            None | Some(Silence::Region) => {}
        }
    }
    open.sort_by_cached_key(|order| {
        let location = model.location(order.at);
        let rank = [audience.is_preferred, audience.is_reported].map(|holds| !holds(&location));
        (rank, !order.gates.is_empty(), order.at != order.acquired_at, location, *order)
    });
    let nodes = Nodes::of(&model.orders);
    if open.iter().any(|order| has_comment_in_callee(model, audience, order)) {
        let accepted = lone_calls(model, audience, &nodes.graph(&open));
        let is_accepted = |order: &mut &Order| {
            accepted.contains(&[order.acquired_at, order.at].map(|spot| model.location(spot)))
        };
        commented.extend(open.extract_if(.., is_accepted));
    }
    let graph = nodes.graph(&open);
    let (inversions, unsearched) = inversions(model, &graph);
    let mut findings =
        Vec::from_iter(inversions.iter().flat_map(|it| finding(model, audience, it)));
    let starts = model.cut_short.iter().map(|&body| model.start_of(body));
    for at in starts.chain(unsearched.iter().map(|order| order.at)) {
        findings.push(Finding::cut_short(model.location(at), &model.body(at).symbol.name));
    }
    for order in commented {
        let pairs = nodes.pairs(order).filter(|&(from, to)| !graph.contains_edge(from, to));
        findings
            .extend(pairs.flat_map(|pair| beyond_comment(model, audience, &graph, order, pair)));
    }
    findings
}

fn has_comment_in_callee(model: &Model, audience: &Audience, order: &Order) -> bool {
    order.at != order.acquired_at
        && (audience.silence)(&model.location(order.acquired_at)) == Some(Silence::Comment)
}

/// Each commented lock in a callee that only one call brings into a cycle, with that call. Among
/// several calls, the comment does not say which one it accepts.
fn lone_calls(model: &Model, audience: &Audience, graph: &Locks) -> BTreeSet<[Location; 2]> {
    let mut calls = BTreeMap::<_, BTreeSet<_>>::new();
    for order in inversions(model, graph).0.into_iter().flat_map(|inversion| inversion.orders) {
        if has_comment_in_callee(model, audience, order) {
            let lock = model.location(order.acquired_at);
            calls.entry(lock).or_default().insert(model.location(order.at));
        }
    }
    calls.retain(|_, calls| calls.len() == 1);
    calls.into_iter().filter_map(|(lock, mut calls)| Some([lock, calls.pop_first()?])).collect()
}

/// Also returns an order from each lock at which the search gave up.
fn inversions<'a>(model: &Model, whole: &Locks<'a>) -> (Vec<Inversion<'a>>, Vec<&'a Order>) {
    // One order stands for an edge between each pair of named objects.
    let mut edges_of = BTreeMap::<_, Vec<_>>::new();
    for (from, to, edge) in whole.all_edges() {
        edges_of.entry(ptr::from_ref(edge.witness())).or_default().push((from, to));
    }
    let (mut graph, mut search) = (whole.clone(), Search::of(whole));
    let (mut inversions, mut by_lines) = (Vec::new(), BTreeMap::new());
    // For each edge that has left the graph, the inversion that took it.
    let (mut inversion_of_edge, mut shown) = (BTreeMap::new(), BTreeSet::new());
    while let Some(locks) = search.shortest_cycle(&graph) {
        let cycle = edges(whole, &locks);
        // The same lines make a cycle for each instantiation of a template.
        let lines = (cycle.iter().map(|edge| edge.witness()))
            .map(|order| [order.at, order.acquired_at].map(|spot| model.location(spot)));
        let inversion_index = *by_lines.entry(BTreeSet::from_iter(lines)).or_insert_with(|| {
            inversions.push(Inversion::of(&cycle));
            inversions.len() - 1
        });
        shown.extend(steps(&locks));
        for (index, edge) in cycle.iter().enumerate() {
            inversions[inversion_index].add(&cycle, index);
            for &(from, to) in &edges_of[&ptr::from_ref(edge.witness())] {
                graph.remove_edge(from, to);
                inversion_of_edge.insert((from, to), inversion_index);
            }
        }
    }
    // A longer cycle that shares an edge with a reported one has no finding of its own. Its other
    // edges join that one, or else accepting that one would hide them.
    let mut unshown = BTreeMap::<_, Vec<_>>::new();
    for (from, to, _) in whole.all_edges() {
        if search.are_on_a_cycle(from, to) && !shown.contains(&(from, to)) {
            unshown.entry(to).or_default().push(from);
        }
    }
    for (to, sources) in unshown {
        let paths = Paths::from(whole, to);
        for locks in sources.into_iter().filter_map(|from| paths.to(from)) {
            let cycle = edges(whole, &locks);
            let inversion_index = steps(&locks).find_map(|step| inversion_of_edge.get(&step));
            if let Some(&inversion_index) = inversion_index.filter(|_| can_deadlock(&cycle)) {
                inversions[inversion_index].add(&cycle, cycle.len() - 1);
            }
        }
    }
    let unsearched = search.abandoned.iter().filter_map(|&lock| whole.edges(lock).next());
    (inversions, unsearched.map(|(_, _, edge)| edge.witness()).collect())
}

/// A user puts a comment where the finding is, which may well be the side that has the right order.
/// So a comment there accepts one inversion, and not all that the other side will ever have.
fn beyond_comment<'a>(
    model: &Model,
    audience: &Audience,
    graph: &Locks<'a>,
    commented: &'a Order,
    (from, to): (usize, usize),
) -> Option<Finding> {
    let (closing, paths) = (Edge::of(commented), Paths::from(graph, to));
    let cycle_through = |last| {
        let mut way_back = paths.to(last).filter(|way| !way.contains(&from))?;
        way_back.push(from);
        let mut cycle = vec![&closing];
        cycle.extend(way_back.windows(2).map(|step| &graph[(step[0], step[1])]));
        can_deadlock(&cycle).then_some(cycle)
    };
    let lasts = BTreeSet::from_iter(graph.neighbors_directed(from, Direction::Incoming));
    let cycles = Vec::from_iter(lasts.into_iter().filter_map(cycle_through));
    let mut inversion = Inversion::of(cycles.iter().min_by_key(|cycle| cycle.len())?);
    if start(model, audience, &inversion.witnesses, 0)? != 0 {
        return None;
    }
    for cycle in &cycles {
        (1..cycle.len()).for_each(|index| inversion.add(cycle, index));
    }
    let places = BTreeSet::from_iter(inversion.orders.iter().map(|order| model.location(order.at)));
    if places.len() < inversion.witnesses.len() {
        return None;
    }
    let start = start(model, audience, &inversion.witnesses, 1)?;
    Some(describe(model, &inversion, start, start).with_note(
        model.location(commented.at),
        "the comment here accepts one inversion, but there are several; if this place is the \
         harmless one, put it between coretrace-disable and coretrace-enable",
    ))
}

/// The witness, from `first` on, with which the message starts. Going by name, that stays the same
/// when code moves.
fn start(model: &Model, audience: &Audience, witnesses: &[&Order], first: usize) -> Option<usize> {
    let place = |index: usize| model.location(witnesses[index].at);
    let reported = (first..witnesses.len()).filter(|&index| (audience.is_reported)(&place(index)));
    reported.min_by_key(|&index| {
        let place = place(index);
        (!(audience.is_preferred)(&place), witnesses[index].first.to_string(), place)
    })
}

/// The edge that the fewest places take, which is most likely the mistake. `start` wins a tie.
fn exception(model: &Model, audience: &Audience, inversion: &Inversion, start: usize) -> usize {
    let edges = inversion.witnesses.len();
    let cost = |&index: &usize| {
        let place = model.location(inversion.witnesses[index].at);
        let places = inversion.by_edge[index].iter().map(|order| model.location(order.at));
        let rank = [audience.is_reported, audience.is_preferred].map(|holds| !holds(&place));
        (rank, BTreeSet::from_iter(places).len())
    };
    (start..edges).chain(0..start).min_by_key(cost).unwrap_or(start)
}

fn finding(model: &Model, audience: &Audience, inversion: &Inversion) -> Option<Finding> {
    let start = start(model, audience, &inversion.witnesses, 0)?;
    let finding = describe(model, inversion, start, exception(model, audience, inversion, start));
    let commented = inversion.orders.iter().filter(|it| has_comment_in_callee(model, audience, it));
    let locks = BTreeSet::from_iter(commented.map(|order| model.location(order.acquired_at)));
    let note = "the comment here accepts one call, but several take part; put one on each call \
                that you accept, or put this line between coretrace-disable and coretrace-enable";
    Some(locks.into_iter().fold(finding, |finding, lock| finding.with_note(lock, note)))
}

/// The message begins with the edge `start`, and the finding is placed at the edge `place`.
fn describe(model: &Model, inversion: &Inversion, start: usize, place: usize) -> Finding {
    let mut cycle = inversion.witnesses.clone();
    cycle.rotate_left(start);
    let ring: Vec<_> =
        cycle.iter().chain(&cycle[..1]).map(|order| format!("'{}'", order.first)).collect();
    let message =
        format!("these locks are taken in an order that can deadlock: {}", ring.join(" -> "));
    cycle.rotate_right(start);
    cycle.rotate_left(place);
    let function = |order: &Order| &model.body(order.at).symbol.name;
    let mut finding = Finding::new(model.location(cycle[0].at), function(cycle[0]), message);
    for order in &cycle {
        let (Order { first, second, .. }, name) = (order, function(order));
        let how = if order.at == order.acquired_at { "here" } else { "through this call" };
        finding = finding
            .with_note(model.location(order.held_since), format!("'{name}' takes '{first}' here"))
            .with_note(
                model.location(order.at),
                format!("and, holding it, takes '{second}' {how}"),
            );
        let last = format!("'{name}', holding '{first}', waits for '{second}'");
        finding = finding.with_steps(model.steps(&order.route, &last));
        if order.at != order.acquired_at {
            let callee = &model.body(order.acquired_at).symbol.name;
            finding = finding.with_note(
                model.location(order.acquired_at),
                format!("which locks it here, in '{callee}'"),
            );
        }
    }
    let mut noted = BTreeSet::from_iter(cycle.iter().map(|order| model.location(order.at)));
    for order in &inversion.orders {
        let (Order { first, second, .. }, name) = (order, function(order));
        let place = model.location(order.at);
        if noted.insert(place.clone()) {
            let note =
                format!("'{name}' also takes part: holding '{first}', it takes '{second}' here");
            finding = finding.with_note(place.clone(), note);
        }
        finding = finding.with_cause(place, name);
    }
    assumptions::of(model, &inversion.by_edge).into_iter().fold(
        finding,
        |finding, (order, what)| {
            finding
                .with_note(model.location(order.at), format!("this assumes that {what}"))
                .into_warning()
        },
    )
}
