//! The checks as plain IR: a branch to a cold block, which calls a hook by the C convention.

use coretrace_abi::shadow::{GRANULE_SHIFT, MAX_SPAN, Mark};
use coretrace_abi::slow_path::AccessInfo;
use coretrace_abi::symbols::{
    GOOD_VIRTUAL_CALLS, INTERIOR_LIMIT, PORTABLE_CHECK, PORTABLE_VIRTUAL_CALL, RareHook,
};
use coretrace_abi::virtual_calls::{NULL_LIMIT, SET_MASK, SLOT_FACTOR};

use super::cold::ColdBlocks;
use super::runtime::load_word;
use super::shadow::Shadow;
use super::{Backend, Bound, InlineCheck, SlowPathArguments, Sum, VirtualCallCheck, runtime};
use crate::ir::{Builder, Predicate, Value};

pub fn check_access(
    backend: &(impl Backend + ?Sized),
    builder: &Builder,
    check: &InlineCheck,
    cold_blocks: &mut ColdBlocks,
) -> Option<Value> {
    let Some(shadow) = check.shadow else {
        let cold = cold_blocks.add(any_fails(builder, check.bounds));
        backend.call_slow_path(&cold.builder, check.access);
        return None;
    };
    let probed = |builder: &Builder| address(builder, check.access.probed_by(shadow));
    let byte = shadow.byte.unwrap_or_else(|| backend.shadow().load(builder, probed(builder)));
    let with = |bound: Bound| [check.bounds, &[bound]].concat();

    let worst_case = Bound { value: byte, limit: builder.word(shadow.limit - shadow.slack) };
    let mut cold = cold_blocks.add(any_fails(builder, &with(worst_case)));
    if shadow.slack > 0 {
        let used = Shadow::distance_used(&cold.builder, byte, probed(&cold.builder));
        let exact = Bound { value: used, limit: builder.word(shadow.limit) };
        cold.continue_if(any_fails(&cold.builder, &with(exact)));
        cold.builder.set_location(builder.location());
    }
    backend.call_slow_path(&cold.builder, check.access);
    shadow.byte.is_none().then_some(byte)
}

/// The result is frozen, so that it is an instruction even between constants, and is never poison.
fn any_fails(builder: &Builder, bounds: &[Bound]) -> Value {
    builder.freeze(builder.any(bounds.iter().map(|bound| bound.fails(builder))))
}

fn address(builder: &Builder, sum: Sum) -> Value {
    builder.add(builder.to_word(sum.base), distance_from_base(builder, sum))
}

fn distance_from_base(builder: &Builder, sum: Sum) -> Value {
    let offset = builder.word(sum.offset as u64);
    sum.index.map_or(offset, |index| builder.add(index, offset))
}

pub fn call_slow_path(builder: &Builder, access: SlowPathArguments) {
    let SlowPathArguments { address, size, direction, provenance } = access;
    let info = AccessInfo { size: 0, direction, provenance, is_in_stub: false, offset: 0 };
    let arguments = [
        builder.word(info.encode() as u64),
        builder.to_word(address.base),
        distance_from_base(builder, address),
        size,
    ];
    runtime::call(builder, PORTABLE_CHECK, builder.module.void_type(), &arguments);
}

pub fn call_rarely(builder: &Builder, hook: RareHook, arguments: &[Value]) {
    runtime::call(builder, hook.portable, builder.module.void_type(), arguments);
}

/// Chooses the address to load from, and not the value, since only a header is sure to be readable.
pub fn object_limit(shadow: Shadow, builder: &Builder, root: Value) -> Value {
    // The limit may be loaded before a loop that never uses a root that is poison.
    let last_byte_before = builder.sub(builder.freeze(builder.to_word(root)), builder.word(1));
    let granule = shadow.granule_of_any(builder, last_byte_before);
    let mark = builder.to_word(shadow.load_granule(builder, granule));
    let is_header = builder.compare(mark, Predicate::AtLeast, builder.word(Mark::Header as u64));
    let header =
        builder.to_pointer(builder.shift_left(granule, builder.word(GRANULE_SHIFT.into())));
    load_word(builder, builder.select(is_header, header, runtime::data(builder, INTERIOR_LIMIT)))
}

pub fn interior_limit(builder: &Builder) -> Value {
    load_word(builder, runtime::data(builder, INTERIOR_LIMIT))
}

/// A null or dead object is never read. A wild pointer faults in the read of its vptr, and gets the
/// ordinary fault report with no warning before it: resuming after that read takes known machine code.
pub fn check_virtual_call(
    shadow: Shadow,
    builder: &Builder,
    check: &VirtualCallCheck,
    cold_blocks: &mut ColdBlocks,
) {
    if check.site.traces() {
        return call_virtual_call_hook(builder, check);
    }
    let this = builder.to_word(check.this);
    let is_null = builder.compare(builder.word(NULL_LIMIT as u64), Predicate::Above, this);
    let byte = builder.to_word(shadow.load_any(builder, this));
    let is_dead = builder.compare(byte, Predicate::Above, builder.word(MAX_SPAN as u64));
    let is_bad = builder.or(is_null, is_dead);

    // For a bad object any readable word will do, since the slow path is taken whatever the key is.
    let cache = runtime::data(builder, GOOD_VIRTUAL_CALLS);
    let vtable = load_word(builder, builder.select(is_bad, cache, check.this));
    let slot_part = builder.mul(check.slot, builder.word(SLOT_FACTOR));
    let key = builder.add(builder.add(builder.word(check.salt), slot_part), vtable);
    let set = builder.advance(cache, builder.and(key, builder.word(SET_MASK as u64)));
    let misses = |builder: &Builder, way: u64| {
        let cached = load_word(builder, builder.advance(set, builder.word(8 * way)));
        builder.or(is_bad, builder.compare(key, Predicate::Unequal, cached))
    };

    let mut cold = cold_blocks.add(misses(builder, 0));
    cold.continue_if(misses(&cold.builder, 1));
    cold.builder.set_location(builder.location());
    call_virtual_call_hook(&cold.builder, check);
}

fn call_virtual_call_hook(builder: &Builder, check: &VirtualCallCheck) {
    let module = builder.module;
    // This is a `coretrace_abi::virtual_calls::SiteRecord`.
    let fields = [check.salt, check.site.encode() as u64].map(|field| builder.word(field));
    let contents = module.constant_struct(&fields);
    let record = module.add_constant("coretrace.site", contents.ty()).with_contents(contents);
    let arguments = [*record.with_alignment(8), check.this, check.slot, check.static_type];
    runtime::call(builder, PORTABLE_VIRTUAL_CALL, module.void_type(), &arguments);
}
