//! What a function needs of the buffers and indexes that it is given, and what it returns.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::facts::{Age, Atom, Reason, Value};
use super::linear::Linear;
use super::slice::{self, Dependencies, Observer, Slice};
use super::state::State;
use super::term::{Key, Kind, Term};
use super::translate::{Access, Event, Program, translate};
use super::{Buffer, Region, verdict};
use crate::flow::Path;
use crate::memory::Context;
use crate::tree::{Function, TypeKind};

/// Wrappers and accessors are short, and what a long function needs depends on too much.
const MAX_ACTIONS: usize = 400;

/// It also ends the growth of a recursion's summaries.
const MAX_DEMANDS: usize = 6;

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub(super) demands: Vec<Demand>,
    /// The size of the new block that it returns.
    pub(super) allocates: Option<Formula>,
    /// It can return -1, and otherwise returns no negative number.
    pub(super) can_fail: bool,
    /// Its greatest result.
    pub(super) most: Option<Formula>,
}

pub type Formula = Linear<Input>;

/// An argument's value, or the length of its string.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Input {
    Value(usize),
    Length(usize),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Demand {
    pub target: Target,
    pub offset: Formula,
    pub bytes: Formula,
    pub element: Option<i64>,
    pub is_write: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Target {
    Argument(usize),
    /// A buffer that the function names itself, with its size.
    Own(Buffer, i64),
}

pub fn summarize(context: &Context, function: &Function) -> Summary {
    let result = &function.declaration.result;
    let returns_number = matches!(result.kind, TypeKind::Number);
    if !function.parameters.iter().any(|it| !it.ty.is_reference() && it.ty.record().is_none())
        && !returns_number
        || context.graph(function).events().nth(MAX_ACTIONS).is_some()
    {
        return Summary::default();
    }
    let program = translate(context, function);
    let dependencies = Dependencies::of(&program);
    let parameters = Vec::from_iter(program.parameters.iter().flatten().flatten().copied());
    let has_parameter =
        |term: &Term| dependencies.inputs(term).iter().any(|it| parameters.contains(it));
    let is_block = |key: &Key| program.places.buffers.get(key).is_some_and(|it| is_block(&it.0));
    let returned = program.graph.events().filter_map(|event| match event {
        Event::Return(value) => Some(value),
        _ => None,
    });
    let is_telling = |value: &Term| match returns_number {
        true => matches!(value, Term::Number(-1)) || dependencies.is_limited(value),
        false => dependencies.bases(value).iter().any(is_block),
    };
    let has_results = { returned }.any(is_telling);
    let chosen = program.graph.events().filter(|event| match event {
        Event::Access(access) => {
            let is_whole_struct = access.function.is_none()
                && matches!(access.pointer, Term::Of(_))
                && access.bytes.as_ref().is_some_and(|it| matches!(it, Term::Number(..=1)));
            let bases = dependencies.bases(&access.pointer);
            !is_whole_struct
                && bases.iter().any(|key| key.kind == Kind::Buffer || parameters.contains(key))
                && access.bytes.iter().chain([&access.pointer]).any(has_parameter)
        }
        Event::Return(_) => has_results,
        _ => false,
    });
    let (demands, results) = Default::default();
    let mut inference = Inference { program: &program, demands, results };
    slice::run(&program, &dependencies, chosen, true, &mut inference);
    inference.summary()
}

fn is_block(buffer: &Buffer) -> bool {
    buffer.region == Region::Heap && buffer.name.is_empty()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Returned {
    Number(i64),
    Block(Formula),
    /// A number, which may be -1 and may have a limit.
    Count {
        can_fail: bool,
        most: Option<Formula>,
    },
}

struct Inference<'p, 'tree> {
    program: &'p Program<'tree>,
    demands: BTreeSet<Demand>,
    results: BTreeSet<Returned>,
}

impl<'tree> Observer<'tree> for Inference<'_, 'tree> {
    fn observe(&mut self, event: &Event<'tree>, state: &State, path: &Path, _: &Slice) {
        match event {
            Event::Access(access) => self.demands.extend(self.demand(access, state, path)),
            Event::Return(value) => {
                let unknown = Returned::Count { can_fail: false, most: None };
                self.results.insert(self.returned(value, state, path).unwrap_or(unknown));
            }
            _ => {}
        }
    }
}

impl Inference<'_, '_> {
    fn input(&self, atom: Atom) -> Option<Input> {
        let mut parameters = self.program.parameters.iter().enumerate();
        parameters.find_map(|(index, keys)| match keys.map(|key| key == Some(atom.key)) {
            _ if atom.age != Age::Initial => None,
            [true, _] => Some(Input::Value(index)),
            [_, true] => Some(Input::Length(index)),
            _ => None,
        })
    }

    fn formula(&self, value: &Value) -> Option<Formula> {
        value.renamed(|atom| self.input(atom).filter(|_| atom.key.kind != Kind::Pointer))
    }

    /// Whether the path is taken only for some values of an argument that is not in `formula`.
    fn depends_on_mode(&self, formula: &Formula, path: &Path) -> bool {
        self.program.parameters.iter().enumerate().any(|(index, [key, _])| {
            key.is_some_and(|key| key.kind == Kind::Number)
                && formula.factor(Input::Value(index)) == 0
                && !path.parameter(index).is_everything()
        })
    }

    fn demand(&self, access: &Access, state: &State, path: &Path) -> Option<Demand> {
        let (base, offset) = verdict::split(&state.evaluate(&access.pointer)?)?;
        let (bytes, facts) = (state.evaluate(access.bytes.as_ref()?)?, &state.facts);
        let end = offset.plus(1, &bytes);
        // Where a loop has left its counter depends on more than the tests of that counter.
        let is_after_loop =
            !access.setting.is_in_loop && end.unknowns().any(|it| it.key.kind == Kind::Rounds);
        // A loop that takes several elements in a round expects a multiple of that many.
        let is_strided = access.element.is_some_and(|size| {
            end.terms.iter().any(|it| it.0.key.kind == Kind::Rounds && it.1 > size)
        });
        if bytes.as_number() == Some(0) || facts.is_vetted(&end) || is_after_loop || is_strided {
            return None;
        }
        let Access { element, is_write, setting, .. } = *access;
        let is_free = |sum: &Value| facts.restraints(sum).next().is_none();
        if let Some((buffer, Term::Number(capacity))) = self.program.places.buffers.get(&base.key) {
            let whole = self.formula(&end).filter(|it| !it.terms.is_empty())?;
            let is_unguarded = is_free(&end) && is_free(&end.times(-1)) && !setting.is_conditional;
            return (is_unguarded && !self.depends_on_mode(&whole, path)).then_some(Demand {
                target: Target::Own(buffer.clone(), *capacity),
                offset: self.formula(&offset)?,
                bytes: self.formula(&bytes)?,
                element,
                is_write,
            });
        }
        let Input::Value(index) = self.input(base)? else { return None };
        let is_literal = access.bytes.as_ref().is_some_and(|it| it.keys().is_empty());
        // A write is taken to fill what it may. A read often stops at something that it finds.
        let is_sure = |sum: &Value| match sum.as_number() {
            Some(_) => {
                is_write
                    && is_literal
                    && *sum == end
                    && !setting.is_conditional
                    && !setting.is_in_loop
            }
            None if is_write => facts.restraints(sum).all(|(limit, _)| {
                let mut others = limit.unknowns().filter(|&atom| sum.factor(atom) == 0).peekable();
                others.peek().is_some()
                    && others.all(|atom| !matches!(self.input(atom), Some(Input::Value(_))))
            }),
            None => is_free(sum) && !setting.is_conditional && !setting.can_stop,
        };
        let reach = facts.majorants(&end).into_iter().find_map(|(sum, reason)| {
            let grows = sum.terms.iter().all(|term| term.1 > 0);
            let is_shown =
                reason <= Reason::Test || reason == Reason::Approach && setting.is_in_loop;
            self.formula(&sum).filter(|_| grows && is_shown && is_sure(&sum))
        })?;
        (!self.depends_on_mode(&reach, path)).then_some(Demand {
            target: Target::Argument(index),
            offset: Formula::number(0),
            bytes: reach,
            element: None,
            is_write,
        })
    }

    fn returned(&self, value: &Term, state: &State, path: &Path) -> Option<Returned> {
        let (value, facts) = (state.evaluate(value)?, &state.facts);
        // A function that rejects bad arguments does not fail for a caller that has good ones.
        let mut parameters = 0..self.program.parameters.len();
        if value.as_number() == Some(-1)
            && parameters.any(|at| path.parameter(at).constant().is_some())
        {
            return Some(Returned::Number(0));
        }
        if let Some(number) = value.as_number() {
            return Some(Returned::Number(number));
        }
        if let Some((base, offset)) = verdict::split(&value) {
            let (buffer, bytes) = self.program.places.buffers.get(&base.key)?;
            let bytes = self.formula(&state.evaluate(bytes)?)?;
            return (is_block(buffer) && offset.as_number() == Some(0))
                .then_some(Returned::Block(bytes));
        }
        let can_fail = facts.floor(&value).is_some_and(|it| it.value == -1 && it.is_reached());
        let most = facts.majorants(&value).into_iter().find_map(|(sum, reason)| {
            self.formula(&sum).filter(|it| reason == Reason::Result && !it.terms.is_empty())
        });
        Some(Returned::Count { can_fail, most })
    }

    fn summary(self) -> Summary {
        let (mut blocks, mut limits) = (BTreeSet::new(), BTreeSet::new());
        let (mut can_fail, mut least, mut greatest) = (false, 0, 0);
        for result in self.results {
            match result {
                Returned::Number(number) => {
                    (least, greatest) = (number.min(least), number.max(greatest))
                }
                Returned::Block(bytes) => _ = blocks.insert(bytes),
                Returned::Count { can_fail: fails, most } => {
                    can_fail |= fails;
                    limits.insert(most);
                }
            }
        }
        // A wrapper may ask for one byte where it is asked for none.
        if blocks.len() > 1 {
            blocks.retain(|bytes| bytes.as_number() != Some(1));
        }
        let is_count = !limits.is_empty();
        Summary {
            demands: self.demands.into_iter().take(MAX_DEMANDS).collect(),
            allocates: blocks.pop_first().filter(|_| blocks.is_empty() && !is_count),
            can_fail: (can_fail || least == -1) && least >= -1 && (is_count || greatest > 1),
            most: limits.pop_first().flatten().filter(|_| limits.is_empty() && greatest == 0),
        }
    }
}
