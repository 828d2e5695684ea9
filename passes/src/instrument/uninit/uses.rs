//! Tests the values that are used, and carries origins through phis and private scalars.

use coretrace_abi::symbols::{FIND_ORIGIN, USE_SUSPECT};
use coretrace_abi::uninit::{Evidence, IN_REGISTER, Purpose, Suspect, WORD};
use rustc_hash::FxHashMap;

use super::probe::{Cold, Probes, has_pattern, is_alike, is_near};
use crate::analysis::address::Address;
use crate::analysis::uninit::paths::{Guard, Path, Start};
use crate::analysis::uninit::plan::{Check, Holder, Plan, holder_of};
use crate::analysis::uninit::scalars::Scalars;
use crate::analysis::uninit::source::Source;
use crate::ir::{Builder, Function, Inst, Opcode, Predicate, Value};

type Guards = Vec<Guard>;

/// Where one of the program's own instructions stands.
#[derive(Clone, Copy)]
struct Position {
    number: usize,
    /// Instructions with the same number here are in one block, with no call or store between them.
    stretch: usize,
    next: Option<Inst>,
}

struct Emitter<'a> {
    function: Function,
    scalars: &'a Scalars,
    probes: &'a mut Probes,
    positions: FxHashMap<Value, Position>,
    /// The phi with each phi's origin, and the local with each scalar's.
    holders: FxHashMap<Holder, Inst>,
    origins: FxHashMap<Start, Value>,
    /// The local in which the runtime leaves an origin.
    answer: Option<Value>,
}

/// Returns the origin of the value that each of the plan's copies stores.
pub fn check(
    function: Function,
    scalars: &Scalars,
    plan: &Plan,
    probes: &mut Probes,
) -> FxHashMap<Inst, Value> {
    let (positions, holders, origins) =
        (positions(function), FxHashMap::default(), FxHashMap::default());
    let mut emitter =
        Emitter { function, scalars, probes, positions, holders, origins, answer: None };
    for &(holder, _) in &plan.holders {
        emitter.add_holder(holder);
    }
    plan.checks.iter().for_each(|check| emitter.check(check));
    for (holder, inputs) in &plan.holders {
        let place = emitter.holders[holder];
        // A switch may lead to a phi several times, and must bring the same value each time.
        let mut made = FxHashMap::default();
        for input in inputs {
            let origin = *made
                .entry(input.position)
                .or_insert_with(|| emitter.origin_at(input.position, &input.paths));
            if place.opcode() == Opcode::Phi {
                place.add_incoming(origin, input.position.block());
            } else {
                like(Builder::before(input.position).store(origin, *place), input.position);
            }
        }
    }
    plan.copies.iter().map(|it| (it.position, emitter.origin_at(it.position, &it.paths))).collect()
}

fn positions(function: Function) -> FxHashMap<Value, Position> {
    let (mut positions, mut stretch) = (FxHashMap::default(), 0);
    for (number, inst) in function.instructions().enumerate() {
        positions.insert(*inst, Position { number, stretch, next: inst.next() });
        let is_pure = !inst.may_write() && inst.as_call().is_none_or(|call| call.has("willreturn"));
        stretch += usize::from(!is_pure || inst.next().is_none());
    }
    positions
}

/// Fits an access of a scalar's origin to that of the scalar, which may have to survive a `longjmp`.
fn like(access: Inst, model: Inst) {
    access.mark_unchecked();
    if model.is_volatile() {
        access.make_volatile();
    }
}

