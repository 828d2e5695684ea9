//! Whether containers' annotations are honoured. They are wrong as soon as unchecked code changes a
//! container, so outside a sanitizer's place the user must ask for them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::options::Switch;

use crate::base::{modules, settings};

static IS_ON: AtomicBool = AtomicBool::new(false);

/// Call when the settings or the loaded modules change. It never goes from on to off, which would
/// leave marks that nothing clears.
pub fn choose_mode() {
    let by_build = || modules::any_built_with(Switch::ContainerOverflow);
    IS_ON.fetch_or(settings::get().checks_containers.unwrap_or_else(by_build), Relaxed);
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}
