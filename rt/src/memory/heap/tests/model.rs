//! Random calls against a model that is only a list of blocks and a clock.

use std::cell::RefCell;
use std::collections::BTreeMap;

use coretrace_abi::shadow::{GRANULE, MAX_DISTANCE, Mark};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::super::validator::{Census, is_all};
use super::*;
use crate::base::{backtrace, settings};
use crate::memory::shadow;
use crate::sys::memory::PAGE;
use crate::testing;

#[derive(Clone, Debug)]
enum Step {
    Allocate { size: usize, alignment: Option<usize>, family: Family, count: usize },
    Release(Index),
    Move(Index, usize),
    ReleaseInterior(Index, usize),
    ReleaseAgain(Index),
}

fn size() -> impl Strategy<Value = usize> {
    let near_power =
        (4..19u32, 0..64usize).prop_map(|(bits, step)| (1usize << bits) + 16 - step.min(32));
    prop_oneof![
        6 => 0..300usize,
        3 => 0..5000usize,
        2 => near_power,
        1 => class::LARGEST - 2100..class::LARGEST + 50,
        1 => 0..1_200_000usize,
    ]
}

fn step() -> impl Strategy<Value = Step> {
    let alignment = prop::option::weighted(0.2, (0..22u32).prop_map(|bits| 1usize << bits));
    let family = prop::sample::select(vec![Family::Malloc, Family::New, Family::NewArray]);
    let allocate =
        (size(), alignment, family, 1..4usize).prop_map(|(size, alignment, family, count)| {
            Step::Allocate { size, alignment, family, count }
        });
    prop_oneof![
        4 => allocate,
        4 => any::<Index>().prop_map(Step::Release),
        2 => (any::<Index>(), size()).prop_map(|(block, size)| Step::Move(block, size)),
        1 => (any::<Index>(), 1..64usize).prop_map(|(block, at)| Step::ReleaseInterior(block, at)),
        1 => any::<Index>().prop_map(Step::ReleaseAgain),
    ]
}

#[derive(Default)]
struct Model {
    /// Each is filled with its byte.
    live: Vec<(Block, u8)>,
    /// The released blocks by start, with the clock at the release, until another block takes any
    /// of the bytes.
    released: BTreeMap<usize, (Block, usize)>,
    /// The most that the blocks released so far can count for.
    clock: usize,
    calls: usize,
    reuses: usize,
}

/// How far the clock must advance before a block may leave. Blocks leave by cohorts, and enter
/// by batches, each of which can overshoot by a block.
fn least_wait() -> usize {
    let budget = settings::get().quarantine.bytes;
    budget.saturating_sub(budget / 16 + 3 * class::LARGEST)
}

fn weight(request: Request) -> usize {
    let room = request.size + request.alignment.unwrap_or(0) + class::gap(request.size);
    if room <= class::LARGEST + 16 { room * 3 / 2 + 64 } else { request.size + 2 * PAGE }
}

fn contents(block: &Block) -> &'static mut [u8] {
    // SAFETY: the block is live, and the model keeps no such slice.
    unsafe { std::slice::from_raw_parts_mut(block.start as *mut u8, block.request.size) }
}

/// The inline check that checked code makes.
fn passes_inline(address: usize, size: usize) -> bool {
    usize::from(shadow::byte(address)) + address % GRANULE <= MAX_DISTANCE - size
}

fn assert_on_record(block: &Block) {
    assert_eq!(format!("{:?}", block_holding(block.start)), format!("{:?}", Some(block)));
}

impl Model {
    fn next_backtrace(&mut self) -> BacktraceId {
        self.calls += 1;
        backtrace::for_test(self.calls % 61)
    }

    /// Like the entry points, it tries the fast path first.
    fn allocate(&mut self, request: Request) -> Block {
        let request = Request { backtrace: self.next_backtrace(), ..request };
        let is_fast = request.size <= LARGEST_ON_FAST_PATH && request.alignment.is_none();
        let is_zeroed = is_fast || self.calls.is_multiple_of(2);
        let wanted = if is_zeroed { Contents::Zeroes } else { Contents::Any };
        let start = {
            let by_fast_path = is_fast.then(|| allocate_fast(request, 0)).flatten();
            by_fast_path.or_else(|| allocate(request, wanted)).unwrap()
        };
        let block = Block { start, request, state: State::Live };
        let (end, gap) = (block.range().end, class::gap(request.size));
        assert_eq!(start % request.alignment.unwrap_or(1).max(MIN_ALIGNMENT), 0);
        assert!(!is_zeroed || is_all(contents(&block), 0));
        for (other, _) in &self.live {
            assert!(end + gap <= other.start || other.range().end + class::HEADER <= start);
        }
        while let Some((&at, &(old, clock))) = self.released.range(..=end).next_back()
            && old.range().end >= start
        {
            assert!(self.clock - clock >= least_wait(), "{old:x?} is reused too soon");
            self.released.remove(&at);
            self.reuses += 1;
        }
        contents(&block).fill(self.calls as u8 | 1);
        self.live.push((block, self.calls as u8 | 1));
        block
    }

