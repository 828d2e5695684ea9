//! Recognizes when two branches test the same thing, and when that thing may have changed.
//!
//! A local changes only where the function shows it. Anything else, such as a member or a call's
//! result, is taken to stay the same too, with one exception: whoever tests it again inside a
//! branch on it, as double-checked locking does, expects that it can change.

use std::hash::BuildHasher;
use std::mem;

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Action;
use super::graph::{Block, Graph, Step};
use super::path_condition::{self, Fact, Subject};
use crate::tree::{Expr, ExprKind, Function, Operator, SymbolId, Usage, Variable};

pub struct Subjects {
    numbers: FxHashMap<u64, Subject>,
    inputs: Vec<Inputs>,
    /// Locals that code elsewhere can change.
    shared: FxHashSet<SymbolId>,
    function: SymbolId,
    /// The result and the arguments, which analyses can ask about, come before this subject.
    first_private: Subject,
}

#[derive(Default)]
struct Inputs {
    /// The [spellings](Expr::spelling) of the variables, members and elements that a subject reads.
    places: Vec<u64>,
    is_shared: bool,
    /// It reads no call's result, and no member of an automatic object.
    is_setting: bool,
}

impl Subjects {
    pub fn new(function: &Function) -> Subjects {
        let (mut shared, mut changed) = (FxHashSet::default(), FxHashSet::default());
        function.body.each_expression(&mut |expression, usage| match &expression.kind {
            ExprKind::Variable(variable) if usage == Usage::Escaped => {
                _ = shared.insert(variable.id())
            }
            ExprKind::Variable(variable) if usage.can_change() => _ = changed.insert(variable.id()),
            ExprKind::Lambda(lambda) => {
                lambda.function.body.each_expression_with_lambdas(&mut |inner, usage| {
                    shared
                        .extend(inner.variable().filter(|_| usage.can_change()).map(Variable::id));
                });
            }
            _ => {}
        });
        let mut subjects = Subjects {
            numbers: FxHashMap::default(),
            inputs: vec![Inputs::default()],
            shared,
            function: function.symbol().id,
            first_private: path_condition::parameter(function.parameters.len()),
        };
        for (index, parameter) in function.parameters.iter().enumerate() {
            let (id, mut inputs) = (parameter.id(), Inputs::default());
            subjects.add_input(parameter, &mut inputs);
            // A parameter that never changes is its argument.
            if !changed.contains(&id) && !inputs.is_shared {
                subjects.numbers.insert(id, path_condition::parameter(index));
            }
            subjects.inputs.push(Inputs::default());
        }
        subjects
    }

    /// Whether code elsewhere can change it.
    pub fn is_shared(&self, subject: Subject) -> bool {
        self.inputs[subject as usize].is_shared
    }

    /// Whether `whole` is computed from `part`, as `p->next` is from `p`.
    pub fn reads(&self, whole: Subject, part: Subject) -> bool {
        let [whole, part] = [whole, part].map(|subject| &self.inputs[subject as usize].places);
        part.iter().all(|place| whole.contains(place))
    }

    /// Returns `None` if two evaluations of `expression` need not give the same value.
    pub fn of(&mut self, expression: &Expr) -> Option<Subject> {
        match flag_of(expression) {
            Some((word, bit, false)) => self.of_flag(word, bit),
            _ => Some(self.spelt(expression.spelling()?, expression)),
        }
    }

    /// The subject that is true where `expression` is false, as `x & 4` is for `~x & 4`.
    pub fn opposite_of(&mut self, expression: &Expr) -> Option<Subject> {
        let (word, bit, _) = flag_of(expression).filter(|&(.., is_inverted)| is_inverted)?;
        self.of_flag(word, bit)
    }

    pub fn of_flag(&mut self, word: &Expr, bit: i64) -> Option<Subject> {
        Some(self.spelt(FxBuildHasher.hash_one((word.spelling()?, bit)), word))
    }

