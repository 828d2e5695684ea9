//! Traces virtual calls, and warns of those made on a bad object.
//!
//! `inspection` finds the facts, through `memory` and `type_info`, and `boxes` shows them. A call that
//! has nothing more to show goes into the `cache`, and then passes the fast path.

mod boxes;
mod cache;
mod inspection;
mod memory;

mod type_info;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Once;

use coretrace_abi::options::Switch;
use coretrace_abi::symbols::Direction;
use coretrace_abi::virtual_calls::{Site, key};

use crate::base::depot::BacktraceId;
use crate::base::features::Feature;
use crate::base::lock::{self, Lock, RawLock};
use crate::base::log::{self, Level};
use crate::base::{backtrace, modules, settings};
use crate::checks::bounds;
use crate::diagnosis::{journal, symbols};
use crate::sys::cpu::Caller;
use crate::sys::transparency::unnoticed;
use boxes::Shape;
use inspection::{Inspection, Warning};

pub use inspection::starts_with_vptr;

/// This many frames get from a call in a system header to the user's line.
const DEPTH_IN_HEADERS: usize = 16;

pub struct Call<'a> {
    pub site: Site,
    pub this: usize,
    /// The function's offset in the vtable.
    pub slot: usize,
    /// The mangled name of the static type, which is empty if that is unknown.
    pub static_type: &'a [u8],
    pub salt: u64,
    pub caller: Caller,
}

struct Known {
    warned: BTreeSet<(String, Warning)>,
    journaled: BTreeSet<(BacktraceId, Warning)>,
    /// The executable mappings, as last read.
    code: Vec<Range<usize>>,
    symbols: BTreeMap<usize, Option<String>>,
}

static KNOWN: Lock<Known> = Lock::new(Known {
    warned: BTreeSet::new(),
    journaled: BTreeSet::new(),
    code: Vec::new(),
    symbols: BTreeMap::new(),
});

pub fn lock() -> &'static RawLock {
    KNOWN.raw()
}

/// Call for each object file, once it is registered.
pub fn announce() {
    static ANNOUNCED: Once = Once::new();
    if modules::any_built_with(Switch::VtableDiag) {
        let line = |_| format!("[VTABLE-DIAG]: alloc-tracking={}\n", tracking_state());
        ANNOUNCED.call_once(|| log::write(Level::Info, line));
    }
}

fn tracking_state() -> &'static str {
    if Feature::Alloc.is_in_effect() {
        "enabled"
    } else if !modules::any_built_with(Switch::Alloc) {
        "disabled (reason=compile-time --ct-no-alloc/--ct-modules)"
    } else if settings::get().ignores_heap {
        "disabled (reason=env CT_DISABLE_ALLOC)"
    } else {
        "disabled (reason=unknown)"
    }
}

/// Call when an address may have changed its meaning, or a call that passed may no longer.
pub fn forget_vtables() {
    cache::clear();
    if !lock::any_held() {
        KNOWN.with(|known| {
            known.code.clear();
            known.symbols.clear();
        });
    }
}

pub fn observe(call: &Call) {
    // In a signal handler that interrupted the runtime, looking further could deadlock.
    if lock::any_held() {
        return;
    }
    unnoticed(|| {
        let diagnoses = call.site.diagnoses && Feature::VtableDiag.is_wanted();
        let found = Inspection::of(call, diagnoses);
        if call.site.traces() || !found.warnings.is_empty() {
            show(call, &found, diagnoses);
        }
        check_reads(call, &found);
        if let Some(vtable) = found.vtable.filter(|_| may_cache(call.site, &found)) {
            cache::insert(key(call.salt, vtable as u64, call.slot as u64));
        }
    });
}

/// The bounds checks that the plugin left to us. An unreadable slot is reported when it faults.
fn check_reads(call: &Call, found: &Inspection) {
    let vptr = call.site.checks_vptr.then_some(call.this);
    let vtable = found.vtable.filter(|_| call.site.checks_slot && found.target.is_some());
    for address in vptr.into_iter().chain(vtable.map(|vtable| vtable.wrapping_add(call.slot))) {
        bounds::check(address, size_of::<usize>(), Direction::Read, call.caller);
    }
}

fn may_cache(site: Site, found: &Inspection) -> bool {
    // A site in a system header stands for as many lines of the user's as reach it.
    let has_no_more_to_show = !site.traces() && (found.warnings.is_empty() || site.is_user_code);
    let slot_may_be_released = site.checks_slot && found.vtable_image.is_none();
    has_no_more_to_show && !found.is_freed() && !slot_may_be_released
}

fn show(call: &Call, found: &Inspection, diagnoses: bool) {
    let depth = if call.site.is_user_code { 1 } else { DEPTH_IN_HEADERS };
    let backtrace = backtrace::record_to_depth(call.caller, depth);
    // The lesser warnings follow from the gravest.
    if let Some(&gravest) = found.warnings.first()
        && journal::is_open()
        && KNOWN.with(|known| known.journaled.insert((backtrace, gravest)))
    {
        journal::note_warning(gravest, call.caller);
    }
    let site = symbols::site_of(backtrace);
    let Site { traces_vtable, traces_call, .. } = call.site;
    let mut unshown = found.warnings.iter().filter(|w| !traces_vtable || w.is_about_target());
    let has_new_warning = KNOWN.with(|known| {
        let new = unshown.by_ref().filter(|&&w| known.warned.insert((site.clone(), w)));
        new.count() > 0
    });
    let shapes = [(traces_vtable, Shape::Vtable), (traces_call || has_new_warning, Shape::Call)];
    for (_, shape) in shapes.into_iter().filter(|&(is_shown, _)| is_shown) {
        let symbol = found.target.filter(|_| shape == Shape::Call).and_then(symbol_at);
        let subject = boxes::Subject { call, found, site: &site, symbol: symbol.as_deref() };
        symbols::on_deep_stack(|| subject.print(shape, diagnoses));
    }
}

fn symbol_at(address: usize) -> Option<String> {
    KNOWN.with(|known| known.symbols.get(&address).cloned()).unwrap_or_else(|| {
        let symbol = symbols::symbol_at(address);
        KNOWN.with(|known| known.symbols.insert(address, symbol.clone()));
        symbol
    })
}
