//! Lets the runtime see that two images define one global.
//!
//! Each exported global gets an indicator, a byte that is just as visible. Where `-Bsymbolic` or
//! `RTLD_LOCAL` keeps two images apart, it keeps their indicators apart too. A version script may name the
//! global alone, so the runtime also compares the addresses that the loader gave the symbol itself.

use coretrace_abi::symbols::{ADD_DEFINITIONS, REMOVE_DEFINITIONS};
use coretrace_abi::variable::{DEFINITIONS_SECTION, ODR_INDICATOR};

use super::storage::Storage;
use crate::instrument::constructor::{HookCalls, section_bounds};
use crate::ir::{Global, Module};

/// AddressSanitizer passes over a global that is aligned to more, so programs that define one twice
/// exist.
const LARGEST_ALIGNMENT: u64 = 32;

pub fn add_indicator(module: Module, global: Global) -> Option<Global> {
    // An `asm` label may hold a symbol version, or anything else.
    let is_plain = |c: char| c.is_alphanumeric() || "_$.".contains(c);
    let is_unique = global.is_strong()
        && !global.is_hidden()
        && !global.is_thread_local()
        && global.alignment() <= LARGEST_ALIGNMENT
        && global.name().chars().all(is_plain);
    is_unique.then(|| {
        let name = format!("{ODR_INDICATOR}{}", global.name());
        let indicator = module.declare_global(&name, module.int_type(8));
        indicator.define_beside(*global);
        indicator.with_alignment(1)
    })
}

/// Adds the global's `Definition`, which is writable as the loader relocates it.
pub fn describe(module: Module, indicator: Global, storage: &Storage) -> Global {
    let symbol = module.alias(&indicator.name()[ODR_INDICATOR.len()..]).expect("it is embedded");
    let with = |distance| module.constant_struct(&[*indicator, symbol, distance]);
    let ty = with(module.int_type(64).zero()).ty();
    let definition = module.add_constant("coretrace.definition", ty).writable().with_alignment(8);
    definition.with_contents(with(module.constant_distance(definition, storage.record, 0)));
    definition.accompany(storage.whole, DEFINITIONS_SECTION);
    definition
}

pub fn announce(module: Module, calls: &mut HookCalls) {
    let bounds = section_bounds(module, DEFINITIONS_SECTION);
    calls.at_load(ADD_DEFINITIONS, move |_| bounds.into());
    calls.at_unload(REMOVE_DEFINITIONS, move |_| bounds.into());
}
