//! Finds the contract of a call: from the models, else from the callee's body, else by a guess.

use std::sync::Arc;

use super::contract::{Case, Contract, Family, Fate, Handling, Operand, Product, Reach};
use super::guesses::{self, Guess};
use super::place::{Step, Tie};
use crate::flow::{Bound, Range};
use crate::memory::Context;
use crate::models::Effect;
use crate::tree::{Call, Expr, ExprKind, Type, TypeKind};

/// `inferred` is what the callee's body shows.
pub fn contract(
    context: &Context,
    call: &Call,
    result: &Type,
    inferred: Option<&Contract>,
) -> Contract {
    let effects = Vec::from_iter(context.effects(call));
    let only_uses = |index| effects.iter().any(|effect| effect.only_uses(index));
    let mut contract = match inferred {
        None => Guess::new(call, result).contract(only_uses),
        Some(inferred) => {
            let mut contract = inferred.clone();
            let named = call.callee.as_ref().map_or(0, |callee| callee.parameters.len());
            let unnamed = named..call.arguments.len();
            contract.handlings.extend(unnamed.map(|at| Guess::new(call, result).variadic(at)));
            for handling in contract.handlings.iter_mut().filter(|it| it.steps.is_empty()) {
                if matches!(handling.operand, Operand::Argument(index) if only_uses(index)) {
                    handling.cases = Arc::default();
                }
            }
            contract
        }
    };
    if inferred.is_none() && effects.iter().any(|effect| effect.is_about_resources()) {
        contract.products.clear();
    }
    let model = Model::new(call, result, &effects);
    effects.iter().for_each(|effect| model.apply(effect, &mut contract));
    contract
}

/// The arguments that the result is sure to point into, unless it is null.
pub fn returned_arguments(context: &Context, call: &Call, result: &Type) -> Vec<usize> {
    let summary = context.summary(call);
    let contract = contract(context, call, result, summary.as_ref().map(|it| &it.resources));
    let returned = contract.handlings.iter().filter_map(|it| match (it.operand, it.returned?) {
        (Operand::Argument(index), Tie::Same | Tie::Inside) if it.steps.is_empty() => Some(index),
        _ => None,
    });
    returned.collect()
}

pub fn reach(context: &Context, call: &Call) -> Reach {
    context.summary(call).map_or_else(|| guesses::reach(call), |it| it.resources.reach.clone())
}

/// What the lines about one function say together.
struct Model<'a> {
    call: &'a Call,
    family: Option<Family>,
    /// The results that mean success.
    success: Range,
    has_result: bool,
}

impl<'a> Model<'a> {
    fn new(call: &'a Call, result: &Type, effects: &[&Effect]) -> Model<'a> {
        let family = effects.iter().find_map(|effect| match effect {
            Effect::Family(family) => Some(family.clone()),
            _ => None,
        });
        let success = match result.kind {
            _ if effects.contains(&&Effect::Counts) => Range::of(Bound::AtLeast(0)),
            TypeKind::Bool | TypeKind::Pointer(_) => Range::of(Bound::TRUE),
            _ if result.is_scalar() => Range::of(Bound::FALSE),
            _ => Range::default(),
        };
        Model { call, family, success, has_result: result.is_scalar() }
    }

    fn apply(&self, effect: &Effect, contract: &mut Contract) {
        match *effect {
            Effect::Returns => self.returns(contract),
            Effect::ReturnsByDefault { argument }
                if self.call.argument(argument).and_then(Expr::constant) == Some(0) =>
            {
                self.returns(contract)
            }
            Effect::Fills { argument } => self.fills(argument, self.success.clone(), contract),
            Effect::Grows { argument } => self.fills(argument, Range::default(), contract),
            // The system's functions release even when they fail. Of others, nobody has said so.
            Effect::Releases { argument } if self.has_result && self.family.is_none() => {
                self.takes(argument, Fate::Released, Fate::Kept, contract)
            }
            Effect::Releases { argument } => {
                self.takes(argument, Fate::Released, Fate::Released, contract)
            }
            Effect::Replaces { argument } => {
                self.takes(argument, Fate::Released, Fate::Left, contract)
            }
            Effect::Adopts { argument } => self.takes(argument, Fate::Kept, Fate::Left, contract),
            _ => {}
        }
    }

    fn returns(&self, contract: &mut Contract) {
        contract.handlings.iter_mut().for_each(|handling| handling.returned = None);
        contract.products.retain(|it| it.operand != Operand::Result || !it.steps.is_empty());
        contract.products.insert(0, Product::result(self.family.clone()));
    }

    fn fills(&self, argument: usize, success: Range, contract: &mut Contract) {
        let operand = Operand::Argument(argument);
        let object = self.call.argument(argument).map(|given| &given.without_casts().kind);
        // As `pipe` does.
        let is_two = |ty: &Type| matches!(&ty.kind, TypeKind::Array(it) if ty.size == it.size.map(|size| 2 * size));
        let is_pair = matches!(object, Some(ExprKind::Address(array)) if is_two(&array.ty))
            || self.call.is(|callee| callee.parameters.get(argument).is_some_and(|it| is_two(it)));
        let paths: Vec<Arc<[Step]>> = match is_pair {
            true => [0, 1].map(|index| [Step::Pointee, Step::Element(index)].into()).into(),
            false => vec![[Step::Pointee].into()],
        };
        contract.products.retain(|product| product.operand != operand);
        contract.handlings.retain(|handling| handling.operand != operand);
        let target = Handling::new(operand, &[Step::Pointee], Fate::Left);
        contract.handlings.push(Handling { is_written: true, ..target });
        contract.products.extend(paths.into_iter().map(|steps| Product {
            operand,
            steps,
            family: self.family.clone(),
            failure: success.complement(),
            success: success.clone(),
            is_doubtful: false,
        }));
    }

    fn takes(&self, argument: usize, on_success: Fate, on_failure: Fate, contract: &mut Contract) {
        let operand = Operand::Argument(argument);
        // Only `free` is known to leave the members of what it releases as they are.
        let is_shallow = self.family.is_some() && on_failure == Fate::Released;
        contract.handlings.retain(|handling| handling.operand != operand);
        if !is_shallow {
            contract.handlings.push(Handling::new(operand, &[Step::Pointee], Fate::Kept));
        }
        let cases = [(on_success, self.success.clone()), (on_failure, self.success.complement())];
        let cases = cases.into_iter().filter(|(_, result)| !result.is_empty());
        contract.handlings.push(Handling {
            cases: cases.map(|(fate, result)| Case::new(fate, result)).collect(),
            family: self.family.clone(),
            is_accessed: on_failure != Fate::Released && on_failure != Fate::Kept,
            ..Handling::new(operand, &[], Fate::Left)
        });
    }
}