    fn spelt(&mut self, spelling: u64, expression: &Expr) -> Subject {
        let mut inputs = Inputs { is_setting: true, ..Inputs::default() };
        expression.each_part(Usage::Read, &mut |part, _| match &part.kind {
            ExprKind::Variable(variable) => self.add_input(variable, &mut inputs),
            ExprKind::Member(..) => {
                inputs.places.extend(part.spelling());
                inputs.is_setting &= part.place().is_none_or(|place| {
                    place.variable.is_static() || place.variable.ty.is_reference()
                });
            }
            ExprKind::Dereference(_) | ExprKind::Index(..) => {
                // Writing to one member of `*p` does not change the others.
                inputs.places.extend(part.spelling().filter(|_| part.ty.is_scalar()));
                inputs.is_shared = true;
            }
            ExprKind::Call(_) => (inputs.is_shared, inputs.is_setting) = (true, false),
            _ => {}
        });
        self.number(spelling, inputs)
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

    /// Drops the facts that no other branch can use, and forgets the rest where they may change.
    pub fn settle(&self, graph: &mut Graph<Action>) {
        let mentions = self.mentions(graph);
        let is_useful = |subject: Subject| mentions[subject as usize].is_useful;
        let mut readers = FxHashMap::<u64, Vec<Subject>>::default();
        for (subject, inputs) in (0..).zip(&self.inputs).filter(|&(subject, _)| is_useful(subject))
        {
            inputs.places.iter().for_each(|&place| readers.entry(place).or_default().push(subject));
        }
        // A setting that the function only tests stays as it is when its object is lent to a call.
        let is_constant = |subject: Subject| {
            self.inputs[subject as usize].is_setting && !mentions[subject as usize].is_assigned
        };
        let dominators = DominatorTree::of(graph);
        for (index, block) in graph.blocks.iter_mut().enumerate() {
            let mut steps = mem::take(&mut block.steps).into_iter().peekable();
            while let Some(step) = steps.next() {
                match step {
                    Step::Fact(Fact::Require(subject, range))
                        if is_useful(subject)
                            && self.is_shared(subject)
                            && dominators
                                .is_fresh_look(index, &mentions[subject as usize].blocks) =>
                    {
                        block.steps.push(Step::Fact(Fact::Learn(subject, range)));
                    }
                    Step::Fact(ref fact) if !is_needed(fact, &mentions) => {}
                    Step::Event(action) => {
                        block.steps.push(step);
                        let Some((place, is_lent)) = changed_place(action) else { continue };
                        let counter = match steps.peek() {
                            Some(&Step::Fact(Fact::Count(counter, _))) => Some(counter),
                            _ => None,
                        };
                        let stale = readers.get(&place).into_iter().flatten().filter(|&&subject| {
                            Some(subject) != counter && !(is_lent && is_constant(subject))
                        });
                        block.steps.extend(stale.map(|&subject| Step::Fact(Fact::Forget(subject))));
                    }
                    _ => block.steps.push(step),
                }
            }
        }
    }

    fn mentions(&self, graph: &Graph<Action>) -> Vec<Mentions> {
        let mut all = vec![Mentions::default(); self.inputs.len()];
        let mut sources = vec![Vec::new(); self.inputs.len()];
        for block in &graph.blocks {
            for fact in block.facts() {
                match *fact {
                    Fact::Require(subject, _) => all[subject as usize].tests += 1,
                    Fact::Relate(left, _, right) => {
                        all[left as usize].tests += 1;
                        all[right as usize].tests += 1;
                    }
                    Fact::Learn(subject, _) => all[subject as usize].is_assigned = true,
                    Fact::Copy { source, copy } => {
                        sources[copy as usize].push(source);
                        all[copy as usize].is_assigned = true;
                    }
                    Fact::Split { .. } | Fact::Count(..) | Fact::Forget(_) => {}
                }
            }
        }
        // One branch makes two tests, so it takes more than two for them to meet.
        let meets = |it: &Mentions| it.tests > 2 || it.tests > 0 && it.is_assigned;
        let subjects = (0..).zip(&all).filter(|&(it, all)| it < self.first_private || meets(all));
        let mut pending: Vec<Subject> = subjects.map(|(subject, _)| subject).collect();
        while let Some(subject) = pending.pop() {
            if !mem::replace(&mut all[subject as usize].is_useful, true) {
                let is_known =
                    |&&it: &&Subject| all[it as usize].tests > 0 || all[it as usize].is_assigned;
                pending.extend(sources[subject as usize].iter().filter(is_known));
            }
        }
        for (index, block) in graph.blocks.iter().enumerate() {
            for fact in block.facts() {
                if let Fact::Require(it, _) | Fact::Learn(it, _) | Fact::Split { source: it, .. } =
                    *fact
                    && is_needed(fact, &all)
                {
                    all[it as usize].blocks.push(index);
                }
            }
        }
        all
    }
}

/// The word and the one bit that the expression picks, and whether it inverts the word first.
fn flag_of(expression: &Expr) -> Option<(&Expr, i64, bool)> {
    let ExprKind::Arithmetic(Operator::BitAnd, operands) = &expression.without_casts().kind else {
        return None;
    };
    let [word, mask] = &operands[..] else { return None };
    let bit = mask.constant().filter(|mask| mask.count_ones() == 1)?;
    Some(match &word.without_casts().kind {
        ExprKind::Arithmetic(Operator::Complement, inner) => (inner.first()?, bit, true),
        _ => (word, bit, false),
    })
}

/// What a function does with one subject.
#[derive(Clone, Default)]
struct Mentions {
    /// The blocks that compare it with a constant or assign it one, in order.
    blocks: Vec<usize>,
    tests: usize,
    is_assigned: bool,
    /// What one place shows of it can decide a branch at another.
    is_useful: bool,
}

fn is_needed(fact: &Fact, mentions: &[Mentions]) -> bool {
    let of = |subject: Subject| &mentions[subject as usize];
    match *fact {
        Fact::Relate(left, _, right) => of(left).is_useful && of(right).is_useful,
        Fact::Copy { source, copy } => of(source).is_useful && of(copy).is_useful,
        Fact::Split { source, copy, .. } => {
            of(source).is_useful && of(source).tests > 0 && of(copy).is_useful
        }
        Fact::Require(subject, _)
        | Fact::Learn(subject, _)
        | Fact::Count(subject, _)
        | Fact::Forget(subject) => of(subject).is_useful,
    }
}

/// The spelling of what the action changes, and whether that is a whole object that a callee is
/// merely able to change.
fn changed_place(action: Action) -> Option<(u64, bool)> {
    match action {
        Action::Declare { variable, .. } => Some((variable.id(), false)),
        Action::Evaluate(expression, usage)
            if usage.can_change() && expression.call().is_none() =>
        {
            let is_object = expression.ty.referent().record().is_some_and(|it| !it.is_std);
            let is_lent = is_object && matches!(usage, Usage::Escaped | Usage::Modified);
            Some((expression.spelling()?, is_lent))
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
