//! Released blocks whose memory, shadow and records have gone to later ones.

use std::collections::VecDeque;

use coretrace_abi::shadow::Mark;

use super::super::validator::{Census, is_all};
use super::archive::History;
use super::*;
use crate::base::backtrace;
use crate::memory::shadow;
use crate::sys::memory::Pages;
use crate::testing;

fn check_released(block: &Block) {
    assert_eq!(format!("{:?}", block_holding(block.start)), format!("{:?}", Some(block)));
    assert_eq!(live_block_holding(block.start), None);
    for address in [block.start, block.range().end - 1] {
        assert_eq!(shadow::mark(address), Some(Mark::Freed));
    }
    assert!(!release(block.start, BacktraceId::EMPTY, |_| true));
}

/// Makes, fills and releases this many bytes of blocks. Each must start as zeroes or as its own slot's
/// last contents, and must still be known when half the quarantine's budget has followed it.
pub fn churn(bytes: usize, sizes: &[usize]) {
    let (mut waiting, mut waiting_bytes) = (VecDeque::new(), 0);
    let rounds = bytes * sizes.len() / sizes.iter().sum::<usize>();
    for (round, &size) in (0..rounds).zip(sizes.iter().cycle()) {
        let backtrace = backtrace::for_test(round % 5);
        let request = Request { backtrace, ..request(size - round % 3, None) };
        let start = allocate(request, Contents::Any).unwrap();
        // SAFETY: the block is live, and its size is at least that of a word.
        let contents = unsafe { std::slice::from_raw_parts_mut(start as *mut u8, request.size) };
        assert!(contents.starts_with(&start.to_ne_bytes()) || is_all(contents, 0));
        assert_eq!(first_bad_byte(start, request.size + 1), Some(start + request.size));
        contents.fill(1);
        contents[..size_of::<usize>()].copy_from_slice(&start.to_ne_bytes());

        let released_at = backtrace::for_test(round % 7);
        assert!(release(start, released_at, |_| true));
        // A sample is enough, and far quicker.
        if round % 11 == 0 {
            waiting.push_back(Block { start, request, state: State::Released(released_at) });
            waiting_bytes += 11 * size;
        }
        while waiting_bytes > settings::get().quarantine.bytes / 2 {
            let oldest = waiting.pop_front().unwrap();
            check_released(&oldest);
            waiting_bytes -= 11 * oldest.request.size.next_multiple_of(4);
        }
    }
    let mut census = Census::begin();
    census.add_own_cache();
    census.finish();
}

#[test]
fn released_blocks_stay_known_while_their_memory_goes_round() {
    testing::alone(&[16], || churn(48 << 20, &[400, 400, 3000]));
}

#[test]
fn released_blocks_stay_known_when_the_archive_is_full() {
    testing::alone(&[16], || {
        (1..200_000).for_each(|record| _ = archive::intern(History { record, released_at: 0 }));
        assert_eq!(archive::intern(History { record: u64::MAX, released_at: 0 }), None);
        churn(32 << 20, &[800]);
    });
}

#[test]
fn a_hollow_first_stretch_saves_no_more_than_its_blocks_were_charged() {
    const SIZE: usize = 250_000;
    testing::alone(&[4], || {
        // A stretch is made hollow only once the kernel has been seen to give a huge page.
        (0..5000).for_each(|_| _ = allocate(request(400, None), Contents::Any));
        let first = stretch::Stretch { class: Class::fitting(SIZE, 0).unwrap(), number: 0 };
        let starts = first.slots().map(|_| allocate(request(SIZE, None), Contents::Any).unwrap());
        let starts = Vec::from_iter(starts);
        starts.iter().for_each(|&start| Pages { start, length: SIZE }.fill(1));
        assert!(starts.iter().all(|&start| release(start, BacktraceId::EMPTY, |_| true)));
        let next = allocate_in(first.class, request(SIZE, None), Contents::Any).unwrap();
        assert!(!starts.contains(&next));
    });
}

#[test]
fn the_shadow_of_a_large_block_is_ordinary_again_after_the_quarantine() {
    const SIZE: usize = 5_000_001;
    testing::alone(&[16], || {
        let start = allocate(request(SIZE, None), Contents::Any).unwrap();
        assert!(release(start, BacktraceId::EMPTY, |_| true));
        check_released(&block_holding(start).unwrap());
        purge();
        Pages::inside(shadow::address_of(start)..shadow::address_of(start + SIZE)).discard();
        assert_eq!(first_bad_byte(start, SIZE), None);
    });
}
