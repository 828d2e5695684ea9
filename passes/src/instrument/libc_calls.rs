//! Checks calls into the C library.
//!
//! The call itself stays, so it reaches whatever the program links or interposes. The runtime gets
//! its arguments, as an array of words, just before and after, unless a fast path shows that it would
//! find nothing.

use coretrace_abi::libc_calls::{FUNCTIONS, NO_ROW, Rule, slot};
use coretrace_abi::symbols::{AFTER_LIBC, BEFORE_LIBC, HAS_WRAPPERS};

use super::libc_fast_paths::{self, Test, Tester};
use super::own_functions;
use crate::analysis::libc_calls::{LibcCall, Library};
use crate::backend::cold::ColdBlocks;
use crate::backend::runtime;
use crate::backend::shadow::Shadow;
use crate::ir::{Builder, Function, Inst, Predicate, Value};

/// Unoptimized code gets no fast paths, since a branch there makes it spill every live value. If the
/// runtime `follows_values`, neither do the calls that move data.
pub fn insert_hooks(function: Function, library: &Library, shadow: Shadow, follows_values: bool) {
    let shadow = (!function.has("optnone")).then_some(shadow);
    let may_skip =
        |call: &LibcCall| !follows_values || call.live_rules().all(|rule| rule.only_inspects());
    insert_hooks_where(function, library, &|call| shadow.filter(|_| may_skip(call)), |_| true);
}

/// Has the runtime follow just the mappings, in a function whose accesses are not checked.
pub fn insert_mapping_hooks(function: Function, library: &Library) {
    use Rule::{Attach, Map, MoveBreak, Remap, SetBreak, Unmap};
    let maps = |call: &LibcCall| {
        matches!(call.rules(), [Map | Unmap | Remap | Attach | MoveBreak | SetBreak])
    };
    insert_hooks_where(function, library, &|_| None, maps);
}

fn insert_hooks_where(
    function: Function,
    library: &Library,
    shadow_for: &dyn Fn(&LibcCall) -> Option<Shadow>,
    is_wanted: fn(&LibcCall) -> bool,
) {
    let mut calls: Vec<LibcCall> =
        function.instructions().filter_map(|i| library.recognize(i)).collect();
    calls.retain(|call| {
        is_wanted(call) && Hook::around(call, shadow_for(call)).iter().any(Option::is_some)
    });
    if !calls.is_empty() {
        let slots = reserve_slots(function, &calls);
        let mut cold_blocks = ColdBlocks::new(function);
        for call in &calls {
            if FUNCTIONS[call.row].is_fallback {
                surround_unless_wrapped(call, slots, &mut cold_blocks);
            } else {
                surround(call, slots, shadow_for(call), &mut cold_blocks);
            }
        }
        cold_blocks.connect();
    }
}

/// When one of a call's hooks is called.
enum Hook {
    Always,
    Unless(Vec<Test>, Shadow),
}

impl Hook {
    /// The hooks that a call needs, before it and after it.
    fn around(libc: &LibcCall, shadow: Option<Shadow>) -> [Option<Hook>; 2] {
        let choose = |tests: Option<Vec<Test>>| match (tests, shadow) {
            (Some(tests), _) if tests.is_empty() => None,
            (Some(tests), Some(shadow)) => Some(Hook::Unless(tests, shadow)),
            _ => Some(Hook::Always),
        };
        [
            needs_hook_before(libc).then(|| choose(libc_fast_paths::before(libc))).flatten(),
            needs_hook_after(libc).then(|| choose(libc_fast_paths::after(libc))).flatten(),
        ]
    }
}

/// A rule that looks at results has work to do beforehand only with a fortified variant's object size.
fn needs_hook_before(libc: &LibcCall) -> bool {
    libc.live_rules().any(|rule| match rule {
        Rule::Fill(..) | Rule::Receive | Rule::Output(_) => libc.object_size.is_some(),
        rule => rule.applies_before(),
    })
}

fn needs_hook_after(libc: &LibcCall) -> bool {
    libc.live_rules().any(|rule| rule.applies_after())
}

fn surround(libc: &LibcCall, slots: Value, shadow: Option<Shadow>, cold_blocks: &mut ColdBlocks) {
    let [before, after] = Hook::around(libc, shadow);
    let builder = Builder::before(*libc.call);
    let common = fill_slots(&builder, libc, slots);
    let mut call = |builder: &Builder, hook: Hook, name, result: Option<Value>| {
        let arguments = Vec::from_iter(common.into_iter().chain(result));
        let void = builder.module.void_type();
        let Hook::Unless(tests, shadow) = hook else {
            runtime::call(builder, name, void, &arguments);
            return;
        };
        let slot = &|slot| word_in(builder, libc, slots, slot);
        let tester = Tester { builder, shadow, slot, result: result.unwrap_or(builder.word(0)) };
        runtime::call(&cold_blocks.add(tester.any_fails(&tests)).builder, name, void, &arguments);
    };
    if let Some(hook) = before {
        if matches!(hook, Hook::Unless(..)) && after.is_some() {
            builder.store(builder.word(0), address_of(&builder, slots, slot::SCRATCH));
        }
        call(&builder, hook, BEFORE_LIBC, None);
        reload_pointers(&builder, libc, slots);
    }
    let Some(hook) = after else { return clear_pointers(&builder, libc, slots) };
    if let Some(next) = libc.call.continuation() {
        let builder = Builder::before(next);
        builder.set_location(libc.call.location());
        let result = as_word(&builder, **libc.call).unwrap_or(builder.word(0));
        call(&builder, hook, AFTER_LIBC, Some(result));
        clear_pointers(&builder, libc, slots);
        // glibc would abort in mid-call, with no site. The runtime reports first, then aborts.
        if let Some(index) = libc.object_size
            && libc.rules().contains(&Rule::Output(None))
        {
            libc.call.set_operand(index, builder.word(u64::MAX));
        }
    }
}

