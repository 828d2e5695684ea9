//! Builds a function's graph from its statements.

mod branch;
mod expression;

use rustc_hash::FxHashMap;

use super::conditions::Subjects;
use super::graph::{Block, Graph, Step};
use super::path_condition::{self, Fact, RESULT, Subject};
use super::range::{Bound, Range};
use super::trace::Branch;
use super::{Action, Turn, TurnKind};
use crate::tree::{Expr, Function, Site, Stmt, TypeKind, Usage, Variable};

pub use branch::bound_of;

pub fn build(function: &Function) -> Graph<Action<'_>> {
    let mut builder = Builder::through(function);
    // A function with a result does not run off its end, unless it is `main` or a coroutine.
    let declaration = &function.declaration;
    if matches!(declaration.result.kind, TypeKind::Void)
        || &*declaration.name == "main"
        || function.is_coroutine
    {
        builder.act(Action::Exit { site: function.end, is_throw: false });
    }
    let mut graph = Graph::new(builder.blocks, function.parameters.len());
    builder.subjects.settle(&mut graph);
    graph
}

/// Whether every path throws, loops for ever, or calls a function that is known not to return.
pub fn never_returns(function: &Function) -> bool {
    let mut builder = Builder::through(function);
    builder.act(Action::Exit { site: function.end, is_throw: false });
    // The graph lacks some ways to get there, such as `asm goto` and a `new` that throws.
    builder.blocks[0].successors.extend(builder.labels.values().chain(&builder.all_handlers));
    let graph = Graph::new(builder.blocks, function.parameters.len());
    let returns = |action: &Action| matches!(action, Action::Exit { is_throw: false, .. });
    !function.is_coroutine && !function.has_undecided_branches && !graph.events().any(returns)
}

type BlockId = usize;

struct Builder<'tree> {
    function: &'tree Function,
    blocks: Vec<Block<Action<'tree>>>,
    current: BlockId,
    in_scope: Vec<&'tree Variable>,
    subjects: Subjects,
    breaks: Vec<BlockId>,
    continues: Vec<BlockId>,
    switches: Vec<Switch<'tree>>,
    /// Where an exception goes, for each enclosing `try`.
    handlers: Vec<BlockId>,
    all_handlers: Vec<BlockId>,
    labels: FxHashMap<&'tree str, BlockId>,
    computed_gotos: Vec<BlockId>,
}

struct Switch<'tree> {
    value: &'tree Expr,
    dispatch: BlockId,
    subject: Option<Subject>,
    values: Vec<Option<i64>>,
    default: Option<BlockId>,
}

impl<'tree> Builder<'tree> {
    /// Stops at the closing brace.
    fn through(function: &'tree Function) -> Self {
        let mut builder = Builder {
            function,
            blocks: vec![Block::EMPTY],
            current: 0,
            in_scope: Vec::new(),
            subjects: Subjects::new(function),
            breaks: Vec::new(),
            continues: Vec::new(),
            switches: Vec::new(),
            handlers: Vec::new(),
            all_handlers: Vec::new(),
            labels: FxHashMap::default(),
            computed_gotos: Vec::new(),
        };
        for (index, parameter) in function.parameters.iter().enumerate() {
            let source = path_condition::parameter(index);
            let copy = builder.subjects.of_variable(parameter);
            if copy != source && parameter.ty.is_scalar() {
                builder.fact(Fact::Copy { source, copy });
            }
        }
        builder.statement(&function.body);
        // One block between them keeps an interpreter's edges from being as many as their product.
        let dispatch = builder.new_block();
        builder.blocks[dispatch].successors.extend(builder.labels.values());
        for &goto in &builder.computed_gotos {
            builder.blocks[goto].successors.push(dispatch);
        }
        builder
    }

    fn new_block(&mut self) -> BlockId {
        self.blocks.push(Block::EMPTY);
        self.blocks.len() - 1
    }

    fn new_blocks<const N: usize>(&mut self) -> [BlockId; N] {
        [(); N].map(|()| self.new_block())
    }

    fn step(&mut self, step: Step<Action<'tree>>) {
        self.blocks[self.current].steps.push(step);
    }

    fn act(&mut self, action: Action<'tree>) {
        self.step(Step::Event(action));
    }

    fn fact(&mut self, fact: Fact) {
        self.step(Step::Fact(fact));
    }

    /// A trace has only lines, so it leaves out the code that the function takes from an `#include`.
    fn record(&mut self, at: Site, branch: Branch) {
        if at.file == self.function.site.file {
            self.step(Step::Branch(at.into(), branch));
        }
    }

    fn edge_to(&mut self, target: BlockId) {
        self.blocks[self.current].successors.push(target);
    }

    /// Falls into `block`, and goes on there.
    fn enter(&mut self, block: BlockId) {
        self.edge_to(block);
        self.current = block;
    }

