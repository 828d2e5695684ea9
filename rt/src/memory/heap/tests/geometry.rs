//! The allocator as it would be under kernels with other pages and address spaces.

use super::*;
use crate::sys::geometry::pretended::{ADDRESS_BITS, PAGE_SIZE};
use crate::sys::memory::page_size;
use crate::testing;

fn exercise() {
    hollow::churn(40 << 20, &[2000]);
    model::check_random_calls(24);
}

#[test]
fn the_heap_works_with_64_kb_pages_in_39_bits() {
    testing::alone_with(&[(PAGE_SIZE, 64 << 10), (ADDRESS_BITS, 39)], &[16], || {
        assert_eq!(page_size(), 64 << 10);
        assert_eq!(region::all().len(), class::COUNT << 30);
        exercise();
    });
}

#[test]
fn the_heap_works_with_16_kb_pages_in_42_bits() {
    testing::alone_with(&[(PAGE_SIZE, 16 << 10), (ADDRESS_BITS, 42)], &[16], || {
        assert_eq!(region::all().len(), class::COUNT << 33);
        exercise();
    });
}

#[test]
fn a_full_class_borrows_from_larger_ones_and_then_takes_mappings() {
    const SIZE: usize = 200_000;
    // With so few bits a region has 36 MB.
    testing::alone_with(&[(ADDRESS_BITS, 37)], &[1], || {
        let count = 4 * region::length() / SIZE;
        let starts =
            Vec::from_iter((0..count).map(|_| allocate(request(SIZE, None), Contents::Any)));
        let mut places = Vec::new();
        for start in starts.into_iter().map(Option::unwrap) {
            assert_eq!(live_block_holding(start + SIZE / 2), Some(start..start + SIZE));
            assert_eq!(first_bad_byte(start, SIZE + 1), Some(start + SIZE));
            places.push(Slot::containing(start).map(|slot| slot.class.slot_size()));
            assert!(release(start, BacktraceId::EMPTY, |_| true));
        }
        places.dedup();
        assert_eq!(places, [Some(224 << 10), Some(256 << 10), None]);
    });
}
