//! The allocator under every schedule of two threads.

use super::*;
use crate::memory::heap::chunk_map;
use crate::sys::memory::Pages;
use crate::testing::races::{Witness, explore, in_parallel};

/// Its class takes one slot at a time from the pool, and three of them fill the quarantine.
const BULKY: usize = 250_000;

fn with_cache<R>(body: impl FnOnce() -> R) -> R {
    THREAD_CACHE.grant();
    body()
}

fn make(size: usize) -> usize {
    allocate(request(size, None), Contents::Any).unwrap()
}

fn drop_block(start: usize) -> bool {
    release(start, BacktraceId::EMPTY, |_| true)
}

#[test]
fn of_two_releases_exactly_one_succeeds() {
    explore(|| {
        let start = with_cache(|| make(24));
        let race = move || with_cache(|| drop_block(start));
        let [first, second] = in_parallel([race; 2]);
        assert_ne!(first, second);
    });
}

#[test]
fn a_change_of_leak_policy_neither_revives_a_block_nor_is_lost() {
    explore(|| {
        let start = with_cache(|| make(24));
        in_parallel([true, false].map(|releases| {
            move || match releases {
                true => assert!(with_cache(|| drop_block(start))),
                false => restrict_leak_policy(start, LeakPolicy::Ignore),
            }
        }));
        let block = block_holding(start).unwrap();
        assert!(block.state != State::Live && block.request.leak_policy == LeakPolicy::Ignore);
    });
}

#[test]
fn whoever_finds_a_record_also_finds_its_backtrace() {
    static FRAMES: Witness = Witness::new();
    explore(|| {
        in_parallel([true, false].map(|occupies| {
            let class = Class::fitting(24, 0).unwrap();
            let index = 1000;
            move || {
                if occupies {
                    region::part(class, 0..1 << 20).commit().unwrap();
                    FRAMES.touch();
                    Slot::new(class, index).occupy(request(24, None), 0);
                } else if Slot::new(class, index).live_block().is_some() {
                    FRAMES.touch();
                }
            }
        }));
    });
}

#[test]
fn threads_without_caches_get_different_slots() {
    explore(|| {
        let [first, second] = in_parallel([|| make(24); 2]);
        assert_ne!(first, second);
    });
}

/// Each release evicts an older slot, which either thread may then take.
#[test]
fn a_slot_goes_through_the_quarantine_and_the_pool_to_one_thread() {
    explore(|| {
        let blocks @ [.., a, b] = with_cache(|| {
            let blocks = [(); 5].map(|()| make(BULKY));
            assert!(blocks[..3].iter().all(|&start| drop_block(start)));
            blocks
        });
        let new = in_parallel([a, b].map(|start| {
            move || {
                with_cache(|| {
                    assert!(drop_block(start));
                    let class = Slot::containing(start).unwrap().class;
                    allocate_in(class, request(BULKY, None), Contents::Any).unwrap()
                })
            }
        }));
        assert_ne!(new[0], new[1]);
        assert!(new.iter().all(|start| !blocks[2..].contains(start)));
        assert!(new.iter().any(|start| blocks[..2].contains(start)));
    });
}

#[test]
fn whoever_finds_the_end_of_a_large_block_also_finds_its_start() {
    const MAPPING: Pages = Pages { start: 1 << 33, length: chunk_map::CHUNK };
    const BLOCK: std::ops::Range<usize> = MAPPING.start + 64..MAPPING.start + 4000;
    explore(|| {
        in_parallel([true, false].map(|inserts| {
            move || match inserts {
                true => chunk_map::insert(MAPPING, BLOCK),
                false => assert!(chunk_map::candidate(BLOCK.start).is_none_or(|it| it == BLOCK)),
            }
        }));
    });
}

#[test]
fn whoever_finds_a_block_released_also_finds_what_was_done_to_it() {
    static BYTES: Witness = Witness::new();
    explore(|| {
        let start = with_cache(|| make(24));
        in_parallel([true, false].map(|releases| {
            move || {
                if releases {
                    BYTES.touch();
                    assert!(with_cache(|| drop_block(start)));
                } else if Slot::containing(start).unwrap().live_block().is_none() {
                    BYTES.touch();
                }
            }
        }));
    });
}
