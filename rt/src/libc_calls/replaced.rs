//! The table's functions that checked code defines itself, and so may mean anything by.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::libc_calls::FUNCTIONS;

static ROWS: [AtomicBool; FUNCTIONS.len()] = [const { AtomicBool::new(false) }; FUNCTIONS.len()];

pub fn add(row: usize) {
    ROWS[row].store(true, Relaxed);
}

pub fn has(row: usize) -> bool {
    ROWS[row].load(Relaxed)
}

pub fn any() -> bool {
    ROWS.iter().any(|row| row.load(Relaxed))
}