impl Emitter<'_> {
    fn add_holder(&mut self, holder: Holder) {
        let inst = holder.0.as_inst().expect("a phi or a local");
        let place = if inst.opcode() == Opcode::Phi {
            Builder::before(inst).empty_phi(inst.module().int_type(64))
        } else {
            self.new_local()
        };
        self.holders.insert(holder, place);
    }

    fn new_local(&self) -> Inst {
        let builder = Builder::at_start(self.function);
        let local = builder.alloca(builder.word(8), 8);
        builder.store(builder.word(0), *local).mark_unchecked();
        local
    }

    fn after(&self, value: Value) -> Builder {
        Builder::before(self.positions[&value].next.expect("a load ends no block"))
    }

    /// Whether a source can be tested before an instruction, with no origin to bring it there.
    fn can_wait_for(&self, source: Source, inst: Inst) -> bool {
        let Some(load) = source.value.as_inst().filter(|it| it.opcode() == Opcode::Load) else {
            return true;
        };
        let reaches = |end: Inst| self.positions[&load].stretch == self.positions[&end].stretch;
        // Memory has seldom changed just because a block has ended, and an origin costs a second test.
        let may_be_overwritten = source.evidence == Evidence::Word
            && (load.block() == inst.block()
                || is_element(load) && !reaches(load.block().terminator()));
        reaches(inst) || !source.needs_memory() && !may_be_overwritten
    }

    fn check(&mut self, check: &Check) {
        let &Check { position, user, purpose, path: Path { start, ref way } } = check;
        let purpose = if way.decision.is_some() { Purpose::Branch } else { purpose };
        let site = way.decision.or(user.line_location());
        let site = site.or_else(|| start.value().as_inst()?.line_location());
        let (builder, guards) = (Builder::before(position), way.guards.clone());
        builder.set_location(site.or(user.location()));
        match start {
            Start::Source(source) if self.can_wait_for(source, position) => {
                let condition = self.looks_unwritten(&builder, source);
                self.probes.add(&builder, condition, move |mut cold| {
                    let arguments = look_closer(&mut cold, source, &guards, purpose);
                    cold.backend.call_rarely(cold.builder(), USE_SUSPECT, &arguments);
                });
            }
            _ => {
                let origin = self.origin_of(start);
                let condition = builder.compare(origin, Predicate::Unequal, builder.word(0));
                self.probes.add(&builder, condition, move |mut cold| {
                    pass_guards(&mut cold, &guards);
                    let suspect = Suspect {
                        size: 0,
                        evidence: Evidence::Certain,
                        purpose,
                        is_element: false,
                        has_drifted: false,
                    };
                    let arguments = [origin, cold.builder().word(suspect.encode() as u64)];
                    cold.backend.call_rarely(cold.builder(), USE_SUSPECT, &arguments);
                });
            }
        }
    }

    fn looks_unwritten(&self, builder: &Builder, source: Source) -> Value {
        let Source { value, evidence, offset, size, .. } = source;
        match evidence {
            Evidence::Certain => builder.module.int_type(1).constant(1),
            Evidence::Invalid => {
                // The code generator would take the range's word for it.
                value.as_inst().expect("a load").remove_metadata("range");
                builder.compare(value, Predicate::Above, value.ty().constant(1))
            }
            _ if usize::from(size) < WORD => self.probes.passes_filter(builder, value),
            _ if source.may_drift() => is_near(builder, value),
            _ => has_pattern(builder, value, offset),
        }
    }

    /// The origin of one value, which is valid wherever that value is.
    fn origin_of(&mut self, start: Start) -> Value {
        if let Some(&origin) = self.origins.get(&start) {
            return origin;
        }
        let origin = match start {
            Start::Source(source) => {
                let builder = self.after(source.value);
                self.find_origin(&builder, source, Vec::new(), builder.word(0))
            }
            Start::Carrier(value, _) => {
                let place = self.holders[&holder_of(start, self.scalars).expect("a carrier")];
                if place.opcode() == Opcode::Phi {
                    return *place;
                }
                let builder = self.after(value);
                let origin = builder.load(builder.module.int_type(64), *place);
                like(origin.as_inst().expect("a load"), value.as_inst().expect("a load"));
                origin
            }
        };
        self.origins.insert(start, origin);
        origin
    }

    /// The origin of whichever path has one. Each source can only override what the earlier paths gave,
    /// which costs nothing outside its cold block.
    fn origin_at(&mut self, position: Inst, paths: &[Path]) -> Value {
        let builder = Builder::before(position);
        let early_number = |path: &Path| match path.start {
            _ if !path.way.guards.is_empty() => None,
            Start::Carrier(value, _) => (value.opcode() == Opcode::Phi).then_some(0),
            Start::Source(Source { value, .. }) => {
                let load = value.as_inst().filter(|it| it.opcode() == Opcode::Load)?;
                (load.block() == position.block()).then(|| 1 + self.positions[&value].number)
            }
        };
        let mut ordered = Vec::from_iter(paths.iter().map(|path| (early_number(path), path)));
        ordered.sort_by_key(|(number, _)| number.unwrap_or(usize::MAX));
        let (mut origin, mut others) = (builder.word(0), Vec::new());
        for (number, Path { start, way }) in ordered {
            origin = match (*start, number) {
                (Start::Source(source), Some(_)) => {
                    self.find_origin(&self.after(source.value), source, Vec::new(), origin)
                }
                (Start::Source(source), None) if self.can_wait_for(source, position) => {
                    self.find_origin(&builder, source, way.guards.clone(), origin)
                }
                (start, Some(_)) if origin.is_null() => self.origin_of(start),
                (start, _) => {
                    others.push((self.origin_of(start), &way.guards));
                    origin
                }
            };
        }
        others.into_iter().fold(origin, |origin, (other, guards)| {
            if origin.is_null() && guards.is_empty() {
                return other;
            }
            let has_one = builder.compare(other, Predicate::Unequal, builder.word(0));
            let counts =
                guards.iter().fold(has_one, |all, &guard| builder.and(all, holds(&builder, guard)));
            builder.select(counts, other, origin)
        })
    }

    /// The source's origin if it has one, and otherwise `fallback`.
    fn find_origin(
        &mut self,
        builder: &Builder,
        source: Source,
        guards: Guards,
        fallback: Value,
    ) -> Value {
        if source.evidence == Evidence::Certain {
            let origin = builder.to_word(source.value.operand(0));
            let passes =
                guards.iter().map(|&guard| holds(builder, guard)).reduce(|a, b| builder.and(a, b));
            return passes.map_or(origin, |passes| builder.select(passes, origin, fallback));
        }
        let answer = self
            .answer
            .unwrap_or_else(|| *Builder::at_start(self.function).alloca(builder.word(8), 8));
        self.answer = Some(answer);
        let condition = self.looks_unwritten(builder, source);
        let placeholder = builder.freeze(fallback).as_inst().expect("a freeze is never folded");
        self.probes.add(builder, condition, move |mut cold| {
            let [address, suspect] = look_closer(&mut cold, source, &guards, Purpose::Branch);
            let builder = cold.builder();
            builder.store(placeholder.operand(0), answer);
            cold.backend.call_rarely(builder, FIND_ORIGIN, &[address, suspect, answer]);
            // The assembly that calls the hook does not say that it writes memory.
            let origin = builder.load(placeholder.ty(), answer);
            origin.as_inst().expect("a load").make_volatile();
            cold.block.override_with(placeholder, origin);
        });
        *placeholder
    }
}

