//! Checks the accesses that name a common symbol.
//!
//! The linker places such a symbol, and gives it the largest size that any file asks for, so it can have
//! no redzones: padding would hide that size, and draws a warning when a real definition wins. An access
//! is compared with this file's size instead, and past that the runtime looks up the linker's.

use coretrace_abi::symbols::common_overflow;
use rustc_hash::FxHashMap;

use super::{choice, storage};
use crate::analysis::address::Address;
use crate::analysis::libc_calls::Library;
use crate::analysis::{origin, proven};
use crate::backend::cold::ColdBlocks;
use crate::backend::runtime;
use crate::instrument::spans;
use crate::ir::{Function, Global, Module};

pub fn check(module: Module, checked: &[Function], library: &Library) {
    let is_checked = |global: &Global| {
        global.is_common() && !global.is_no_sanitize() && choice::is_the_programs(*global)
    };
    if !module.globals().any(|global| is_checked(&global)) {
        return;
    }
    let named_by = |pointer, _| {
        let root = origin::of(&Address::of(pointer, module));
        Vec::from_iter(root.and_then(|root| root.as_global()).filter(is_checked))
    };
    let mut records = FxHashMap::default();
    for &function in checked {
        let mut cold_blocks = ColdBlocks::new(function);
        spans::for_each(function, library, named_by, |builder, span, &global| {
            let whole = module.size_of(global.content_type());
            let end = span.size.as_constant().and_then(|size| {
                proven::furthest_end(&Address::of(span.pointer, module), size as u64, module)
            });
            if end.is_none_or(|end| end > whole) {
                let record = *records.entry(global).or_insert_with(|| add_record(module, global));
                let cold = cold_blocks.add(span.leaves(builder, *global, whole)).builder;
                let arguments = [span.pointer, span.size, *global, *record];
                runtime::query(
                    &cold,
                    common_overflow(span.direction),
                    module.void_type(),
                    &arguments,
                );
            }
        });
        cold_blocks.connect();
    }
}

/// Adds the symbol's `CommonRecord`.
fn add_record(module: Module, global: Global) -> Global {
    let zero = module.int_type(64).zero();
    let described = storage::add_record(module, global, [0, 0], |_| zero);
    let contents = module.constant_struct(&[zero, *described]);
    let record = module.add_constant("coretrace.common", contents.ty()).with_contents(contents);
    record.writable().with_alignment(8)
}
