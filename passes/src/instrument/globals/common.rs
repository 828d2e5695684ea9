//! Checks the accesses that name a common symbol, or a thread-local that has no room for redzones.
//!
//! The linker places a common symbol, and gives it the largest size that any file asks for, so it can have
//! no redzones: padding would hide that size, and draws a warning when a real definition wins. An access
//! is compared with this file's size instead, and past that the runtime looks up the linker's.

use coretrace_abi::symbols::common_overflow;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{choice, storage};
use crate::analysis::address::Address;
use crate::analysis::libc_calls::Library;
use crate::analysis::{origin, proven};
use crate::backend::cold::ColdBlocks;
use crate::backend::runtime;
use crate::instrument::spans;
use crate::ir::{Function, Global, Linkage, Module};

/// `padded` are the globals that are to get redzones.
pub fn check(module: Module, checked: &[Function], padded: &[Global], library: &Library) {
    let padded: FxHashSet<_> = padded.iter().filter(|it| it.is_thread_local()).collect();
    let is_bare_thread_local = |global: &Global| {
        global.is_thread_local()
            && matches!(global.linkage(), Linkage::Local | Linkage::Exported)
            && global.section().is_none()
            && module.size_of(global.content_type()) > 0
            && !padded.contains(global)
    };
    let is_checked = |global: &Global| {
        (global.is_common() || is_bare_thread_local(global))
            && !global.is_no_sanitize()
            && choice::is_the_programs(*global)
    };
    if !module.globals().any(|global| is_checked(&global)) {
        return;
    }
    let named_by = |pointer, _| {
        let named = origin::of(&Address::of(pointer, module)).and_then(|start| {
            Some((start, proven::variable_at(start)?.as_global().filter(is_checked)?))
        });
        Vec::from_iter(named)
    };
    let mut records = FxHashMap::default();
    for &function in checked {
        let mut cold_blocks = ColdBlocks::new(function);
        spans::for_each(function, library, named_by, |builder, span, &(start, global)| {
            let whole = module.size_of(global.content_type());
            let end = span.size.as_constant().and_then(|size| {
                proven::furthest_end(&Address::of(span.pointer, module), size as u64, module)
            });
            if end.is_none_or(|end| end > whole) {
                let record = *records.entry(global).or_insert_with(|| add_record(module, global));
                let cold = cold_blocks.add(span.leaves(builder, start, whole)).builder;
                let arguments = [span.pointer, span.size, start, *record];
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

/// Adds the symbol's `CommonRecord`. The size of a thread-local is final, and needs no lookup.
fn add_record(module: Module, global: Global) -> Global {
    let word = module.int_type(64);
    let size = if global.is_common() { 0 } else { module.size_of(global.content_type()) };
    let described = storage::add_record(module, global, [0, 0], |_| word.zero());
    let contents = module.constant_struct(&[word.constant(size), *described]);
    let record = module.add_constant("coretrace.common", contents.ty()).with_contents(contents);
    record.writable().with_alignment(8)
}
