//! Tests of each processor's memory and string functions.

use super::strings::*;
use crate::sys::memory::{Pages, page_size};

/// The size from which a processor may take another way.
const LONG: usize = 512;

fn sizes() -> impl Iterator<Item = usize> + Clone {
    (0..100).chain(LONG - 2..LONG + 2)
}

fn pattern() -> Vec<u8> {
    (0..3 * LONG + 8).map(|index| (index % 251) as u8).collect()
}

#[test]
fn a_move_is_right_at_every_size_and_overlap() {
    let (source, original) = (LONG + 2, pattern());
    for target in [0, 2 * source].into_iter().chain(source - 66..source + 66) {
        for size in sizes() {
            let (mut bytes, mut expected) = (original.clone(), original.clone());
            expected.copy_within(source..source + size, target);
            let start = bytes.as_mut_ptr();
            // SAFETY: the same ranges were just checked.
            let result = unsafe { memmove(start.add(target), start.add(source), size) };
            assert_eq!((result, bytes), (start.wrapping_add(target), expected));
        }
    }
}

#[test]
fn a_fill_touches_just_its_bytes() {
    for size in sizes() {
        let (mut bytes, mut expected) = (pattern(), pattern());
        expected[3..3 + size].fill(0xfe);
        let start = bytes[3..].as_mut_ptr();
        // SAFETY: the same range was just checked.
        assert_eq!((unsafe { memset(start, -2, size) }, bytes), (start, expected));
    }
}

#[test]
fn a_comparison_is_decided_by_the_first_difference() {
    for (size, place) in (0..30).flat_map(|size| (0..30).map(move |place| (size, place))) {
        let (first, mut second) = (pattern(), pattern());
        (second[place], second[place + 1]) = (0xff, 0);
        for (a, b) in [(&first, &second), (&second, &first)] {
            // SAFETY: both are longer.
            let order = unsafe { memcmp(a.as_ptr(), b.as_ptr(), size) };
            assert_eq!(order.cmp(&0), a[..size].cmp(&b[..size]));
        }
    }
}

#[test]
fn a_length_is_found_without_reading_the_next_page() {
    let (page, guard) = Pages::new(2 * page_size()).unwrap().split_at(page_size());
    guard.make_inaccessible().unwrap();
    let end = guard.start as *mut u8;
    for length in 0..70 {
        // SAFETY: every string ends with the page, or with its limit there.
        unsafe {
            page.fill(0);
            end.sub(length).write_bytes(1, length);
            assert_eq!(strnlen(end.sub(length), length), length);
            assert_eq!(wcsnlen(end.sub(length / 4 * 4).cast(), length / 4), length / 4);
            page.fill(0);
            end.sub(length + 4).write_bytes(1, length);
            assert_eq!(strlen(end.sub(length + 4)), length);
            assert_eq!(strnlen(end.sub(length + 4), 20), length.min(20));
            assert_eq!(wcsnlen(end.sub(length / 4 * 4 + 4).cast(), 99), length / 4);
        }
    }
}
