//! Puts a function's fixed-size locals in one frame.

use coretrace_abi::shadow::Mark;
use coretrace_abi::variable::{describe, frame};
use rustc_hash::{FxHashMap, FxHashSet};

use super::paint::Painter;
use super::placement::{Placement, Shape, Source, prologue_before};
use crate::analysis::frame_entry::{self, Plan, Presence, Uses};
use crate::analysis::locals::Local;
use crate::analysis::variables::{self, Marker};
use crate::backend::Backend;
use crate::ir::{Builder, Flow, Function, Inst, Opcode, Predicate, Value};

/// From this size on, a variable also keeps its space on the real stack, untouched, so that runaway
/// recursion still ends at the stack's limit and not at that of memory.
const WORTH_RESERVING: u64 = 512;

/// A function with more entries that are not cold calls the runtime at each, which takes less code.
const MOST_INLINE_ENTRIES: usize = 4;

/// What happens to the frame's shadow just before an instruction.
#[derive(Clone, Copy)]
enum Change {
    /// The scope of the local with this index starts or ends.
    Scope(Marker, usize),
    Leave,
}

/// A function's frame, once the code that enters it is in place.
struct Frame<'a> {
    locals: &'a [Local],
    offsets: Vec<u64>,
    source: Source<'a>,
    backend: &'a dyn Backend,
    /// The frame's address after each of the plan's entries.
    entered: Vec<Value>,
}

pub fn build(
    function: Function,
    locals: &[Local],
    exits: &[Inst],
    placement: Placement,
    backend: &dyn Backend,
) {
    let (offsets, used) = lay_out(locals);
    let Some(class) = frame::class(used).filter(|_| !locals.is_empty()) else { return };
    let start = function.gather_static_allocas();
    let is_optimized = !function.has("optnone");
    let flow = (is_optimized && frame_entry::may_be_deferred(function)).then(|| {
        let flow = Flow::new(function);
        // A loop that is sure to use the frame then has a block before it in which to enter.
        flow.add_preheaders(&flow.innermost_loops());
        flow
    });
    let uses: Vec<Uses> = (locals.iter())
        .map(|local| if is_optimized { Uses::of(local.alloca) } else { Uses::default() })
        .collect();
    let plan = (flow.and_then(|flow| Plan::deferred(function, &flow, locals, &uses)))
        .unwrap_or_else(|| Plan::at_start(function, locals));

    // The plan speaks of blocks, which the new code splits.
    let presence_at = |position: Inst| plan.presence_in(position.block());
    let changes: Vec<_> = (changes(function, locals, exits).into_iter())
        .map(|(position, change)| (position, presence_at(position), change))
        .collect();
    let presence_of_uses: Vec<Vec<Presence>> = uses
        .iter()
        .map(|uses| uses.list.iter().map(|u| presence_at(u.position)).collect())
        .collect();

    let shape = shape(function, locals, &offsets, class, used);
    let source = Source::new(function, shape, placement, backend);
    let is_tested = plan.entries.iter().any(|entry| entry.may_have_frame)
        || changes.iter().any(|&(_, presence, _)| presence == Presence::Sometimes);
    if is_tested {
        source.note_absence(&prologue_before(start));
    }
    let mut frame = Frame { locals, offsets, source, backend, entered: Vec::new() };
    let first_position = frame.enter(&plan, start, is_optimized);
    for (index, (uses, presence)) in uses.iter().zip(&presence_of_uses).enumerate() {
        frame.redirect(uses, presence, frame.offsets[index]);
    }
    frame.apply(&changes);

    // What is left are the uses in unoptimized code, and those in debug information.
    let builder = prologue_before(first_position);
    let addresses: Vec<Value> = frame
        .offsets
        .iter()
        .map(|&at| builder.advance(frame.entered[0], builder.word(at)))
        .collect();
    for (index, local) in locals.iter().enumerate() {
        local.alloca.describe_as_indirect(frame.source.owner, frame.offsets[index]);
        super::erase_markers(local.alloca);
        uses[index].steps.iter().rev().for_each(|step| step.erase());
        super::replace(local.alloca, addresses[index]);
    }
}