/// A process that has wrappers pays only for the test of a byte.
fn surround_unless_wrapped(libc: &LibcCall, slots: Value, cold_blocks: &mut ColdBlocks) {
    let mut add_hook = |place: Inst, hook: &str| {
        let builder = Builder::before(place);
        builder.set_location(libc.call.location());
        let byte = builder.module.int_type(8);
        let flag = builder.load_unchecked(byte, runtime::data(&builder, HAS_WRAPPERS));
        let cold = cold_blocks.add(builder.compare(flag, Predicate::Equal, byte.zero())).builder;
        let mut arguments = fill_slots(&cold, libc, slots).to_vec();
        if hook == AFTER_LIBC {
            arguments.push(as_word(&cold, **libc.call).unwrap_or(cold.word(0)));
        }
        runtime::call(&cold, hook, cold.module.void_type(), &arguments);
        clear_pointers(&cold, libc, slots);
    };
    if needs_hook_before(libc) {
        add_hook(*libc.call, BEFORE_LIBC);
    }
    if needs_hook_after(libc)
        && let Some(next) = libc.call.continuation()
    {
        add_hook(next, AFTER_LIBC);
    }
}

/// The word in a slot. Reading it from there keeps an argument from living across the call.
fn word_in(builder: &Builder, libc: &LibcCall, slots: Value, slot: usize) -> Value {
    let argument = slot.checked_sub(slot::FIRST_ARGUMENT).map(|position| libc.arguments[position]);
    let constant = argument.filter(|argument| argument.as_constant().is_some());
    constant.and_then(|constant| as_word(builder, constant)).unwrap_or_else(|| {
        builder.load(builder.module.int_type(64), address_of(builder, slots, slot))
    })
}

/// The arguments that may point to a heap block, each with the number of its slot.
fn pointers(libc: &LibcCall) -> impl Iterator<Item = (usize, Value)> {
    let is_computed = |value: Value| value.as_inst().is_some() || value.as_parameter_of().is_some();
    let all = (slot::FIRST_ARGUMENT..).zip(libc.arguments.iter().copied());
    all.filter(move |&(_, argument)| argument.ty().is_pointer() && is_computed(argument))
}

/// A pointer that lived across the hook would stay behind in a spill slot or a saved register,
/// where it would hide its block from a leak check.
fn reload_pointers(builder: &Builder, libc: &LibcCall, slots: Value) {
    for (slot, pointer) in pointers(libc) {
        if let Some(index) = libc.call.operands().position(|operand| operand == pointer) {
            let reloaded = builder.load(pointer.ty(), address_of(builder, slots, slot));
            libc.call.set_operand(index as u32, reloaded);
        }
    }
}

/// A pointer that stayed in its slot would hide its block from a leak check.
fn clear_pointers(builder: &Builder, libc: &LibcCall, slots: Value) {
    for (slot, _) in pointers(libc) {
        builder.store(builder.word(0), address_of(builder, slots, slot));
    }
}

fn address_of(builder: &Builder, slots: Value, slot: usize) -> Value {
    builder.advance(slots, builder.word(8 * slot as u64))
}

/// Reserves an array that can hold the words of any one of these calls.
pub fn reserve_slots(function: Function, calls: &[LibcCall]) -> Value {
    let arguments = calls.iter().map(|call| call.arguments.len()).max().unwrap_or(0);
    let builder = Builder::at_start(function);
    *builder.alloca(builder.word(8 * (slot::FIRST_ARGUMENT + arguments) as u64), 8)
}

/// Fills `slots`, and returns the arguments that every libc hook starts with.
pub fn fill_slots(builder: &Builder, libc: &LibcCall, slots: Value) -> [Value; 3] {
    let store = |slot, word| builder.store(word, address_of(builder, slots, slot));
    let object_size = libc.object_size.map(|index| libc.call.operand(index));
    store(slot::OBJECT_SIZE, object_size.unwrap_or(builder.word(u64::MAX)));
    for (position, &argument) in libc.arguments.iter().enumerate() {
        if let Some(word) = as_word(builder, argument) {
            store(slot::FIRST_ARGUMENT + position, word);
        }
    }
    let row = unless_own(builder, libc, builder.word(libc.row as u64), NO_ROW as u64);
    [row, slots, builder.word(libc.arguments.len() as u64)]
}

/// Gives `word`, or `otherwise` if the linker binds the call to a function of the program's own.
pub fn unless_own(builder: &Builder, libc: &LibcCall, word: Value, otherwise: u64) -> Value {
    let Some(mark) = libc.call.callee().and_then(own_functions::mark_of) else { return word };
    let reaches_library = builder.compare(mark, Predicate::Equal, mark.ty().zero());
    builder.select(reaches_library, word, builder.word(otherwise))
}

/// Widens a pointer or an integer. No rule looks at a floating-point value.
fn as_word(builder: &Builder, value: Value) -> Option<Value> {
    if value.ty().is_pointer() {
        Some(builder.to_word(value))
    } else {
        value.ty().integer_bits().map(|_| builder.to_signed_word(value))
    }
}
