//! What has to be assumed for a cycle to deadlock.

use crate::locks::{Model, Order};

/// Returns each assumption with the order that it concerns. `by_edge` has the orders of each edge,
/// of which one that needs no guess is enough.
pub fn of<'a>(model: &Model, by_edge: &[Vec<&'a Order>]) -> Vec<(&'a Order, String)> {
    let mut assumptions = Vec::new();
    let mut credible = Vec::new();
    for orders in by_edge {
        let guesses = |order: &Order| (order.is_unsure, order.circumstances.is_alone);
        let best = *orders.iter().min_by_key(|order| guesses(order)).expect("an edge has an order");
        let function = &model.body(best.at).symbol.name;
        if best.is_unsure {
            assumptions.push((best, format!("'{}' is held here", best.first)));
        } else if best.circumstances.is_alone {
            let what = format!(
                "'{function}' runs beside other threads, and not only at start-up or shutdown"
            );
            assumptions.push((best, what));
        }
        credible
            .push(Vec::from_iter(orders.iter().copied().filter(|it| guesses(it) == guesses(best))));
    }
    let is_in_main_thread =
        |orders: &&Vec<&Order>| orders.iter().all(|it| it.circumstances.is_in_main_thread);
    // Each edge needs a thread of its own.
    if let Some(second) = credible.iter().filter(is_in_main_thread).nth(1) {
        assumptions.push((second[0], "a thread other than the main one gets here".into()));
    }
    for (into, out) in credible.iter().zip(credible.iter().cycle().skip(1)) {
        if !into.iter().any(|into| out.iter().any(|out| meet_in_one_lock(into, out))) {
            let (wanted, held) = (&into[0].second, &out[0].first);
            let holder = &model.body(out[0].at).symbol.name;
            let what = format!(
                "the '{wanted}' taken here is the same object as the '{held}' that '{holder}' holds"
            );
            assumptions.push((into[0], what));
        }
    }
    assumptions
}

/// Whether what `into` waits for is certainly what `out` can hold. Two orders among the members of
/// one object conflict for each object that both are run on.
fn meet_in_one_lock(into: &Order, out: &Order) -> bool {
    let (into, out) = (&into.circumstances, &out.circumstances);
    into.objects[1].is_some() && into.objects[1] == out.objects[0]
        || into.is_in_one_object && out.is_in_one_object
}
