//! Holds the process to the user's limits on resident memory.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::{failure_note, log, settings};
use crate::diagnosis::report;
use crate::sys::process;

static IS_PAST_SOFT_LIMIT: AtomicBool = AtomicBool::new(false);

pub fn exists() -> bool {
    let settings = settings::get();
    settings.hard_memory_limit.or(settings.soft_memory_limit).is_some()
}

/// Whether the allocator must take no more memory for now.
pub fn is_past_soft_limit() -> bool {
    IS_PAST_SOFT_LIMIT.load(Relaxed)
}

/// Measures the process, and ends it if it is past the hard limit.
pub fn enforce() {
    let Some(resident) = exists().then(process::resident_bytes).flatten() else { return };
    let settings = settings::get();
    let passed = |limit: Option<usize>| limit.filter(|&limit| resident > limit);
    // Fuzzing tools know an exhausted limit by these words.
    let message = |which, limit: usize| {
        format!("{which} rss limit exhausted ({}Mb vs {}Mb)", limit >> 20, resident >> 20)
    };
    if let Some(limit) = passed(settings.hard_memory_limit) {
        failure_note::leave(&message("hard", limit));
        log::write_as_sanitizer(|tool| format!("{tool}: {}", message("hard", limit)));
        report::end(settings.error_ending);
    }
    let soft_limit = passed(settings.soft_memory_limit);
    let was_past = IS_PAST_SOFT_LIMIT.swap(soft_limit.is_some(), Relaxed);
    if let Some(limit) = soft_limit.filter(|_| !was_past) {
        log::warning(message("soft", limit));
    }
}
