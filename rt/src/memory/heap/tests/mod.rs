//! Tests of the allocator as a whole.

mod geometry;
mod hollow;
mod model;
mod races;
mod stress;

use super::*;
use crate::memory::shadow::first_bad_byte;

fn request(size: usize, alignment: Option<usize>) -> Request {
    Request {
        size,
        alignment,
        family: Family::Malloc,
        by_user: true,
        leak_policy: LeakPolicy::ReportOrRelease,
        backtrace: BacktraceId::EMPTY,
    }
}

#[test]
fn blocks_are_aligned_exactly_addressable_and_released_once() {
    crate::lifecycle::startup::ensure_memory();
    let sizes = (0..300).chain([4095, 4096, 100_001, 260_000, 262_144, 3_000_003]);
    for size in sizes {
        for alignment in [None, Some(64), Some(4096), Some(1 << 21)] {
            let start = allocate(request(size, alignment), Contents::Any).unwrap();
            assert_eq!(start % alignment.unwrap_or(MIN_ALIGNMENT), 0);
            assert_eq!(first_bad_byte(start, size + 1), Some(start + size));
            assert_eq!(first_bad_byte(start - 1, 1), Some(start - 1));
            assert_eq!(block_near(start + size).unwrap().range(), start..start + size);
            for inside in (start..start + size).step_by(30_011).chain([start + size]) {
                assert_eq!(live_block_holding(inside), Some(start..start + size));
            }
            for outside in [0, start - 1, start + size + 1, usize::MAX] {
                assert_eq!(live_block_holding(outside), None);
            }

            let release = |address| release(address, BacktraceId::EMPTY, |_| true);
            assert!(!release(start + 8));
            assert!(release(start));
            assert!(!release(start));
            assert_eq!(live_block_holding(start + size / 2), None);
            assert_eq!(first_bad_byte(start, 1), Some(start));
        }
    }
}

#[test]
fn impossible_sizes_fail() {
    crate::lifecycle::startup::ensure_memory();
    for size in [usize::MAX, usize::MAX - 4096, 1 << 60] {
        assert_eq!(allocate(request(size, None), Contents::Any), None);
    }
}
