//! Gives global variables redzones.
//!
//! Each moves into a private struct with space on both sides, and its symbol becomes an alias of the
//! middle, with the same size. A module describes only its private structs to the runtime. If the
//! linker or loader picks another definition of the symbol, checked or not, the redzones are around
//! an unused copy and can raise no false alarm.

use coretrace_abi::shadow::GRANULE;
use coretrace_abi::variable::{GLOBALS_SECTION, describe};

use crate::analysis::stack_safety::StackSafety;
use crate::analysis::variables;
use crate::ir::{Declaration, Global, Linkage, Module};

const LEAST_REDZONE: u64 = 16;
const LARGEST_REDZONE: u64 = 256 << 10;

/// The redzone before a variable is as large as its alignment, so past this it costs too much.
const LARGEST_ALIGNMENT: u64 = 4096;

/// Data that belongs to the compiler or the C++ ABI: tools find it by name, or rely on its layout.
const NOT_THE_PROGRAMS: [&str; 10] =
    ["coretrace.", "llvm.", "__llvm", "__prof", "__sancov", "_ZTV", "_ZTI", "_ZTT", "_ZTC", "_ZGV"];

fn can_have_redzones(global: Global) -> bool {
    let is_movable = match global.linkage() {
        Linkage::Local | Linkage::Exported => true,
        // LLVM allows no alias of a replaceable alias.
        Linkage::Replaceable => !variables::uses(*global).iter().any(|(user, _)| user.is_alias()),
        Linkage::Elsewhere => false,
    };
    is_movable
        && global.ty().is_flat_pointer()
        && !global.has_special_placement()
        && !global.is_no_sanitize()
        && global.alignment() <= LARGEST_ALIGNMENT
        && !NOT_THE_PROGRAMS.iter().any(|prefix| global.name().starts_with(prefix))
}

/// `retain` stays with the alias, where it keeps nothing, so the storage needs it too.
fn is_retained(global: Global) -> bool {
    let mut lists = global.users().filter(|user| user.as_inst().is_none());
    lists.any(|list| list.users().any(|holder| holder.name() == "llvm.used"))
}

pub fn needing_redzones(module: Module, safety: &StackSafety) -> Vec<Global> {
    let needs_them = |&global: &Global| {
        let size = module.size_of(global.content_type());
        size > 0
            && can_have_redzones(global)
            && !(global.linkage() == Linkage::Local && safety.is_self_contained(*global, size))
    };
    module.globals().filter(needs_them).collect()
}

pub fn add_redzones(module: Module, globals: Vec<Global>) {
    let (mut records, mut retained) = (Vec::new(), Vec::new());
    for global in globals {
        let is_retained = is_retained(global);
        let (storage, record) = embed(module, global);
        records.push(record);
        retained.extend(is_retained.then_some(storage));
    }
    module.keep_globals(&records);
    module.retain_globals(&retained);
}

/// Returns the variable's new storage, and the record that describes it to the runtime.
fn embed(module: Module, global: Global) -> (Global, Global) {
    let (byte, half, word) = (module.int_type(8), module.int_type(32), module.int_type(64));
    let size = module.size_of(global.content_type());
    let alignment = global.alignment().max(GRANULE as u64);
    let before = alignment.max(LEAST_REDZONE);
    let after = padded_size(size) - size;
    let mut description =
        describe([&variables::described(declaration(module, global), 0, size)]).into_bytes();
    description.resize((description.len() + 1).next_multiple_of(8), 0);

    // A size here would move zero-filled data into the file, so there the runtime writes it.
    let header = word.constant(if global.is_zero_filled() { 0 } else { size });
    let zeroes = |count: u64| byte.array(count as u32).zero();
    let initializer = global.initializer().expect("a definition");
    let contents =
        module.constant_struct(&[zeroes(before - 8), header, initializer, zeroes(after)]);
    let storage = module.add_constant("coretrace.storage", contents.ty()).with_contents(contents);
    global.embed_in(storage, before as u32);
    storage.with_alignment(alignment);

    let record_with = |distance| {
        module.constant_struct(&[
            distance,
            word.constant(size),
            half.constant(before),
            half.constant(after),
            word.constant(description.len() as u64),
            module.constant_bytes(&description),
        ])
    };
    let record =
        module.add_constant("coretrace.global", record_with(word.zero()).ty()).with_alignment(8);
    record.with_contents(record_with(module.constant_distance(record, storage, before)));
    record.accompany(storage, GLOBALS_SECTION);
    (storage, record)
}

/// The size with the redzone after it, which is never less than AddressSanitizer's.
fn padded_size(size: u64) -> u64 {
    let redzone = if size <= 16 { LEAST_REDZONE } else { (size / 4).clamp(32, LARGEST_REDZONE) };
    (size + redzone).next_multiple_of(32)
}

fn declaration(module: Module, global: Global) -> Declaration {
    let mut found = global.declaration().unwrap_or_default();
    if found.name.is_empty() && !global.name().starts_with('.') {
        found.name = global.name().to_owned();
    }
    if found.site.is_empty() {
        found.site = module.source_name();
    }
    found
}
