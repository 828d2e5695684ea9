//! Fills each local with the pattern when its scope is entered.
//!
//! A small one is copied from a template, which is only declared while the optimizer runs. That can
//! then keep the local in registers and drop the dead parts of the copy, but cannot fold a use away.
//! What is left of the copy tells which local a value is from.

use coretrace_abi::symbols::FILL;
use coretrace_abi::uninit::{LARGEST_TEMPLATE, PATTERN, WORD};
use coretrace_abi::variable::describe;
use rustc_hash::FxHashMap;

use crate::analysis::access;
use crate::analysis::locals::{Local, Locals};
use crate::analysis::proven::variable_size;
use crate::analysis::uninit::locals::dead_fills;
use crate::analysis::uninit::source::{SCALAR_RESULT, STRUCT_RESULT, TEMPLATE, is_template};
use crate::analysis::variables::{self, Marker};
use crate::backend::runtime;
use crate::ir::{Builder, Function, Inst, Module, Opcode, Place, Value};

pub fn prepare(function: Function) {
    mark_result(function);
    let mut fills = Vec::new();
    for block in function.blocks() {
        // The locals whose scope has begun in this block, and that nothing has touched yet.
        let mut fresh = FxHashMap::default();
        for inst in block.instructions() {
            keep_copies_innocent(inst);
            if let Some(alloca) = scope_begun_by(inst) {
                fresh.insert(*alloca, fills.len());
                fills.push(Some((alloca, inst)));
                continue;
            }
            for operand in inst.operands() {
                if let Some(index) = fresh.remove(&operand).filter(|_| overwrites(inst, operand)) {
                    fills[index] = None;
                }
            }
        }
    }
    fills.into_iter().flatten().for_each(|(alloca, start)| fill(alloca, start));
}

/// A struct that is returned in registers is built in the first local, which has no scope.
fn mark_result(function: Function) {
    let first = function.entry().instructions().next().filter(|it| it.opcode() == Opcode::Alloca);
    let has_struct = first.is_some_and(|it| !it.allocated_type().is_scalar() && !has_scope(it));
    let is_scalar = function.attributes(Place::Result).has("noundef")
        || !has_struct && !function.name().starts_with("_Z");
    function
        .attributes(Place::Function)
        .set_text(if is_scalar { SCALAR_RESULT } else { STRUCT_RESULT }, "");
}

/// The front end takes the copy of a `bool` for a use, and keeps only its lowest bit.
fn keep_copies_innocent(inst: Inst) {
    let through = |value: Value, opcode| (value.opcode() == opcode).then(|| value.operand(0));
    match inst.opcode() {
        Opcode::Load => inst.remove_metadata("noundef"),
        Opcode::Store => {
            let bit = through(inst.operand(0), Opcode::ZeroExtend)
                .filter(|it| it.ty().integer_bits() == Some(1));
            let byte = bit.and_then(|bit| through(bit, Opcode::Truncate));
            let is_copied =
                |byte: &Value| byte.opcode() == Opcode::Load && byte.ty() == inst.operand(0).ty();
            byte.filter(is_copied).into_iter().for_each(|byte| inst.set_operand(0, byte));
        }
        _ => {}
    }
}

fn has_scope(alloca: Inst) -> bool {
    alloca.users().any(|user| variables::marker(user).is_some())
}

fn scope_begun_by(inst: Inst) -> Option<Inst> {
    if let Some((Marker::Start, call)) = variables::marker(*inst) {
        let variable = call.operand(call.argument_count() - 1);
        return variable.as_inst().filter(|it| it.opcode() == Opcode::Alloca);
    }
    // A C function may end with no `return`, if its caller ignores the result.
    let is_returned = |load: Value| load.users().all(|user| user.opcode() == Opcode::Return);
    let holds_result = || {
        let is_its_use = |it: Value| {
            it.opcode() == Opcode::Store || it.opcode() == Opcode::Load && is_returned(it)
        };
        inst.previous().is_none() && inst.users().all(is_its_use)
    };
    (inst.opcode() == Opcode::Alloca
        && !inst.is_swift_error()
        && !has_scope(inst)
        && !holds_result())
    .then_some(inst)
}

