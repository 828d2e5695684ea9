//! Recognizes when two branches test the same thing, and when that thing may have changed.
//!
//! A local changes only where the function shows it. Anything else, such as a member or a call's
//! result, is taken to stay the same too, with one exception: whoever tests it again inside a
//! branch on it, as double-checked locking does, expects that it can change.

use std::mem;

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Action;
use super::graph::{Block, Graph, Step};
use super::path_condition::Subject;
use crate::tree::{Expr, ExprKind, Function, SymbolId, Usage, Variable};

pub struct Subjects {
    numbers: FxHashMap<u64, Subject>,
    inputs: Vec<Inputs>,
    /// Locals that code elsewhere can change.
    shared: FxHashSet<SymbolId>,
    function: SymbolId,
}

#[derive(Default)]
struct Inputs {
    /// The [spellings](Expr::spelling) of the variables, members and elements that a subject reads.
    places: Vec<u64>,
    is_shared: bool,
}

impl Subjects {
    pub fn new(function: &Function) -> Subjects {
        let mut shared = FxHashSet::default();
        function.body.each_expression(&mut |expression, usage| match &expression.kind {
            ExprKind::Variable(variable) if usage == Usage::Escaped => {
                _ = shared.insert(variable.id())
            }
            ExprKind::Lambda(lambda) => {
                lambda.function.body.each_expression_with_lambdas(&mut |inner, usage| {
                    shared
                        .extend(inner.variable().filter(|_| usage.can_change()).map(Variable::id));
                });
            }
            _ => {}
        });
        Subjects {
            numbers: FxHashMap::default(),
            inputs: Vec::new(),
            shared,
            function: function.symbol().id,
        }
    }

    /// Returns `None` if two evaluations of `expression` need not give the same value.
    pub fn of(&mut self, expression: &Expr) -> Option<Subject> {
        let (spelling, mut inputs) = (expression.spelling()?, Inputs::default());
        expression.each_part(Usage::Read, &mut |part, _| match &part.kind {
            ExprKind::Variable(variable) => self.add_input(variable, &mut inputs),
            ExprKind::Member(..) => inputs.places.extend(part.spelling()),
            ExprKind::Dereference(_) | ExprKind::Index(..) => {
                // Writing to one member of `*p` does not change the others.
                inputs.places.extend(part.spelling().filter(|_| part.ty.is_scalar()));
                inputs.is_shared = true;
            }
            ExprKind::Call(_) => inputs.is_shared = true,
            _ => {}
        });
        Some(self.number(spelling, inputs))
    }

    pub fn of_variable(&mut self, variable: &Variable) -> Subject {
        let mut inputs = Inputs::default();
        self.add_input(variable, &mut inputs);
        self.number(variable.id(), inputs)
    }

    fn number(&mut self, spelling: u64, inputs: Inputs) -> Subject {
        *self.numbers.entry(spelling).or_insert_with(|| {
            self.inputs.push(inputs);
            self.inputs.len() as Subject - 1
        })
    }

    fn add_input(&self, variable: &Variable, inputs: &mut Inputs) {
        inputs.places.push(variable.id());
        inputs.is_shared |= variable.function != Some(self.function)
            || variable.ty.is_reference()
            || variable.ty.is_volatile
            || self.shared.contains(&variable.id());
    }

    /// Drops the constraints that no other branch can use, and forgets the rest where they may change.
    pub fn settle(&self, graph: &mut Graph<Action>) {
        let mut constraints = vec![Vec::new(); self.inputs.len()];
        let mut is_tested = vec![false; self.inputs.len()];
        for (index, block) in graph.blocks.iter().enumerate() {
            for step in &block.steps {
                if let Step::Require(constraint) | Step::Learn(constraint) = step {
                    constraints[constraint.subject as usize].push(index);
                    is_tested[constraint.subject as usize] |= matches!(step, Step::Require(_));
                }
            }
        }
        // One branch makes two constraints, so it takes more than two for them to meet.
        let is_useful = |subject: Subject| {
            is_tested[subject as usize] && constraints[subject as usize].len() > 2
        };
        let mut readers = FxHashMap::<u64, Vec<Subject>>::default();
        for (subject, inputs) in (0..).zip(&self.inputs).filter(|&(subject, _)| is_useful(subject))
        {
            inputs.places.iter().for_each(|&place| readers.entry(place).or_default().push(subject));
        }
        let dominators = DominatorTree::of(graph);
        for (index, block) in graph.blocks.iter_mut().enumerate() {
            for step in mem::take(&mut block.steps) {
                match step {
                    Step::Require(constraint) | Step::Learn(constraint)
                        if !is_useful(constraint.subject) => {}
                    Step::Require(constraint)
                        if self.inputs[constraint.subject as usize].is_shared
                            && dominators.is_fresh_look(
                                index,
                                &constraints[constraint.subject as usize],
                            ) =>
                    {
                        block.steps.push(Step::Learn(constraint));
                    }
                    Step::Event(action) => {
                        let stale = changed_place(action).and_then(|place| readers.get(&place));
                        block.steps.push(step);
                        block.steps.extend(stale.into_iter().flatten().copied().map(Step::Forget));
                    }
                    _ => block.steps.push(step),
                }
            }
        }
    }
}

fn changed_place(action: Action) -> Option<u64> {
    match action {
        Action::Declare { variable, .. } => Some(variable.id()),
        Action::Evaluate(expression, usage)
            if usage.can_change() && expression.call().is_none() =>
        {
            expression.spelling()
        }
        _ => None,
    }
}

/// The dominator tree of a graph.
struct DominatorTree(dominators::Dominators<NodeIndex>);

impl DominatorTree {
    fn of(graph: &Graph<Action>) -> DominatorTree {
        let mut edges = DiGraph::<(), ()>::new();
        let entry = edges.add_node(());
        edges.extend_with_edges((0..).zip(&graph.blocks).flat_map(
            |(from, block): (u32, &Block<_>)| {
                block.successors.iter().map(move |&to| (from, to as u32))
            },
        ));
        DominatorTree(dominators::simple_fast(&edges, entry))
    }

    /// Whether the constraint in `block` comes from the first test of its subject, which a loop may
    /// repeat, or lies inside a branch on another. `constraints` are the blocks of all, in order.
    fn is_fresh_look(&self, block: usize, constraints: &[usize]) -> bool {
        let test = |block| self.0.immediate_dominator(NodeIndex::new(block));
        let mut above = self.0.strict_dominators(NodeIndex::new(block)).into_iter().flatten();
        test(block) == test(constraints[0])
            || above.any(|outer| constraints.binary_search(&outer.index()).is_ok())
    }
}