/// Each local's offset, and the bytes used in all. A frame is at least as aligned as they are.
fn lay_out(locals: &[Local]) -> (Vec<u64>, u64) {
    let mut end = frame::FIRST_VARIABLE;
    let mut place = |local: &Local| {
        let offset = end.next_multiple_of(local.alloca.alignment());
        end = offset + frame::stride(local.size);
        offset
    };
    (locals.iter().map(&mut place).collect(), end)
}

fn shape(function: Function, locals: &[Local], offsets: &[u64], class: usize, used: u64) -> Shape {
    let described: Vec<_> = (locals.iter().zip(offsets))
        .map(|(local, &offset)| variables::described(local.declaration(), offset, local.size))
        .collect();
    Shape {
        description: function.module().add_string(describe(&described).as_bytes()),
        class,
        extent: frame::extent(used),
        alignment: locals.iter().map(|local| local.alloca.alignment()).fold(16, u64::max),
        reserve: locals
            .iter()
            .map(|local| local.size)
            .filter(|&size| size >= WORTH_RESERVING)
            .max(),
    }
}

/// Each change with its position. Those at one position are in the order in which they happen.
fn changes(function: Function, locals: &[Local], exits: &[Inst]) -> Vec<(Inst, Change)> {
    let mut changes = Vec::new();
    // A `longjmp` can come back into a scope that has since been left.
    let returns_twice: Vec<_> = function.calls().filter(|call| call.returns_twice()).collect();
    for next in returns_twice.into_iter().filter_map(|call| call.continuation()) {
        let scoped = (0..locals.len()).filter(|&index| !locals[index].markers.is_empty());
        changes.extend(scoped.map(|index| (next, Change::Scope(Marker::Start, index))));
    }
    let unseen: FxHashSet<Inst> = exits.iter().flat_map(|&exit| markers_before(exit)).collect();
    for (index, local) in locals.iter().enumerate() {
        let seen = local.markers.iter().filter(|(_, at)| !unseen.contains(at));
        changes.extend(seen.map(|&(marker, at)| (at, Change::Scope(marker, index))));
    }
    changes.extend(exits.iter().map(|&exit| (exit, Change::Leave)));
    changes
}

/// The markers that no check can follow before `exit` paints the whole frame. A check is a call, or
/// branches to one.
fn markers_before(exit: Inst) -> impl Iterator<Item = Inst> {
    let is_marker = |inst: &Inst| variables::marker(**inst).is_some();
    let is_quiet = move |inst: &Inst| {
        inst.as_call().is_none_or(|call| call.callee_name().starts_with("llvm.dbg."))
            || is_marker(inst)
    };
    let earlier = std::iter::successors(exit.previous(), |inst| inst.previous());
    earlier.take_while(is_quiet).filter(is_marker)
}