/// A condition that was only selected on may be poison.
fn holds(builder: &Builder, (condition, outcome): Guard) -> Value {
    builder.compare(
        builder.freeze(condition),
        Predicate::Equal,
        condition.ty().constant(outcome.into()),
    )
}

fn pass_guards(cold: &mut Cold, guards: &Guards) {
    guards.iter().for_each(|&guard| cold.continue_if(|builder| holds(builder, guard)));
}

/// Leaves unless the rest of the evidence is there too, and gives the arguments for a hook.
fn look_closer(cold: &mut Cold, source: Source, guards: &Guards, purpose: Purpose) -> [Value; 2] {
    let Source { value, evidence, offset, size, is_in_register } = source;
    pass_guards(cold, guards);
    if evidence != Evidence::Certain && usize::from(size) == 2 * WORD {
        cold.continue_if(|builder| has_pattern(builder, value, WORD as u8));
    }
    let load = value.as_inst().filter(|_| !is_in_register);
    let address = match load {
        Some(load) => cold.address(load.operand(0), offset.into()),
        None => cold.builder().word(IN_REGISTER as u64),
    };
    // Reading a device's neighbouring registers could change it.
    if evidence == Evidence::Narrow && source.needs_memory() && !load.is_some_and(Inst::is_volatile)
    {
        cold.continue_if(|builder| is_alike(builder, address));
    }
    let (builder, is_element) = (cold.builder(), load.is_some_and(is_element));
    let [exact, drifted] = [false, true].map(|has_drifted| {
        builder.word(Suspect { size, evidence, purpose, is_element, has_drifted }.encode() as u64)
    });
    match source.may_drift() {
        true => [address, builder.select(has_pattern(builder, value, 0), exact, drifted)],
        false => [address, exact],
    }
}

/// Whether a load takes one of many, by an index or through a pointer that moves.
fn is_element(load: Inst) -> bool {
    let Address { base, may_be_field, .. } = Address::of(load.operand(0), load.module());
    let may_move = match load.block().function().has("optnone") {
        true => base.root.opcode() == Opcode::Load && !may_be_field,
        false => base.root.opcode() == Opcode::Phi,
    };
    !base.terms.is_empty() || may_move || load.ty().lane_count().is_some()
}
