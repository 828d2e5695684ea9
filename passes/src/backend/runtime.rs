//! Calls from checked code into the runtime.

use crate::ir::{Builder, Call, Function, Place, Type, Value};

/// Calls a hook that follows the C convention and never throws.
pub fn call(builder: &Builder, name: &str, result: Type, arguments: &[Value]) -> Call {
    let parameters: Vec<Type> = arguments.iter().map(|argument| argument.ty()).collect();
    let hook = builder.module.function(name, Type::function(result, &parameters));
    hook.attributes(Place::Function).add("nounwind");
    // One jump fewer than through the PLT.
    hook.attributes(Place::Function).add("nonlazybind");
    let call = builder.call(hook, arguments);
    // The return address is what names the source line.
    call.attributes(Place::Function).add("nomerge");
    call
}

/// Calls a hook that neither frees nor synchronizes, and so kills no available check.
pub fn query(builder: &Builder, name: &str, result: Type, arguments: &[Value]) -> Call {
    let call = call(builder, name, result, arguments);
    for name in ["nofree", "nosync"] {
        call.attributes(Place::Function).add(name);
    }
    call
}

/// Fits a function to the fact that it now reads the shadow and may report.
pub fn admit_calls(function: Function) {
    let attributes = function.attributes(Place::Function);
    for no_longer_true in ["memory", "speculatable", "willreturn", "nosync", "nofree"] {
        attributes.remove(no_longer_true);
    }
    // After a jump out of `main`, a fault would have no frame of the program's left to name.
    if function.name() == "main" {
        attributes.set_text("disable-tail-calls", "true");
    }
}

/// Backtraces without frame pointers are read from unwind tables. On the real stack, the tables of
/// every function in between also tell a live frame from a skipped one.
pub fn require_unwind_table(function: Function) {
    const AT_EVERY_INSTRUCTION: u64 = 2;
    let attributes = function.attributes(Place::Function);
    if !attributes.has("uwtable") && !attributes.has("naked") {
        attributes.set_number("uwtable", AT_EVERY_INSTRUCTION);
    }
}

/// Whether the function has a frame pointer whenever it makes a call.
pub fn keeps_frame_pointer(function: Function) -> bool {
    let choice = function.attributes(Place::Function).text("frame-pointer");
    choice.is_some_and(|choice| choice == "all" || choice.starts_with("non-leaf"))
}

/// The address of a variable of the runtime's.
pub fn data(builder: &Builder, symbol: &str) -> Value {
    *builder.module.declare_global(symbol, builder.module.int_type(64).array(0))
}

/// The result is frozen, since another thread may be writing the word, and checks branch on it.
pub fn load_word(builder: &Builder, pointer: Value) -> Value {
    builder.freeze(builder.load_unchecked(builder.module.int_type(64), pointer))
}
