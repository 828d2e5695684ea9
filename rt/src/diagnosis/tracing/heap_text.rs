//! The lines and boxes of an allocation trace. Other tools parse them.

use std::fmt::Write;
use std::ops::Range;

use coretrace_abi::allocation::UserCall;

use super::output::print;
use crate::base::backtrace;
use crate::base::depot::BacktraceId;
use crate::base::log::Level;
use crate::diagnosis::symbols::site_of;
use crate::memory::heap::{Block, Family, Request};
use crate::sys::cpu::Caller;
use crate::sys::thread;

/// The block that `realloc` was given.
pub struct Old {
    pub start: usize,
    pub size: usize,
}

fn backtrace_of(caller: Caller) -> BacktraceId {
    backtrace::record(caller)
}

fn print_box(level: Level, label: &str, backtrace: BacktraceId, rows: &[(&str, String)]) {
    let rule = "-".repeat(35);
    let (thread, site) = (thread::id(), site_of(backtrace));
    let mut text = format!("tracing-{label} :: tid={thread} site={site}\n┌{rule}┐\n");
    for (key, value) in rows {
        let _ = writeln!(text, "| {key:16} : {value:14} |");
    }
    print(level, &format!("{text}└{rule}┘"));
}

fn new_rows(status: &str, start: usize, size: usize) -> [(&'static str, String); 4] {
    [
        ("status", status.to_owned()),
        ("req_size", size.to_string()),
        ("total_alloc_size", size.to_string()),
        ("ptr", format!("{start:#x}")),
    ]
}

pub fn allocated(start: usize, request: &Request, call: UserCall) {
    let label = match (call.c_function(), request.family) {
        (Some(function), _) => function.replace('_', "-"),
        (None, Family::NewArray) => "new-array".to_owned(),
        (None, _) => "new".to_owned(),
    };
    let (level, label, status) = match call.is_result_unused {
        true => (Level::Warning, label + "-unreachable", "unreachable"),
        false => (Level::Info, label, "reachable"),
    };
    print_box(level, &label, request.backtrace, &new_rows(status, start, request.size));
}

pub fn mapped(label: &str, start: usize, size: usize, backtrace: BacktraceId) {
    print_box(Level::Info, label, backtrace, &new_rows("reachable", start, size));
}

pub fn reallocated(old: Old, new: usize, size: usize, caller: Caller) {
    let status = match (old.start, new, size) {
        (1.., 0, 0) => "freed",
        (_, 0, _) => "failed",
        (0, ..) => "allocated",
        _ => "moved",
    };
    let address = |start| if start == 0 { "null".to_owned() } else { format!("{start:#x}") };
    let rows = [
        ("status", status.to_owned()),
        ("old_req_size", old.size.to_string()),
        ("new_req_size", size.to_string()),
        ("old_alloc_size", old.size.to_string()),
        ("new_alloc_size", if new == 0 { 0 } else { size }.to_string()),
        ("old_ptr", address(old.start)),
        ("new_ptr", address(new)),
    ];
    print_box(Level::Warning, "realloc", backtrace_of(caller), &rows);
}

fn release_label(family: Family) -> &'static str {
    match family {
        Family::Malloc => "free",
        Family::New => "delete",
        Family::NewArray => "delete-array",
    }
}

pub fn released(block: &Block, family: Family, caller: Caller) {
    let Request { by_user, backtrace, family: made_by, .. } = block.request;
    let origin = by_user.then_some((made_by.name(), backtrace));
    print_release(release_label(family), block.range(), origin, caller);
}

pub fn unmapped(range: Range<usize>, made_at: Option<BacktraceId>, caller: Caller) {
    print_release("munmap", range, made_at.map(|backtrace| ("mmap", backtrace)), caller);
}

fn print_release(
    label: &str,
    range: Range<usize>,
    origin: Option<(&str, BacktraceId)>,
    at: Caller,
) {
    let origin = origin.map_or("(unknown)".to_owned(), |(kind, backtrace)| {
        format!("size={} kind={kind} alloc_site={}", range.len(), site_of(backtrace))
    });
    let (start, site) = (range.start, site_of(backtrace_of(at)));
    print(Level::Info, &format!("tracing-{label} ptr={start:#x} {origin} site={site}"));
}

pub fn released_null(family: Family) {
    print(Level::Warning, &format!("tracing-{} ptr=null", release_label(family)));
}

pub fn break_set(address: usize, backtrace: BacktraceId) {
    let site = site_of(backtrace);
    print(Level::Info, &format!("tracing-brk addr={address:#x} rc=0 ret={address:#x} site={site}"));
}
