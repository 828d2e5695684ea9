//! Tells the runtime of honest values: those that the program writes, and that look unwritten.

use coretrace_abi::symbols::{Direction, NOTE_HONEST, NOTE_STEP, NOTE_WRITE};
use coretrace_abi::uninit::{IN_REGISTER, PATTERN, WORD, is_pattern_byte};
use rustc_hash::FxHashMap;

use super::probe::{Probes, has_pattern, is_alike, is_near, is_own_byte};
use crate::analysis::access::{self, Access, Extent};
use crate::analysis::address::Address;
use crate::analysis::libc_calls::Library;
use crate::analysis::uninit::honest::{Computed, Search};
use crate::analysis::uninit::scalars::Scalars;
use crate::analysis::uninit::source::{STRUCT_RESULT, is_template};
use crate::ir::{Builder, Function, Inst, Opcode, Place, Predicate, Value};

pub struct Writes {
    function: Function,
    words: Vec<Computed>,
    /// The stores that step a counter, each with the counter's old value.
    steps: Vec<(Inst, Value)>,
    /// The writes that may end inside a word, each with the read that it copies.
    partial: Vec<(Access, Option<Access>)>,
    /// Those of them that store a variable, whose source only the running program knows.
    pub carried: Vec<Inst>,
}

pub fn find(
    function: Function,
    scalars: &Scalars,
    library: &Library,
    judges_narrow: bool,
) -> Writes {
    let (mut words, mut partial) = (Search::new(scalars, function.module()), Vec::new());
    let (mut steps, mut carried) = (Vec::new(), Vec::new());
    for inst in function.instructions().filter(|inst| !inst.is_unchecked()) {
        match (inst.opcode(), inst.as_call()) {
            (Opcode::Store, _) if scalars.contains(inst.operand(1)) => continue,
            (Opcode::Store, _) => match stepped_value(inst) {
                Some(old) => steps.push((inst, old)),
                None => words.add(inst.operand(0)),
            },
            (Opcode::Return, _) if function.has(STRUCT_RESULT) => {
                inst.operands().for_each(|it| words.add(it))
            }
            (_, Some(call))
                if !call.is_assembly() && !call.callee().is_some_and(|it| it.is_intrinsic()) =>
            {
                let is_struct_part =
                    |&index: &u32| !call.attributes(Place::Parameter(index)).has("noundef");
                let is_ours = call.callee_name().starts_with("__coretrace");
                (0..call.argument_count())
                    .filter(|_| !is_ours)
                    .filter(is_struct_part)
                    .for_each(|it| words.add(call.operand(it)));
            }
            _ => {}
        }
        if !judges_narrow {
            continue;
        }
        let accesses = Vec::from_iter(access::of(inst).into_iter().chain(library.accesses(inst)));
        let going = |direction| accesses.iter().copied().find(|it| it.direction == direction);
        // Another thread may release the memory once an atomic write is done.
        let can_look = |it: &Access| !inst.is_atomic() && !matches!(it.extent, Extent::Lanes(_));
        if let Some(write) = going(Direction::Write).filter(can_look).filter(may_split_word) {
            let stored = (inst.opcode() == Opcode::Store).then(|| inst.operand(0));
            let is_carried = |it: Value| {
                let is_variable = matches!(it.opcode(), Opcode::Phi | Opcode::Select)
                    || scalars.read_by(it).is_some();
                is_variable && it.ty().is_scalar() && write.extent.fixed_size() < Some(WORD as u64)
            };
            if stored.is_some_and(is_carried) {
                carried.push(inst);
                partial.push((write, None));
                continue;
            }
            let load = stored.and_then(Value::as_inst).filter(|it| it.opcode() == Opcode::Load);
            let read = going(Direction::Read).or_else(|| access::of(load?).pop());
            let root = |it: Access| Address::of(it.pointer, inst.module()).base.root;
            let is_fill = read.map(root).is_some_and(is_template)
                && root(write).opcode() == Opcode::Alloca
                && write.alignment >= WORD as u64;
            partial.extend((!is_fill).then_some((write, read)));
        }
    }
    Writes { function, words: words.found, steps, partial, carried }
}

/// The old value, if this store puts back a number that was loaded and then added to or subtracted from.
fn stepped_value(store: Inst) -> Option<Value> {
    let (new, pointer) = (store.operand(0), store.operand(1));
    let may_be_step = matches!(new.ty().integer_bits(), Some(32 | 64))
        && pointer.ty().is_flat_pointer()
        && store.alignment() >= WORD as u64
        && matches!(new.opcode(), Opcode::Add | Opcode::Sub);
    let is_old = |it: &Value| it.opcode() == Opcode::Load && it.operand(0) == pointer;
    may_be_step.then(|| new.operands().find(is_old)).flatten()
}

