//! Where the values of one function can go, whatever the order of its instructions.
//!
//! A node is a value, or the contents of a private local, named by its `alloca`. Integers are followed
//! like pointers, through any arithmetic. Only a comparison, a branch or an access ends the trail.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use super::capture::ArgumentEscape;
use super::locals::Locals;
use super::site::{self, Site, Source};
use super::summary::definition_called;
use crate::ir::{Block, Call, Function, Inst, Opcode, Value};

/// What can happen to a value, or to one made from it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum EscapeState {
    /// The memory that it points to is read or written.
    Access,
    Return,
    /// One of [`Graph::disposals`] takes it.
    Disposal,
    /// Anything else, `free` included.
    Escape,
}

pub struct Graph {
    pub function: Function,
    pub locals: Locals,
    pub sites: Vec<Site>,
    /// Calls that release argument 0 without showing that the program looks after the block:
    /// `realloc`, and a `delete` that only an exception leads to.
    pub disposals: Vec<Call>,
    copies: FxHashMap<Value, Vec<Value>>,
    origins: FxHashMap<Value, Vec<Value>>,
    states: FxHashSet<(Value, EscapeState)>,
}

impl Graph {
    pub fn of(function: Function, context: &Context) -> Graph {
        let mut graph = Graph {
            function,
            locals: Locals::of(function),
            sites: Vec::new(),
            disposals: Vec::new(),
            copies: FxHashMap::default(),
            origins: FxHashMap::default(),
            states: FxHashSet::default(),
        };
        let normal = reached_without_exceptions(function);
        for inst in function.instructions() {
            match inst.as_call() {
                Some(call) if site::is_delete(call) && !normal.contains(&call.block()) => {
                    graph.add_exceptional_delete(call);
                }
                Some(call) => graph.add_call(call, context),
                None => graph.add_instruction(inst),
            }
        }
        graph.spread_states();
        graph
    }

    pub fn may(&self, node: Value, state: EscapeState) -> bool {
        self.states.contains(&(node, state))
    }

    /// The nodes made directly from this one.
    pub fn copies(&self, node: Value) -> &[Value] {
        self.copies.get(&node).map_or(&[], Vec::as_slice)
    }

    /// The nodes that this one is directly made from.
    pub fn origins(&self, node: Value) -> &[Value] {
        self.origins.get(&node).map_or(&[], Vec::as_slice)
    }

    fn link(&mut self, from: Value, to: Value) {
        self.copies.entry(from).or_default().push(to);
        self.origins.entry(to).or_default().push(from);
    }

    fn record(&mut self, node: Value, state: EscapeState) {
        self.states.insert((node, state));
    }

    fn add_instruction(&mut self, inst: Inst) {
        match inst.opcode() {
            Opcode::Load => match self.locals.at(inst.operand(0)) {
                Some(local) => self.link(local, *inst),
                None => self.record(inst.operand(0), EscapeState::Access),
            },
            Opcode::Store => match self.locals.at(inst.operand(1)) {
                Some(local) => self.link(inst.operand(0), local),
                None => {
                    self.record(inst.operand(0), EscapeState::Escape);
                    self.record(inst.operand(1), EscapeState::Access);
                }
            },
            Opcode::AtomicRmw | Opcode::CompareExchange => {
                self.record(inst.operand(0), EscapeState::Access);
                inst.operands().skip(1).for_each(|stored| self.record(stored, EscapeState::Escape));
            }
            Opcode::Return => {
                inst.operands().for_each(|result| self.record(result, EscapeState::Return))
            }
            Opcode::Resume => self.record(inst.operand(0), EscapeState::Escape),
            Opcode::Compare | Opcode::Alloca => {}
            // As a node, an `alloca` stands for its contents and not for its address.
            Opcode::Gep if self.locals.get(inst.operand(0)).is_some() => {}
            _ if inst == inst.block().terminator() => {}
            _ => inst.operands().for_each(|operand| self.link(operand, *inst)),
        }
    }

    /// The front end's own `delete`, for a constructor that throws, takes the block straight from
    /// `new`, before the program could get it.
    fn add_exceptional_delete(&mut self, call: Call) {
        self.disposals.push(call);
        if call.operand(0).as_call().is_none_or(|maker| !maker.callee_name().starts_with("_Zn")) {
            self.record(call.operand(0), EscapeState::Disposal);
        }
    }

    fn add_call(&mut self, call: Call, context: &Context) {
        // It runs when this function has already released its blocks.
        if call.is_must_tail() {
            return call.operands().for_each(|operand| self.record(operand, EscapeState::Escape));
        }
        if let Some(source) = site::source(call, context) {
            self.add_site(call, source, context);
        }
        if site::is_realloc(call) {
            self.disposals.push(call);
            self.record(call.operand(0), EscapeState::Disposal);
            return self.link(call.operand(0), **call);
        }
        let argument_escapes = argument_escapes(call, context);
        for (index, operand) in call.operands().enumerate() {
            if self.locals.at(operand).is_some() {
                continue;
            }
            self.record(operand, EscapeState::Access);
            match argument_escapes.get(index).unwrap_or(&ArgumentEscape::Anywhere) {
                ArgumentEscape::Nowhere => {}
                ArgumentEscape::Result => self.link(operand, **call),
                ArgumentEscape::Anywhere => self.record(operand, EscapeState::Escape),
            }
        }
    }

    fn add_site(&mut self, call: Call, source: Source, context: &Context) {
        let holder = match source {
            Source::PosixMemalign => self.locals.at(call.operand(0)),
            _ => Some(**call),
        };
        let is_by_user = context.eligible.contains(&self.function)
            && context.settings.is_user_code(call.location().and_then(|at| at.file()).as_deref());
        self.sites.extend(holder.map(|holder| Site { call, source, holder, is_by_user }));
    }

    fn spread_states(&mut self) {
        let mut pending: Vec<_> = self.states.iter().copied().collect();
        while let Some((node, state)) = pending.pop() {
            let origins = self.origins.get(&node).into_iter().flatten();
            pending
                .extend(origins.map(|&origin| (origin, state)).filter(|&f| self.states.insert(f)));
        }
    }
}

/// Where the call's first operands can end up. Any further operand can end up anywhere.
fn argument_escapes(call: Call, context: &Context) -> Vec<ArgumentEscape> {
    match definition_called(call) {
        Some(callee) => context.summaries.get(&callee).map(|summary| summary.parameters.clone()),
        None => context.captures.argument_escapes(call, &context.library),
    }
    .unwrap_or_default()
}

fn reached_without_exceptions(function: Function) -> FxHashSet<Block> {
    let (mut reached, mut pending) = (FxHashSet::default(), vec![function.entry()]);
    while let Some(block) = pending.pop() {
        if reached.insert(block) {
            // An `invoke` lists its normal destination first.
            let normal = if block.terminator().opcode() == Opcode::Invoke { 1 } else { usize::MAX };
            pending.extend(block.successors().take(normal));
        }
    }
    reached
}
