//! Finds accesses that leave their buffers.
//!
//! Indexes, sizes and pointers are followed as linear sums of unknown values, with the inequalities
//! that the path's tests give. So `p[n]` after `p = malloc(n)` is found without knowing `n`.

mod facts;
mod linear;
mod places;
mod slice;
mod state;
mod summary;
mod survey;
mod term;
mod translate;
mod verdict;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ptr;
use std::rc::Rc;

use coretrace_findings::Location;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::Context;
use crate::flow::{Path, Trace};
use crate::tree::{Function, Site};
use slice::{Dependencies, Observer, Slice};
use state::State;
pub use summary::{Summary, summarize};
use term::{Kind, Term};
use translate::{Access, Event, Program};
use verdict::{Proviso, Situation, Verdict};

pub struct Overrun {
    pub site: Site,
    pub buffer: Buffer,
    /// The callee that makes the access.
    pub function: Option<String>,
    pub is_write: bool,
    pub extent: Extent,
    pub trace: Trace,
}

impl Overrun {
    pub fn is_before_start(&self) -> bool {
        matches!(self.extent, Extent::Before { .. })
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Buffer {
    /// An allocated block has none, until it is given that of the pointer which overruns it.
    pub name: String,
    pub region: Region,
    pub declared: Option<Location>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Region {
    Stack,
    Static,
    Heap,
    /// It is part of an object that is reached through a pointer or a reference.
    Member,
}

#[derive(Clone, Copy)]
pub enum Extent {
    Before {
        index: i64,
    },
    Index {
        index: i64,
        length: i64,
    },
    /// `bytes` is `None` where nothing limits them.
    Bytes {
        bytes: Option<i64>,
        room: i64,
    },
    /// The buffer's size is no constant. The access is so many bytes too long, or grows faster.
    Excess(Option<i64>),
}

/// The rules for the several regions share one search.
pub fn find(context: &Context, function: &Function) -> Rc<[Overrun]> {
    let key = ptr::from_ref(function);
    if let Some(known) = context.overruns.borrow().get(&key) {
        return known.clone();
    }
    let overruns = Rc::<[Overrun]>::from(search(context, function));
    context.overruns.borrow_mut().insert(key, overruns.clone());
    overruns
}

fn search(context: &Context, function: &Function) -> Vec<Overrun> {
    if function.has_undecided_branches {
        return Vec::new();
    }
    let program = translate::translate(context, function);
    if program.places.buffers.is_empty() {
        return Vec::new();
    }
    let dependencies = Dependencies::of(&program);
    let chosen = program.graph.events().filter(|event| {
        matches!(event, Event::Access(access) if !is_plainly_inside(&program, access)
            && dependencies.bases(&access.pointer).iter().any(|key| key.kind == Kind::Buffer))
    });
    let mut search = Search {
        program: &program,
        dependencies: &dependencies,
        worst: BTreeMap::new(),
        fine: <_>::default(),
        unguarded: <_>::default(),
    };
    slice::run(&program, &dependencies, chosen, false, &mut search);
    let Search { worst, fine, unguarded, .. } = search;
    let reported = worst.into_values().filter(|found| match found.proviso {
        _ if unguarded.contains(&found.access) => false,
        Some(Proviso::AlwaysWrong) => !fine.contains(&found.access),
        Some(Proviso::OpenToAnyCaller) => function.is_exported && !is_called(context, function),
        None => true,
    });
    reported.map(|found| found.overrun).collect()
}

/// Most accesses have constants that fit, and need no run.
fn is_plainly_inside(program: &Program, access: &Access) -> bool {
    let state = State::default();
    let fits = || {
        let (base, offset) = verdict::split(&state.evaluate(&access.pointer)?)?;
        let (_, Term::Number(capacity)) = program.places.buffers.get(&base.key)? else {
            return None;
        };
        let bytes = state.evaluate(access.bytes.as_ref()?)?.as_number()?;
        Some((0..=capacity.saturating_sub(bytes)).contains(&offset.as_number()?))
    };
    fits() == Some(true)
}

/// Whether the unit has a call of the function.
fn is_called(context: &Context, function: &Function) -> bool {
    let id = function.symbol().id;
    let mut is_called = false;
    for caller in &context.unit.functions {
        caller.body.each_expression(&mut |expression, _| {
            is_called |= expression.call().is_some_and(|call| call.is(|it| it.symbol.id == id))
                || expression.function().is_some_and(|it| it.symbol.id == id);
        });
    }
    is_called
}

struct Search<'p, 'tree> {
    program: &'p Program<'tree>,
    dependencies: &'p Dependencies,
    /// For each site, and for whether the access is before the buffer.
    worst: BTreeMap<(Site, bool), Found<'tree>>,
    /// The accesses that some state reaches without a verdict.
    fine: FxHashSet<*const Access<'tree>>,
    /// Those that some state reaches [far out](Situation::is_far_out).
    unguarded: FxHashSet<*const Access<'tree>>,
}

struct Found<'tree> {
    access: *const Access<'tree>,
    overrun: Overrun,
    proviso: Option<Proviso>,
    rank: (bool, bool, i64, Reverse<usize>),
}

impl<'p, 'tree> Search<'p, 'tree> {
    fn judge(
        &mut self,
        access: &Access<'tree>,
        state: &State,
        slice: &Slice,
    ) -> Option<(&'p Buffer, Verdict)> {
        let (base, offset) = verdict::split(&state.evaluate(&access.pointer)?)?;
        let (buffer, size) = self.program.places.buffers.get(&base.key)?;
        let capacity = state.evaluate(size)?;
        let is_fixed = capacity.as_number().is_some();
        let is_single = access.element.is_some()
            && access.element == capacity.as_number()
            && buffer.region == Region::Stack;
        let situation = Situation { access, state, slice, buffer, capacity, offset };
        self.unguarded.extend(situation.is_far_out().then_some(ptr::from_ref(access)));
        let mut verdict = situation.verdict()?;
        // What picks a small size, or one object in place of an array, may also rule out the access.
        // A literal's own characters, which are not followed, end a walk through it.
        let is_literal = buffer.name.starts_with('"');
        if is_single || is_literal || is_fixed && self.dependencies.is_picked(size) {
            verdict.proviso = Some(Proviso::AlwaysWrong);
        }
        Some((buffer, verdict))
    }
}

impl<'tree> Observer<'tree> for Search<'_, 'tree> {
    fn observe(&mut self, event: &Event<'tree>, state: &State, path: &Path, slice: &Slice) {
        let Event::Access(access) = event else { return };
        let Some((buffer, Verdict { extent, distance, proviso })) =
            self.judge(access, state, slice)
        else {
            self.fine.insert(access);
            return;
        };
        let trace = path.trace();
        let rank = (proviso.is_none(), access.is_write, distance, Reverse(trace.length()));
        let key = (access.site, matches!(extent, Extent::Before { .. }));
        if self.worst.get(&key).is_none_or(|known| known.rank < rank) {
            let mut buffer = buffer.clone();
            if buffer.name.is_empty() {
                buffer.name = places::name_of(access.base);
            }
            let Access { site, function, is_write, .. } = *access;
            let function = function.map(String::from);
            let overrun = Overrun { site, buffer, function, is_write, extent, trace };
            self.worst.insert(key, Found { access, overrun, proviso, rank });
        }
    }
}
