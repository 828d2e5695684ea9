//! All checked functions as one table, with an index by name. The compiler builds both.
//!
//! Compiled objects name a function by its position here. `checked.rs` comes last, so a row at its end
//! moves no other. Any other change to the order needs a new ABI version.

use super::function::{Function, unchecked};
use super::{checked, subjects};

const COUNT: usize = {
    let (mut count, mut table) = (checked::FUNCTIONS.len(), 0);
    while table < subjects::TABLES.len() {
        count += subjects::TABLES[table].len();
        table += 1;
    }
    count
};

pub static FUNCTIONS: &[Function] = &{
    let mut rows = [unchecked(""); COUNT];
    let (mut rest, mut table): (&mut [Function], _) = (&mut rows, 0);
    while table < subjects::TABLES.len() {
        let (part, after) = rest.split_at_mut(subjects::TABLES[table].len());
        part.copy_from_slice(subjects::TABLES[table]);
        (rest, table) = (after, table + 1);
    }
    rest.copy_from_slice(checked::FUNCTIONS);
    rows
};

/// Most symbols have no row, and a sparse index turns them away at the first probe.
const BUCKETS: usize = (4 * COUNT).next_power_of_two();
const EMPTY: u16 = u16::MAX;

/// A hash table of positions, with linear probing.
static INDEX: [u16; BUCKETS] = {
    let (mut index, mut row) = ([EMPTY; BUCKETS], 0);
    while row < COUNT {
        let mut bucket = first_bucket(FUNCTIONS[row].name);
        while index[bucket] != EMPTY {
            bucket = (bucket + 1) % BUCKETS;
        }
        index[bucket] = row as u16;
        row += 1;
    }
    index
};

/// This is FNV-1a, over few enough bytes that a long C++ symbol costs no more than a short one.
const fn first_bucket(name: &str) -> usize {
    const HASHED_BYTES: usize = 32;
    let (mut hash, mut at) = (0x811c_9dc5_u32, 0);
    while at < name.len() && at < HASHED_BYTES {
        hash = (hash ^ name.as_bytes()[at] as u32).wrapping_mul(0x0100_0193);
        at += 1;
    }
    hash as usize % BUCKETS
}

/// The position of the row that has exactly this name.
pub fn position(name: &str) -> Option<usize> {
    let probed = (first_bucket(name)..).map(|bucket| INDEX[bucket % BUCKETS]);
    probed.take_while(|&row| row != EMPTY).map(usize::from).find(|&row| FUNCTIONS[row].name == name)
}

/// The position of a row that must exist, for use in constants.
pub const fn row_of(name: &str) -> usize {
    let mut bucket = first_bucket(name);
    loop {
        let row = INDEX[bucket % BUCKETS];
        assert!(row != EMPTY, "no row has this name");
        let (mut left, mut right) = (FUNCTIONS[row as usize].name.as_bytes(), name.as_bytes());
        while let ([a, left_rest @ ..], [b, right_rest @ ..]) = (left, right)
            && *a == *b
        {
            (left, right) = (left_rest, right_rest);
        }
        if left.is_empty() && right.is_empty() {
            return row as usize;
        }
        bucket += 1;
    }
}