pub fn may_split_word(write: &Access) -> bool {
    let (inst, size) = (write.inst, write.extent.fixed_size());
    let is_whole =
        write.alignment >= WORD as u64 && size.is_some_and(|it| it.is_multiple_of(WORD as u64));
    let repeated = match inst.as_call().map(|call| call.callee_name()) {
        Some(name) => name.starts_with("llvm.memset").then(|| inst.operand(1)),
        None => (inst.opcode() == Opcode::Store)
            .then(|| inst.operand(0))
            .filter(|it| it.is_null() || size == Some(1)),
    };
    let cannot_match = |value: Value| match value.as_constant() {
        Some(byte) => !is_pattern_byte(byte as u8),
        None if value.ty().integer_bits().is_some() => {
            let possible = value.possible_bits(inst.module()) as u8;
            PATTERN.to_le_bytes().iter().all(|byte| byte & !possible != 0)
        }
        None => value.is_null(),
    };
    !is_whole && !repeated.is_some_and(cannot_match)
}

pub fn check(writes: Writes, origins: &FxHashMap<Inst, Value>, probes: &mut Probes) {
    for Computed { value, old, offsets } in writes.words {
        let Some(position) = first_place_with(value, writes.function) else { continue };
        let builder = Builder::before(position);
        for offset in offsets {
            probes.add(&builder, has_pattern(&builder, value, offset), move |cold| {
                let builder = cold.builder();
                let is_narrow = old.map_or(builder.word(0), |old| {
                    builder.to_word(has_pattern(builder, old, offset))
                });
                cold.backend.call_rarely(builder, NOTE_HONEST, &[is_narrow]);
            });
        }
    }
    writes.steps.into_iter().for_each(|(store, old)| check_step(store, old, probes));
    for (write, read) in writes.partial {
        check_ends(write, read, origins.get(&write.inst).copied(), probes);
    }
}

fn check_step(store: Inst, old: Value, probes: &mut Probes) {
    let new = store.operand(0);
    let builder = Builder::before(store);
    probes.add(&builder, is_near(&builder, new), move |cold| {
        let arguments = [
            cold.address(store.operand(1), 0),
            cold.builder().to_word(old),
            cold.builder().to_word(new),
        ];
        cold.backend.call_rarely(cold.builder(), NOTE_STEP, &arguments);
    });
}

fn first_place_with(value: Value, function: Function) -> Option<Inst> {
    let Some(inst) = value.as_inst() else { return Some(function.gather_static_allocas()) };
    match inst.as_call() {
        Some(call) => call.continuation(),
        None => std::iter::successors(inst.next(), |it| it.next())
            .find(|it| !matches!(it.opcode(), Opcode::Phi | Opcode::LandingPad)),
    }
}

fn check_ends(write: Access, read: Option<Access>, origin: Option<Value>, probes: &mut Probes) {
    let inst = write.inst;
    let Some(position) = first_place_with(*inst, inst.block().function()) else { return };
    let builder = Builder::before(position);
    let is_one_value = inst.opcode() == Opcode::Store
        && inst.operand(0).ty().is_scalar()
        && write.extent.fixed_size().is_some_and(|size| size <= write.alignment.min(2));
    let condition = match is_one_value {
        true => probes.passes_filter(&builder, inst.operand(0)),
        false => probes.is_filter_open(&builder),
    };
    let operand_of = |access: Access| {
        let index = access.inst.operands().position(|it| it == access.pointer).expect("an operand");
        move || access.inst.operand(index as u32)
    };
    let (target, source) = (operand_of(write), read.map(operand_of));
    probes.add(&builder, condition, move |mut cold| {
        let size = match write.extent {
            Extent::Long(length) => cold.builder().to_word(length),
            extent => cold.builder().word(extent.fixed_size().expect("no lanes")),
        };
        if !size.is_constant() {
            cold.continue_if(|builder| builder.compare(size, Predicate::Unequal, builder.word(0)));
        }
        let start = cold.address(target(), 0);
        let copied = source.map(|source| cold.address(source(), 0));
        if !is_one_value {
            cold.continue_if(|builder| {
                let edges =
                    copied.into_iter().fold(builder.or(start, size), |all, it| builder.or(all, it));
                let offset = builder.and(edges, builder.word(WORD as u64 - 1));
                builder.compare(offset, Predicate::Unequal, builder.word(0))
            });
        }
        // Reading a device's neighbouring registers could change it.
        if !inst.is_volatile() {
            cold.continue_if(|builder| match is_one_value {
                true => builder
                    .or(is_alike(builder, start), is_own_byte(builder, inst.operand(0), start)),
                false => {
                    let last = builder.add(start, builder.sub(size, builder.word(1)));
                    builder.or(is_alike(builder, start), is_alike(builder, last))
                }
            });
        }
        let source = match origin {
            Some(origin) => {
                let builder = cold.builder();
                let has_one = builder.compare(origin, Predicate::Unequal, builder.word(0));
                builder.select(has_one, builder.word(IN_REGISTER as u64), builder.word(0))
            }
            None => copied.unwrap_or(cold.builder().word(0)),
        };
        cold.backend.call_rarely(cold.builder(), NOTE_WRITE, &[start, size, source]);
    });
}