    /// Falls into `block` and goes on there, where jumps from inner scopes can arrive too.
    fn land(&mut self, block: BlockId) {
        self.enter(block);
        self.act(Action::ScopeEnd(self.in_scope.len() as u32));
    }

    /// What follows is unreachable, unless it has a label.
    fn leave_for(&mut self, target: Option<BlockId>) {
        self.blocks[self.current].successors.extend(target);
        self.current = self.new_block();
    }

    fn turn(&mut self, at: Site, kind: TurnKind) {
        self.act(Action::Turn(Turn { at, kind }));
    }

    fn jump(&mut self, site: Site, target: Option<BlockId>) {
        self.turn(site, TurnKind::Jump);
        self.record(site, Branch::Jump);
        self.leave_for(target);
    }

    /// Goes on in a new block that `from` may branch to.
    fn fork_from(&mut self, from: BlockId) {
        self.current = from;
        let branch = self.new_block();
        self.enter(branch);
    }

    fn scoped(&mut self, contents: impl FnOnce(&mut Self)) {
        let outer = self.in_scope.len();
        contents(self);
        self.destroy_from(outer);
        self.in_scope.truncate(outer);
    }

    fn destroy_from(&mut self, first: usize) {
        for slot in (first..self.in_scope.len()).rev() {
            let variable = self.in_scope[slot];
            if variable.ty.record().is_some() && !variable.is_static() {
                self.act(Action::Destroy(variable));
                self.act(Action::ScopeEnd(slot as u32));
            }
        }
    }

    fn statement(&mut self, statement: &'tree Stmt) {
        match statement {
            Stmt::Scope(list) => {
                self.scoped(|this| list.iter().for_each(|inner| this.statement(inner)))
            }
            Stmt::Sequence(list) => list.iter().for_each(|inner| self.statement(inner)),
            Stmt::Expression(_) | Stmt::Initialize(..) => self.whole_expressions(statement),
            Stmt::Declare(variable, value) => {
                let declare = Action::Declare {
                    variable,
                    value: value.as_ref(),
                    slot: self.in_scope.len() as u32,
                };
                match value {
                    Some(value) if variable.ty.is_scalar() && !variable.is_static() => {
                        let subject = self.subjects.of_variable(variable);
                        self.assign(subject, value, &|this| this.act(declare));
                    }
                    _ => {
                        self.whole_expressions(statement);
                        self.act(declare);
                    }
                }
                self.in_scope.push(variable);
            }
            Stmt::If { condition, then, otherwise } => {
                // After `if (c) return;` the other side is just the rest of the function.
                let marks_then = !then.ends_by_leaving();
                let marks_else = marks_then && !otherwise.ends_by_leaving();
                if marks_then {
                    self.turn(condition.site, TurnKind::Fork);
                }
                let side = |is_marked, kind, body| {
                    move |this: &mut Self| {
                        if is_marked {
                            this.turn(condition.site, kind);
                        }
                        this.statement(body);
                    }
                };
                self.choose(
                    condition,
                    side(marks_then, TurnKind::Then, then),
                    side(marks_else, TurnKind::Else, otherwise),
                );
            }
            Stmt::Loop { prologue, condition, body, step } => self.repeat(|this, next, done| {
                this.statement(prologue);
                let awaited = this.go_on_if(condition.as_ref(), done);
                this.statement(body);
                this.land(next);
                step.iter().for_each(|step| this.evaluate(step, Usage::Discarded));
                awaited.into_iter().for_each(|subject| this.fact(Fact::Forget(subject)));
            }),
            Stmt::DoWhile { body, condition } => self.repeat(|this, next, done| {
                this.statement(body);
                this.land(next);
                let awaited = this.go_on_if(Some(condition), done);
                awaited.into_iter().for_each(|subject| this.fact(Fact::Forget(subject)));
            }),
            Stmt::ForEach { range, element, body, .. } => {
                self.whole_expressions(statement);
                self.repeat(|this, next, done| {
                    let head = this.current;
                    this.fork_from(head);
                    this.record(range.site, Branch::NoElement);
                    this.edge_to(done);
                    this.fork_from(head);
                    this.record(range.site, Branch::NextElement);
                    this.statement(element);
                    this.statement(body);
                    this.land(next);
                });
            }
            Stmt::Switch { value, body } => self.switch(value, body),
            Stmt::Case(value) => self.case(*value),
            Stmt::Default => {
                let block = self.new_block();
                self.enter(block);
                self.switches
                    .last_mut()
                    .into_iter()
                    .for_each(|switch| switch.default = Some(block));
            }
            Stmt::Label(name) => {
                let block = self.label(name);
                self.land(block);
            }
            Stmt::Goto(site, Some(name)) => {
                let block = self.label(name);
                self.jump(*site, Some(block));
            }
            Stmt::Goto(_, None) => {
                self.computed_gotos.push(self.current);
                self.leave_for(None);
            }
            Stmt::Break(site) => self.jump(*site, self.breaks.last().copied()),
            Stmt::Continue(site) => self.jump(*site, self.continues.last().copied()),
            Stmt::Return(site, value) => {
                if let Some((value, _)) = value {
                    match self.function.declaration.result.is_scalar() {
                        true => self.assign(RESULT, value, &|_| {}),
                        false => self.whole_expressions(statement),
                    }
                    self.act(Action::Return(value));
                }
                self.destroy_from(0);
                self.act(Action::Exit { site: *site, is_throw: false });
                self.leave_for(None);
            }
            Stmt::Try { body, handlers, catches_all } => {
                self.try_catch(body, handlers, *catches_all)
            }
        }
    }

