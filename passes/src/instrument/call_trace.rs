//! Has the user's functions announce their entry and exit.
//!
//! This comes before the optimizer, which would inline calls away and drop unused results. So every
//! level gives the same trace.

use coretrace_abi::symbols::{ENTER_CALL, EXIT_CALL, RESUME_CALL, TRACES_CALLS};
use coretrace_abi::tracing::Outcome;

use crate::backend::cold::ColdBlocks;
use crate::backend::runtime;
use crate::ir::{Builder, Function, Inst, Opcode, Place, Predicate, Value};

pub fn insert(function: Function) {
    // Its body is many calls, on any threads, and its locals may be gone before it returns.
    if function.has("presplitcoroutine") {
        return;
    }
    let (module, mut cold_blocks) = (function.module(), ColdBlocks::new(function));
    let (byte, word, void) = (module.int_type(8), module.int_type(64), module.void_type());
    let returns_twice: Vec<_> = function.calls().filter(|call| call.returns_twice()).collect();
    let landings: Vec<Inst> = returns_twice.iter().filter_map(|call| call.continuation()).collect();
    let instructions: Vec<Inst> = function.instructions().collect();

    let start = Builder::at_start(function);
    let token = *start.alloca(start.word(8), 8);
    let builder = Builder::before(function.gather_static_allocas());
    // With no line, this counts as prologue, which a debugger's breakpoint skips.
    builder.set_location(None);
    builder.store(builder.word(0), token);
    let flag = builder.load(byte, *module.declare_global(TRACES_CALLS, byte));
    let is_on = builder.compare(flag, Predicate::Unequal, byte.constant(0));
    let entering = cold_blocks.add(is_on).builder;
    // A runaway recursion is likeliest to fault in this call.
    entering.set_location(instructions.iter().find_map(|inst| inst.location()));
    entering.store(**runtime::query(&entering, ENTER_CALL, word, &[describe(function)]), token);

    let mut if_entered = |position: Inst| {
        let builder = Builder::before(position);
        let token = builder.load(word, token);
        (
            cold_blocks.add(builder.compare(token, Predicate::Unequal, builder.word(0))).builder,
            token,
        )
    };
    for inst in instructions {
        if landings.contains(&inst) || inst.previous().is_some_and(is_landing_pad) {
            let (builder, token) = if_entered(inst);
            runtime::query(&builder, RESUME_CALL, void, &[token]);
        }
        let is_tail_call = |inst: Inst| inst.as_call().is_some_and(|call| call.is_must_tail());
        let returns = inst.opcode() == Opcode::Return && !inst.previous().is_some_and(is_tail_call);
        if returns || is_tail_call(inst) || inst.opcode() == Opcode::Resume {
            let (builder, token) = if_entered(inst);
            let (outcome, value) = result(&builder, inst);
            let arguments = [token, builder.word(outcome as u64), value.unwrap_or(builder.word(0))];
            runtime::query(&builder, EXIT_CALL, void, &arguments);
        }
    }
    cold_blocks.connect();
    runtime::admit_calls(function);
}

fn is_landing_pad(inst: Inst) -> bool {
    inst.opcode() == Opcode::LandingPad
}

fn describe(function: Function) -> Value {
    let module = function.module();
    // That byte tells the assembler to take the name as it is: `-[Greeter greet:]`.
    let symbol = function.name().trim_start_matches('\x01');
    let contents = module.constant_bytes(&[&[0; 4], symbol.as_bytes(), &[0]].concat());
    let described = module.add_constant("coretrace.function", contents.ty());
    *described.with_contents(contents).with_alignment(4).writable()
}

fn result(builder: &Builder, exit: Inst) -> (Outcome, Option<Value>) {
    let function = exit.block().function();
    let returns_in_memory = function.attributes(Place::Parameter(0)).has("sret");
    let value = match (exit.opcode(), exit.operands().next()) {
        (Opcode::Resume, _) => return (Outcome::Unwound, None),
        (Opcode::Return, _) if returns_in_memory => return (Outcome::NonScalar, None),
        (Opcode::Return, None) => return (Outcome::Void, None),
        // C lets a function fall off its end if the caller ignores the result.
        (Opcode::Return, Some(value)) => builder.freeze(value),
        _ => return (Outcome::Unknown, None),
    };
    let (module, ty) = (builder.module, value.ty());
    let is_unsigned = function.attributes(Place::Result).has("zeroext");
    let (outcome, word) = match ty.integer_bits() {
        Some(..=64) if is_unsigned => (Outcome::Integer, builder.to_word(value)),
        Some(..=64) => (Outcome::Integer, builder.to_signed_word(value)),
        _ if ty.is_flat_pointer() => (Outcome::Pointer, builder.to_word(value)),
        _ if ty.is_float() => {
            let bits = 8 * module.size_of(ty) as u32;
            let word = builder.to_word(builder.bit_cast(value, module.int_type(bits)));
            (if bits == 32 { Outcome::Float } else { Outcome::Double }, word)
        }
        _ => return (Outcome::NonScalar, None),
    };
    (outcome, Some(word))
}