impl Frame<'_> {
    /// Adds the plan's entries, and returns the instruction after the first. `start` follows the
    /// function's fixed `alloca`s.
    fn enter(&mut self, plan: &Plan, start: Inst, is_optimized: bool) -> Inst {
        let is_body = |inst: &Inst| !matches!(inst.opcode(), Opcode::Phi | Opcode::LandingPad);
        let positions: Vec<Inst> = (plan.entries.iter())
            .map(|entry| match entry.block == start.block() {
                true => start,
                false => entry.block.instructions().find(is_body).expect("a terminator"),
            })
            .collect();
        let may_inline = is_optimized
            && plan.entries.iter().filter(|entry| !entry.is_cold).count() <= MOST_INLINE_ENTRIES;
        for (entry, &position) in plan.entries.iter().zip(&positions) {
            let enter_before = |position| {
                let base = self.source.enter(position, may_inline && !entry.is_cold);
                for &index in &entry.in_scope {
                    self.paint(
                        &prologue_before(position),
                        base,
                        Change::Scope(Marker::Start, index),
                    );
                }
                base
            };
            let base = if entry.may_have_frame {
                let (earlier, head) =
                    (self.source.current(&prologue_before(position)), position.block());
                let end = branch_around(position, earlier, Predicate::Equal);
                let new = enter_before(end);
                prologue_before(position).phi([(earlier, head), (new, end.block())])
            } else {
                enter_before(position)
            };
            self.entered.push(base);
        }
        positions[0]
    }

    /// The frame's address, where it is surely present.
    fn base(&self, builder: &Builder, presence: Presence) -> Value {
        match presence {
            Presence::From(entry) => self.entered[entry],
            _ => self.source.current(builder),
        }
    }

    /// Computes each address of the local at `start` where it is used, so that only the frame's own
    /// takes a register in between.
    fn redirect(&self, uses: &Uses, presence: &[Presence], start: u64) {
        // A `phi` must have one value for each block, however many edges come from there.
        let mut addresses = FxHashMap::default();
        for (used, &presence) in uses.list.iter().zip(presence) {
            let address = *addresses.entry((used.position, used.offset)).or_insert_with(|| {
                let builder = Builder::before(used.position);
                let offset = builder.word(start.wrapping_add_signed(used.offset));
                builder.advance(self.base(&builder, presence), offset)
            });
            used.user.set_operand(used.operand, address);
        }
    }

    fn apply(&self, changes: &[(Inst, Presence, Change)]) {
        // Markers come in rows, and one test serves each.
        let is_marker = |inst: &Inst| variables::marker(**inst).is_some();
        let mut rows = Vec::<(Inst, Vec<Change>)>::new();
        let mut in_rows = FxHashSet::default();
        let doubtful: FxHashMap<Inst, Change> = (changes.iter())
            .filter(|(_, presence, _)| *presence == Presence::Sometimes)
            .map(|&(position, _, change)| (position, change))
            .collect();
        for &(position, presence, change) in changes {
            match presence {
                Presence::Never => {}
                Presence::Sometimes if in_rows.contains(&position) => {}
                Presence::Sometimes => {
                    let earlier =
                        std::iter::successors(position.previous(), |inst| inst.previous());
                    let first = earlier.take_while(is_marker).last().unwrap_or(position);
                    let onwards = std::iter::successors(Some(first), |inst| {
                        inst.next().filter(|_| is_marker(inst))
                    });
                    let row = onwards.inspect(|&inst| _ = in_rows.insert(inst));
                    rows.push((
                        first,
                        row.filter_map(|inst| doubtful.get(&inst).copied()).collect(),
                    ));
                }
                Presence::Always | Presence::From(_) => {
                    let builder = Builder::before(position);
                    self.paint(&builder, self.base(&builder, presence), change);
                }
            }
        }
        for (first, row) in rows {
            let base = self.source.current(&Builder::before(first));
            let builder = Builder::before(branch_around(first, base, Predicate::Unequal));
            row.into_iter().for_each(|change| self.paint(&builder, base, change));
        }
    }

    fn paint(&self, builder: &Builder, base: Value, change: Change) {
        let Change::Scope(marker, index) = change else { return self.source.leave(builder, base) };
        let painter = Painter::new(builder, self.backend.shadow(), base);
        let (offset, size) = (self.offsets[index], self.locals[index].size);
        match marker {
            Marker::Start => painter.variable(offset, size),
            Marker::End => painter.mark(offset, size, Mark::OutOfScope),
        }
    }
}

/// Adds a block before `position` that runs only if `base` compares so with null, and returns its
/// terminator.
fn branch_around(position: Inst, base: Value, predicate: Predicate) -> Inst {
    let head = position.block();
    let rest = position.split_block_before();
    let end = head.terminator();
    let guarded = end.split_block_before();
    head.terminator().erase();
    let builder = Builder::at_end(head);
    builder.set_location(position.location());
    builder.branch(builder.compare(base, predicate, base.ty().zero()), guarded, rest);
    end
}
