//! Infers a function's contract from its body.

mod operands;
mod products;

use std::collections::BTreeSet;

use super::contract::{Contract, Operand, Reach};
use super::event::{Body, Event};
use super::ownership::{Ending, Ownership, Start};
use super::place::{Place, Root, Step};
use super::translate::translate;
use crate::flow;
use crate::memory::Context;
use crate::tree::{Callee, Function};

/// A function that reaches more members than these may as well reach all.
const MAX_REACH: usize = 64;

pub fn summarize(context: &Context, function: &Function) -> Contract {
    let mut is_recursive = false;
    function.body.each_expression(&mut |expression, _| {
        let is_own = |callee: &Callee| callee.symbol.id == function.symbol().id;
        is_recursive |= expression.call().is_some_and(|call| call.is(is_own));
    });
    let assuming = |own: &Contract| {
        let body = translate(context, function, Some(own));
        Contract {
            handlings: operands::handlings(&body, function),
            products: products::products(&body, function),
            reach: reach(&body),
        }
    };
    // The second round applies what the function does itself to what it passes to itself.
    let first = assuming(&Contract::default());
    if is_recursive { assuming(&first) } else { first }
}

/// The operand that a place belongs to, if a caller can name it.
fn operand(place: &Place) -> Option<Operand> {
    match place.root {
        Root::Argument(index) | Root::Reference(index) => Some(Operand::Argument(index)),
        Root::This => Some(Operand::Receiver),
        Root::Returned => Some(Operand::Result),
        _ => None,
    }
}

/// How the paths through the function end, or `None` if there are too many.
fn endings(body: &Body, start: &Start, function: &Function) -> Option<Vec<Ending>> {
    let slice = match start {
        Start::Entry(holders) => body.slice(holders.places().cloned()),
        Start::At(acquisitions) => body.slice(acquisitions.iter().map(|it| it.place.clone())),
    };
    let graph = body.graph_of(&slice, false);
    let mut ownership = Ownership::new(body, start, Some(function.parameters.len()));
    flow::run(&graph, &mut ownership).then_some(ownership.endings)
}

fn reach(body: &Body) -> Reach {
    let mut symbols = BTreeSet::new();
    for event in &body.events {
        let is_write = matches!(**event, Event::Store { .. } | Event::Disturb(_));
        match (&**event, event.place()) {
            (Event::Call { reach: Reach::Unknown, .. }, _) => return Reach::Unknown,
            (Event::Call { reach: Reach::Only(reached), .. }, _) => symbols.extend(reached.iter()),
            (_, Some(place)) if place.is_private() || place.root == Root::Returned => {}
            // Callers are told by name what happens behind an operand.
            (Event::Store { .. }, Some(place))
                if place.steps.last() == Some(&Step::Pointee) && operand(place).is_none() =>
            {
                return Reach::Unknown;
            }
            (event, Some(place))
                if is_write || matches!(event, Event::Release(_) | Event::Keep(_)) =>
            {
                symbols.extend(place.symbols().last())
            }
            _ => {}
        }
    }
    if symbols.len() > MAX_REACH {
        Reach::Unknown
    } else {
        Reach::Only(symbols.into_iter().collect())
    }
}
