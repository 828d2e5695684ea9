//! Takes checked code's calls past the runtime's wrappers, which would check them a second time.
//!
//! Such a call goes through a variable that the linker and the loader bind as they would the call, so it
//! still reaches the program's own function or a `--wrap`. It costs no more than the PLT. A call that
//! is missed here is only slower.

use coretrace_abi::libc_calls::{DIRECT_CALL_TAG, FUNCTIONS};
use rustc_hash::FxHashMap;

use crate::analysis::libc_calls::Library;
use crate::ir::{Builder, Call, Function, Global, Module, Place, Type};

const INTRINSICS: [(&str, &str); 3] = [
    ("llvm.memcpy.p0.p0.i64", "memcpy"),
    ("llvm.memmove.p0.p0.i64", "memmove"),
    ("llvm.memset.p0.i64", "memset"),
];

/// Call last: it hides the callees from the analyses.
pub fn insert(checked: &[Function], library: &Library) {
    let mut variables = FxHashMap::default();
    for &function in checked {
        for call in Vec::from_iter(function.calls()) {
            let is_wrapped = library.recognize(*call).is_some_and(|libc| {
                FUNCTIONS[libc.row].is_wrapped() && !is_expanded(call, call.callee_name())
            });
            let Some(call) = is_wrapped.then_some(call).or_else(|| lower(call)) else { continue };
            let Some(callee) = call.callee().filter(|_| !call.returns_twice()) else {
                continue;
            };
            let variable = *variables.entry(callee).or_insert_with(|| add_variable(callee));
            let address = Builder::before(*call).load_unchecked(callee.ty(), *variable);
            // A link-time optimizer would otherwise take the variable for a constant.
            address.as_inst().inspect(|load| load.make_volatile());
            call.set_operand(call.operands().count() as u32 - 1, address);
        }
    }
}

/// Each has its own section, so that it keeps no reference alive that `--gc-sections` would drop.
fn add_variable(callee: Function) -> Global {
    let (module, name) = (callee.module(), format!("coretrace.call.{}", callee.name()));
    let contents =
        module.constant_struct(&[*callee, module.int_type(64).constant(DIRECT_CALL_TAG)]);
    let variable = module.add_constant(&name, contents.ty()).with_contents(contents);
    variable.writable().with_alignment(8).in_section(&format!(".data.{name}"))
}

/// Whether the back end turns this use of `name` into a few instructions, in place of a call.
fn is_expanded(call: Call, name: &str) -> bool {
    let function = call.block().function();
    let features = function.attributes(Place::Function).text("target-features");
    let vector = if features.is_some_and(|all| all.contains("+avx")) { 32 } else { 16 };
    let longest = match (name, function.has("optnone")) {
        ("memcpy", true) => 32,
        ("memcpy" | "memmove", _) => 8 * vector,
        ("memset", false) => 16 * vector,
        ("bcmp", false) => 2 * vector,
        ("memcmp", false) => 16,
        _ => return false,
    };
    call.operand(2).as_constant().is_some_and(|length| (0..=longest).contains(&length))
}

/// Replaces an intrinsic with the call that the back end would make of it.
fn lower(intrinsic: Call) -> Option<Call> {
    let &(_, name) = INTRINSICS.iter().find(|row| row.0 == intrinsic.callee_name())?;
    if is_expanded(intrinsic, name) {
        return None;
    }
    let (module, builder) = (intrinsic.module(), Builder::before(*intrinsic));
    let [target, source, length] = [0, 1, 2].map(|index| intrinsic.operand(index));
    let second = if source.ty().is_pointer() { source.ty() } else { module.int_type(32) };
    let callee = declared(module, name, [target.ty(), second, length.ty()])?;
    let source = match source.ty().is_pointer() {
        true => source,
        false => builder.cast_word(builder.to_word(source), second),
    };
    let call = builder.call(callee, &[target, source, length]);
    call.attributes(Place::Function).add("nounwind");
    intrinsic.erase();
    Some(call)
}

/// The C library's function, unless the module has another use for its name.
fn declared(module: Module, name: &str, parameters: [Type; 3]) -> Option<Function> {
    let signature = Type::function(parameters[0], &parameters);
    let function = module.function(name, signature);
    (function.name() == name && function.signature() == signature && !function.is_defined())
        .then_some(function)
}
