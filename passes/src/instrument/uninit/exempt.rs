//! The loads that are not judged: those of bit-fields in optimized code, and those under
//! `no_sanitize("memory")`, by the marks that the shim's macros leave for it.

use rustc_hash::FxHashSet;

use crate::analysis::uninit::scalars::Scalars;
use crate::ir::{Builder, Function, Inst, Module, Opcode, Place, Value};

/// What `no_sanitize_memory` becomes. Outside OpenCL, nothing else has a use for it.
const MARK: &str = "noduplicate";

pub fn take_marked(module: Module) -> FxHashSet<Function> {
    let mut marked = take_annotated(module);
    for function in module.functions().filter(|it| !it.is_intrinsic() && it.has(MARK)) {
        function.attributes(Place::Function).remove(MARK);
        let calls = function.users().filter_map(|user| user.as_call());
        calls.for_each(|call| call.attributes(Place::Function).remove(MARK));
        marked.insert(function);
    }
    marked
}

/// An annotation that stayed would keep its function from being dropped.
fn take_annotated(module: Module) -> FxHashSet<Function> {
    let mut marked = FxHashSet::default();
    let Some(list) = module.globals().find(|global| global.name() == "llvm.global.annotations")
    else {
        return marked;
    };
    let mut take = |annotation: Value| {
        let text = annotation.operand(1).as_global()?.constant_text()?;
        let mut names = text.strip_prefix(b"no_sanitize")?.split(|&byte| byte == b'"');
        marked.extend(
            annotation.operand(0).as_function().filter(|_| names.any(|it| it == b"memory")),
        );
        Some(annotation.ty().zero())
    };
    let annotations = list.initializer().into_iter().flat_map(Value::operands);
    let rest = Vec::from_iter(annotations.map(|it| take(it).unwrap_or(it)));
    if rest.iter().all(|it| it.is_null()) {
        list.erase();
    } else {
        list.with_contents(list.content_type().element().constant_array(&rest));
    }
    marked
}

pub fn hide_loads(function: Function) {
    Vec::from_iter(function.instructions().filter(|it| it.opcode() == Opcode::Load))
        .into_iter()
        .for_each(hide);
}

/// The optimizer may test a bit-field by comparing its whole word, or several fields at once. An access
/// of a bit-field has no type, and masks or shifts what it loads. The top bits of a number that the
/// program packs itself are no different.
pub fn hide_bit_fields(function: Function) {
    use Opcode::*;
    if function.has("optnone") {
        return;
    }
    let scalars = Scalars::of(function);
    let may_be_field = |load: &Inst| {
        let is_untyped = !load.has_metadata("tbaa");
        let takes_field = |user: Value| match user.opcode() {
            ShiftRight | SignedShiftRight => user.operand(1).is_constant(),
            Shl => is_untyped && user.operand(1).is_constant(),
            And => {
                user.operands().filter_map(Value::as_constant).any(|mask| is_untyped || mask < 0)
            }
            _ => false,
        };
        load.opcode() == Load && !scalars.contains(load.operand(0)) && load.users().any(takes_field)
    };
    Vec::from_iter(function.instructions().filter(may_be_field)).into_iter().for_each(hide);
}

/// No path is followed through a `freeze`, wherever the function is inlined.
fn hide(load: Inst) {
    load.remove_metadata("noundef");
    let hidden = Builder::before(load.next().expect("a terminator follows")).freeze(*load);
    load.replace_uses_with(hidden);
    hidden.as_inst().expect("a freeze is never folded").set_operand(0, *load);
}
