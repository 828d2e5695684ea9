//! Threads that release each other's blocks, come and go, and stop now and then for the validator.

use std::sync::{Barrier, Mutex};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::super::validator::Census;
use super::*;
use crate::base::backtrace;
use crate::base::lock::Lock;
use crate::testing;

const THREADS: usize = 4;
const STEPS: usize = 4000;

/// Each shelf is empty, or has a block's start and size.
type Shelves = [Mutex<Option<(usize, usize)>>; 256];

/// A round favours one size, so that whole pages of it wait, and later lie idle.
fn size(random: &mut TestRng, round: usize) -> usize {
    let number = random.next_u32() as usize;
    match random.next_u32() % 200 {
        0 => number % 700_000,
        1..20 => number % 10_000,
        20..80 => number % 300,
        _ => [1500, 40, 3000][round % 3],
    }
}

/// The first and last words of a block that is large enough, which hold its start.
fn ends(start: usize, size: usize) -> impl Iterator<Item = *mut usize> {
    let offsets = size.checked_sub(8).map(|last| [0, last / 8 * 8]);
    offsets.into_iter().flatten().map(move |offset| (start + offset) as *mut usize)
}

fn replace_a_block(shelves: &Shelves, random: &mut TestRng, round: usize) {
    let (size, choice) = (size(random, round), random.next_u32() as usize);
    let backtrace = backtrace::for_test(choice % 7);
    let request = Request { backtrace, ..request(size, choice.is_multiple_of(50).then_some(128)) };
    let start = allocate(request, Contents::Any).unwrap();
    // SAFETY: the words are in the block.
    ends(start, size).for_each(|word| unsafe { word.write(start) });
    let old = shelves[choice % shelves.len()].lock().unwrap().replace((start, size));
    if let Some((start, size)) = old {
        // SAFETY: the words lie in the block, which is now this thread's.
        assert!(ends(start, size).all(|word| unsafe { word.read() } == start));
        assert_eq!(first_bad_byte(start, size + 1), Some(start + size));
        let by_fast_path = release_fast(start, || Some(backtrace), |_| true);
        assert!(by_fast_path.is_some() || release(start, backtrace, |_| true));
    }
}

fn work(shelves: &Shelves, round: usize, number: usize) {
    let seed = [(round * THREADS + number + 1).to_le_bytes(); 2].concat();
    let mut random = TestRng::from_seed(RngAlgorithm::XorShift, &seed);
    for step in 1..STEPS {
        let mut replace = || replace_a_block(shelves, &mut random, round);
        // As a signal handler does that has interrupted the runtime.
        if step % 100 == 0 { Lock::new(()).with(|()| replace()) } else { replace() }
    }
}

fn round_of_threads(shelves: &Shelves, round: usize) {
    let (census, pause) = (Mutex::new(None), Barrier::new(THREADS));
    let run = |number| {
        work(shelves, round, number);
        pause.wait();
        census.lock().unwrap().get_or_insert_with(Census::begin).add_own_cache();
        if pause.wait().is_leader() {
            let live = shelves.iter().filter(|shelf| shelf.lock().unwrap().is_some()).count();
            assert_eq!(census.lock().unwrap().take().unwrap().finish(), live);
        }
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|number| scope.spawn(move || run(number))).collect();
        // Unlike the scope, this waits for their caches to be handed back.
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn the_heap_stays_valid_under_threads() {
    testing::alone(&[0, 1, 16], || {
        // The others would wait at the barrier for ever.
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            std::process::abort();
        }));
        let shelves: Shelves = std::array::from_fn(|_| Mutex::new(None));
        (0..if testing::is_long() { 100 } else { 4 }).for_each(|n| round_of_threads(&shelves, n));
    });
}
