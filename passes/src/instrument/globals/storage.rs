//! Lays a global out between its redzones, and describes it to the runtime.

use coretrace_abi::shadow::GRANULE;
use coretrace_abi::variable::describe;

use crate::analysis::variables;
use crate::ir::{Declaration, Global, Module, Value};

const LEAST_REDZONE: u64 = 16;
const LARGEST_REDZONE: u64 = 256 << 10;

pub struct Storage {
    /// The variable with its redzones.
    pub whole: Global,
    /// Where in that the variable starts.
    pub offset: u64,
    pub record: Global,
}

impl Storage {
    /// Moves the variable into new storage, and erases it.
    pub fn embed(module: Module, global: Global) -> Storage {
        let (byte, word) = (module.int_type(8), module.int_type(64));
        let size = module.size_of(global.content_type());
        let alignment = global.alignment().max(GRANULE as u64);
        let before = alignment.max(LEAST_REDZONE);
        let is_thread_local = global.is_thread_local();
        let after = match is_thread_local {
            true => (size + LEAST_REDZONE).next_multiple_of(LEAST_REDZONE) - size,
            false => padded_size(size) - size,
        };

        // A size here would move zero-filled data into the file, so there the runtime writes it.
        let is_in_file = |section: &[u8]| !section.starts_with(b".bss");
        let has_size = !global.is_zero_filled() || global.section().is_some_and(is_in_file);
        let header = word.constant(if has_size { size } else { 0 });
        let zeroes = |count: u64| byte.array(count as u32).zero();
        let initializer = global.initializer().expect("a definition");
        let contents =
            module.constant_struct(&[zeroes(before - 8), header, initializer, zeroes(after)]);
        let whole = module.add_constant("coretrace.storage", contents.ty()).with_contents(contents);
        let record = add_record(module, global, [before, after], |record| match is_thread_local {
            true => word.zero(),
            false => module.constant_distance(record, whole, before),
        });
        global.embed_in(whole, before as u32);
        Storage { whole: whole.with_alignment(alignment), offset: before, record }
    }
}

/// Adds the `GlobalRecord` of a variable that has these redzones before and after it.
pub fn add_record(
    module: Module,
    global: Global,
    [before, after]: [u64; 2],
    distance_from: impl FnOnce(Global) -> Value,
) -> Global {
    let (half, word) = (module.int_type(32), module.int_type(64));
    let size = module.size_of(global.content_type());
    let mut description =
        describe([&variables::described(declaration(module, global), 0, size)]).into_bytes();
    description.resize((description.len() + 1).next_multiple_of(8), 0);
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
    record.with_contents(record_with(distance_from(record)))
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