    fn whole_expressions(&mut self, statement: &'tree Stmt) {
        for (expression, usage) in statement.expressions() {
            self.initialize_with(expression, usage);
        }
    }

    fn label(&mut self, name: &'tree str) -> BlockId {
        let block = self.labels.get(name).copied().unwrap_or_else(|| self.new_block());
        self.labels.insert(name, block);
        block
    }

    fn choose(
        &mut self,
        condition: &'tree Expr,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let [if_true, if_false, done] = self.new_blocks();
        self.decide(condition, if_true, if_false);
        self.current = if_true;
        then(self);
        self.edge_to(done);
        self.current = if_false;
        otherwise(self);
        self.enter(done);
    }

    /// Returns what the condition tests that code elsewhere can change. A loop expects that it will.
    fn go_on_if(&mut self, condition: Option<&'tree Expr>, otherwise: BlockId) -> Vec<Subject> {
        let Some(condition) = condition else { return Vec::new() };
        let then = self.new_block();
        self.decide(condition, then, otherwise);
        self.current = then;
        let tested =
            self.blocks[then..].iter().flat_map(Block::facts).filter_map(|fact| match fact {
                Fact::Require(subject, _) if self.subjects.is_shared(*subject) => Some(*subject),
                _ => None,
            });
        tested.collect()
    }

    /// `round` gets the targets of `continue` and `break`.
    fn repeat(&mut self, round: impl FnOnce(&mut Self, BlockId, BlockId)) {
        let [start, next, done] = self.new_blocks();
        self.enter(start);
        self.continues.push(next);
        self.breaks.push(done);
        self.scoped(|this| round(this, next, done));
        self.continues.pop();
        self.breaks.pop();
        self.leave_for(Some(start));
        self.land(done);
    }

    fn switch(&mut self, value: &'tree Expr, body: &'tree Stmt) {
        self.evaluate(value, Usage::Tested);
        let (dispatch, done, subject) =
            (self.current, self.new_block(), self.subject_of_test(value));
        self.leave_for(None);
        self.switches.push(Switch { value, dispatch, subject, values: Vec::new(), default: None });
        self.breaks.push(done);
        self.statement(body);
        self.breaks.pop();
        self.leave_for(Some(done));
        let Switch { values, default, .. } = self.switches.pop().expect("pushed above");
        let covers_enum = matches!(value.ty.kind, TypeKind::Enum { enumerators } if values.len() >= enumerators.max(1));
        if default.is_some() || !covers_enum {
            self.fork_from(dispatch);
            self.record(value.site, Branch::NoCase);
            self.outcome(value, values.contains(&Some(0)));
            self.require(subject, Range::of_values(values.into_iter().flatten()).complement());
            self.leave_for(default.or(Some(done)));
        }
        self.land(done);
    }

    fn case(&mut self, value: Option<i64>) {
        let Some(switch) = self.switches.last_mut() else { return };
        switch.values.push(value);
        let Switch { value: tested, dispatch, subject, .. } = *switch;
        let body = self.new_block();
        self.edge_to(body);
        self.fork_from(dispatch);
        self.record(tested.site, Branch::Case(value));
        if let Some(value) = value {
            self.outcome(tested, value != 0);
            self.act(Action::Bounded(tested, Bound::Is(value)));
            self.require(subject, Range::of(Bound::Is(value)));
        }
        self.enter(body);
    }

    /// Any handler may catch any exception, and one that none catches is no exit to report.
    fn try_catch(&mut self, body: &'tree Stmt, handlers: &'tree [Stmt], catches_all: bool) {
        let [caught, done] = self.new_blocks();
        self.handlers.push(caught);
        self.all_handlers.push(caught);
        self.statement(body);
        self.handlers.pop();
        self.leave_for(Some(done));
        self.land(caught);
        if let Some(&outer) = self.handlers.last().filter(|_| !catches_all) {
            self.edge_to(outer);
        }
        for handler in handlers {
            self.fork_from(caught);
            self.statement(handler);
            self.edge_to(done);
        }
        self.current = done;
    }
}
