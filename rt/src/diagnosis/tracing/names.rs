//! Numbers functions and sites at their first event, so that later ones need no lock.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::recording::names::UNKNOWN;

use super::filter;
use crate::base::lock::{Lock, RawLock};
use crate::base::log::printable;
use crate::base::recording;
use crate::diagnosis::symbols;
use crate::sys::transparency::unnoticed;

/// This stands in place of a number, for a function that is not to be traced.
const SKIPPED: u32 = u32::MAX;

struct Names {
    /// Copies, since a function's library may be unloaded: its symbol and its demangled name.
    functions: BTreeMap<u32, [String; 2]>,
    sites: BTreeMap<String, u32>,
}

static NAMES: Lock<Names> = Lock::new(Names { functions: BTreeMap::new(), sites: BTreeMap::new() });

pub fn lock() -> &'static RawLock {
    NAMES.raw()
}

/// The number of a function, unless it is not to be traced. `known` is the word in its description.
#[inline(always)]
pub fn of_function(known: &AtomicU32, symbol: impl FnOnce() -> String) -> Option<u32> {
    let name = match known.load(Relaxed) {
        0 => unnoticed(|| add_function(known, symbol))?,
        name => name,
    };
    (name != SKIPPED).then_some(name)
}

#[inline(always)]
pub fn is_skipped(known: &AtomicU32) -> bool {
    known.load(Relaxed) == SKIPPED
}

fn add_function(known: &AtomicU32, symbol: impl FnOnce() -> String) -> Option<u32> {
    let symbol = symbol();
    let demangled = printable(&symbols::demangle_on_deep_stack(&symbol)?);
    let name = match filter::admits(&demangled) {
        false => SKIPPED,
        true => NAMES.with(|Names { functions, .. }| {
            let next = UNKNOWN + 1 + functions.len() as u32;
            let name = recording::get().map_or(next, |file| file.add_name(&demangled));
            functions.extend((name != UNKNOWN).then(|| (name, [printable(&symbol), demangled])));
            name
        }),
    };
    known.store(name, Relaxed);
    Some(name)
}

/// The symbol and the demangled name.
pub fn function(name: u32) -> [String; 2] {
    let known = NAMES.with(|names| names.functions.get(&name).cloned());
    known.unwrap_or_else(|| ["<unknown>"; 2].map(str::to_owned))
}

pub fn of_site(site: String) -> u32 {
    let add = |site: &String| recording::get().map_or(UNKNOWN, |file| file.add_name(site));
    NAMES.with(|names| *names.sites.entry(site).or_insert_with_key(add))
}
