//! `no_sanitize("memory")`, by the marks that the shim's macros leave for it.

use rustc_hash::FxHashSet;

use crate::ir::{Builder, Function, Module, Opcode, Place, Value};

/// What `no_sanitize_memory` becomes. Outside OpenCL, nothing else has a use for it.
const MARK: &str = "noduplicate";

pub fn take_marked(module: Module) -> FxHashSet<Function> {
    let list = module.globals().find(|global| global.name() == "llvm.global.annotations");
    let annotations =
        list.and_then(|list| list.initializer()).into_iter().flat_map(Value::operands);
    let exempted = |annotation: Value| {
        let text = annotation.operand(1).as_global()?.constant_text()?;
        let names = text.strip_prefix(b"no_sanitize")?;
        let is_memory = names.split(|&byte| byte == b'"').any(|name| name == b"memory");
        annotation.operand(0).as_function().filter(|_| is_memory)
    };
    let mut marked: FxHashSet<_> = annotations.filter_map(exempted).collect();
    for function in module.functions().filter(|it| !it.is_intrinsic() && it.has(MARK)) {
        function.attributes(Place::Function).remove(MARK);
        let calls = function.users().filter_map(|user| user.as_call());
        calls.for_each(|call| call.attributes(Place::Function).remove(MARK));
        marked.insert(function);
    }
    marked
}

/// No path is followed through a `freeze`, wherever the function is inlined.
pub fn hide_loads(function: Function) {
    for load in Vec::from_iter(function.instructions().filter(|it| it.opcode() == Opcode::Load)) {
        let hidden = Builder::before(load.next().expect("a terminator follows")).freeze(*load);
        load.replace_uses_with(hidden);
        hidden.as_inst().expect("a freeze is never folded").set_operand(0, *load);
    }
}