    fn release(&mut self, position: usize) {
        let (block, byte) = self.live.swap_remove(position);
        check_live(&block, byte);
        let backtrace = self.next_backtrace();
        {
            assert!(!release(block.start, backtrace, |_| false));
            let by_fast_path = release_fast(block.start, || Some(backtrace), |_| true);
            assert!(by_fast_path.is_some() || release(block.start, backtrace, |_| true));
        };
        self.clock += weight(block.request);
        let released = Block { state: State::Released(backtrace), ..block };
        assert!(block_holding_for_check(block.start).is_none_or(|now| now.state != State::Live));
        self.released.insert(block.start, (released, self.clock));
    }

    fn waiting(&self) -> impl Iterator<Item = &Block> {
        let is_waiting = |(_, clock): &&(Block, usize)| self.clock - clock < least_wait();
        self.released.values().filter(is_waiting).map(|(block, _)| block)
    }

    fn take(&mut self, step: Step) {
        let refuses = |address| {
            release_fast(address, || Some(BacktraceId::EMPTY), |_| true).is_none()
                && !release(address, BacktraceId::EMPTY, |_| true)
        };
        match step {
            Step::Allocate { size, alignment, family, count } => {
                let request = Request { family, by_user: count > 1, ..request(size, alignment) };
                (0..count).for_each(|_| _ = self.allocate(request));
            }
            Step::ReleaseAgain(which) => {
                let waiting: Vec<_> = self.waiting().collect();
                assert!(waiting.is_empty() || refuses(which.get(&waiting).start));
            }
            _ if self.live.is_empty() => {}
            Step::Release(which) => self.release(which.index(self.live.len())),
            Step::Move(which, size) => {
                let position = which.index(self.live.len());
                self.allocate(request(size, None));
                self.release(position);
            }
            Step::ReleaseInterior(which, offset) => {
                let block = which.get(&self.live).0;
                assert!(refuses(block.start + offset.min(block.request.size.max(1))));
            }
        }
    }

    fn run(&mut self, steps: Vec<Step>) {
        let clock = self.clock;
        steps.into_iter().for_each(|step| self.take(step));
        // Some survive, so that later runs work among them.
        while self.live.len() > 8 {
            self.release(self.calls % self.live.len());
        }
        self.waiting().for_each(check_waiting);
        if self.clock >> 25 != clock >> 25 {
            self.validate();
            self.released.retain(|_, (_, then)| self.clock - *then < 4 * least_wait() + (1 << 20));
        }
    }

    fn validate(&self) {
        let mut census = Census::begin();
        census.add_own_cache();
        assert_eq!(census.finish(), self.live.len());
    }
}

fn check_live(block: &Block, byte: u8) {
    let Range { start, end } = block.range();
    assert_on_record(block);
    assert!(is_all(contents(block), byte), "{block:x?} has lost its contents");
    assert_eq!(first_bad_byte(start, block.request.size + 1), Some(end));
    for address in
        (start - class::HEADER..start + 8).chain(end.saturating_sub(24).max(start)..end + 8)
    {
        for size in [1, 4, 16] {
            let is_inside = start <= address && address + size <= end;
            assert_eq!(
                passes_inline(address, size),
                is_inside,
                "{size} at {address:#x} of {block:x?}"
            );
        }
    }
    assert_eq!(block_near(end).map(|near| near.start), Some(start));
}

fn check_waiting(block: &Block) {
    let found = block_holding(block.start).expect("a waiting block is on record");
    assert_eq!((found.range(), found.state), (block.range(), block.state));
    assert_eq!(block_holding_for_check(block.start).unwrap().state, block.state);
    assert!(!passes_inline(block.start, 1));
    let size = block.request.size;
    for offset in [0, size / 2, size.saturating_sub(1)].into_iter().filter(|&offset| offset < size)
    {
        assert_eq!(shadow::mark(block.start + offset), Some(Mark::Freed), "{block:x?}");
    }
}

pub fn check_random_calls(cases: u32) {
    let model = RefCell::new(Model::default());
    // The heap cannot go back to an earlier state, which shrinking would need.
    let config = ProptestConfig { cases, max_shrink_iters: 0, ..ProptestConfig::default() };
    proptest!(config, |(steps in vec(step(), 1..40))| model.borrow_mut().run(steps));
    let model = model.into_inner();
    model.validate();
    assert!(model.reuses > model.calls / 50, "blocks never come back");
}

#[test]
fn any_calls_agree_with_the_model() {
    testing::alone(&[0, 8], || check_random_calls(ProptestConfig::default().cases));
}