fn overwrites(inst: Inst, variable: Value) -> bool {
    let size = variable_size(variable, inst.module());
    let is_whole = |it: &access::Access| {
        it.pointer == variable && it.extent.fixed_size().is_some_and(|it| Some(it) >= size)
    };
    match inst.opcode() {
        Opcode::Store => inst.operand(0) != variable && access::of(inst).iter().any(is_whole),
        _ => {
            inst.as_call().is_some_and(|call| call.callee_name().starts_with("llvm.mem"))
                && inst.operand(1) != variable
                && size.is_some()
                && access::of(inst).iter().any(is_whole)
        }
    }
}

fn fill(alloca: Inst, start: Inst) {
    let (module, ty) = (alloca.module(), alloca.allocated_type());
    let mut later = std::iter::successors(start.next(), |it| it.next());
    let position = later.find(|it| it.opcode() != Opcode::Alloca).expect("a terminator follows");
    let builder = Builder::before(position);
    builder.set_location(start.location());
    if module.size_of(ty) == 0 {
        return;
    }
    alloca.with_alignment(alloca.alignment().max(WORD as u64));
    let Some(size) = variable_size(*alloca, module).filter(|&it| it <= LARGEST_TEMPLATE as u64)
    else {
        let size =
            builder.mul(builder.to_word(alloca.operand(0)), builder.word(module.size_of(ty)));
        return call_fill(&builder, *alloca, size);
    };
    let local = Local { alloca, size, markers: Vec::new(), start: Some(start) };
    let variable = variables::described(local.declaration(), 0, size);
    let name = format!("{TEMPLATE}{}", describe([&variable]));
    let words = module.int_type(32).array(size.div_ceil(WORD as u64) as u32);
    let template = *module.declare_global(&name, words).read_only();
    if ty.is_scalar() && size == module.size_of(ty) {
        let value = builder.load(ty, template);
        value.as_inst().expect("a load").with_alignment(WORD as u64);
        builder.store(value, *alloca);
    } else {
        builder.copy(*alloca, template, size);
    }
}

fn call_fill(builder: &Builder, start: Value, size: Value) {
    let call = runtime::query(builder, FILL, builder.module.void_type(), &[start, size]);
    call.attributes(Place::Parameter(0)).forbid_capture();
}

/// The optimizer keeps a fill whose bytes are overwritten piece by piece, or in several blocks.
pub fn drop_dead(function: Function) {
    let locals = function.entry().instructions().filter(|it| it.opcode() == Opcode::Alloca);
    Vec::from_iter(locals.flat_map(dead_fills)).into_iter().for_each(Inst::erase);
}

pub fn define_templates(module: Module) {
    for declared in Vec::from_iter(module.globals().filter(|it| is_template(**it))) {
        if declared.users().next().is_some() {
            let pattern = PATTERN
                .to_le_bytes()
                .repeat(module.size_of(declared.content_type()) as usize / WORD);
            let description = &declared.name().as_bytes()[TEMPLATE.len()..];
            let contents = module.constant_bytes(&[&pattern, description, b"\0"].concat());
            let template = module.add_constant(TEMPLATE, contents.ty()).with_contents(contents);
            declared
                .replace_uses_with(*template.with_alignment(declared.alignment().max(WORD as u64)));
        }
        declared.erase();
    }
}

/// Fills the rest of each local's last word, which is its own once it is in a frame.
pub fn pad(locals: &Locals) {
    for local in locals.fixed.iter().filter(|local| !local.size.is_multiple_of(WORD as u64)) {
        let markers = local.alloca.users().filter_map(variables::marker);
        let mut positions =
            Vec::from_iter(markers.filter(|it| it.0 == Marker::Start).filter_map(|it| it.1.next()));
        if positions.is_empty() {
            positions.push(local.alloca.block().function().gather_static_allocas());
        }
        for builder in positions.into_iter().map(Builder::before) {
            for offset in local.size..local.size.next_multiple_of(WORD as u64) {
                let byte = builder
                    .module
                    .int_type(8)
                    .constant(PATTERN.to_le_bytes()[offset as usize % WORD].into());
                builder
                    .store(byte, builder.advance(*local.alloca, builder.word(offset)))
                    .mark_unchecked();
            }
        }
    }
}
