//! Walks the whole heap and panics if an invariant is broken. Only tests have it.
//!
//! Each module checks its own sums, and says which slots it holds. Every slot that was ever carved
//! must then be in exactly one place, with the record and the shadow that go with that place.

use std::ops::Range;

use coretrace_abi::shadow::{GRANULE, MAX_DISTANCE, Mark, encode_distance};

use super::cache::{Cache, THREAD_CACHE};
use super::class::{self, Class};
use super::load::Load;
use super::slot::Slot;
use super::slot_set::Group;
use super::{Block, State, large, pool, quarantine, region};
use crate::memory::{header, shadow};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Uncarved,
    /// Where a slot must be if nobody else has it.
    Program,
    Free,
    Waiting,
}

/// For each class, the bytes that are committed and each slot's place.
pub struct Census([(usize, Vec<Place>); class::COUNT]);

impl Census {
    /// No thread may use the heap until [`Census::finish`].
    pub fn begin() -> Census {
        quarantine::evict_if_owed();
        let mut census = Census([const { (0, Vec::new()) }; class::COUNT]);
        Class::all().for_each(|class| pool::audit(class, &mut census));
        large::audit(quarantine::audit(&mut census));
        Cache::audit_shared(&mut census);
        census
    }

    /// Each thread that has used the heap must call this, unless it has exited.
    pub fn add_own_cache(&mut self) {
        THREAD_CACHE.with_own(|cache| {
            cache.audit(self);
            Some(())
        });
    }

    /// Returns how many blocks are live.
    pub fn finish(self) -> usize {
        for (class, (committed, places)) in Class::all().zip(&self.0) {
            let (region, size) = (region::start(class), class.slot_size());
            for (index, &place) in places.iter().enumerate() {
                let bytes_of_slot = region + index * size..region + (index + 1) * size;
                check_slot(Slot::new(class, index as u32), bytes_of_slot, place);
            }
            check_vacant_shadow(region + places.len() * size..region + committed);
        }
        let mut ranges: Vec<_> = super::address_space().collect();
        ranges.sort_by_key(|range| range.start);
        assert!(ranges.is_sorted_by(|a, b| a.end <= b.start), "mappings overlap");
        super::live_blocks().count()
    }

    pub fn open(&mut self, class: Class, carved: Range<usize>, committed: usize) {
        let mut places = vec![Place::Program; carved.end];
        places[..carved.start].fill(Place::Uncarved);
        self.0[class.index()] = (committed, places);
    }

    pub fn count(&mut self, class: Class, slots: impl IntoIterator<Item = u32>, place: Place) {
        for index in slots {
            let other = std::mem::replace(&mut self.0[class.index()].1[index as usize], place);
            assert_eq!(other, Place::Program, "slot {index} of {class:?} is also {place:?}");
        }
    }

    pub fn count_released(&mut self, class: Class, groups: &[Group]) -> Load {
        let slots: Vec<_> = groups.iter().flat_map(|group| group.slots()).collect();
        self.count(class, slots.iter().copied(), Place::Waiting);
        slots.into_iter().fold(Load::NONE, |load, index| {
            let block = Slot::new(class, index).block().expect("a waiting slot keeps its record");
            load + Load::of_slot(class, block.request.size)
        })
    }
}

fn check_slot(slot: Slot, bytes_of_slot: Range<usize>, place: Place) {
    let is_live = slot.live_block().is_some();
    assert_eq!(is_live, place == Place::Program, "the slot at {bytes_of_slot:#x?} is {place:?}");
    if matches!(place, Place::Uncarved | Place::Free) {
        return check_vacant_shadow(bytes_of_slot);
    }
    let block = slot.block().unwrap();
    let (Range { start, end }, gap) = (block.range(), class::gap(block.request.size));
    assert!(
        bytes_of_slot.start + class::HEADER <= start
            && end + gap <= bytes_of_slot.end + class::HEADER
    );
    check_vacant_shadow(bytes_of_slot.start..header::address_of(start));
    check_block_shadow(&block, block.request.size);
    check_vacant_shadow(end.next_multiple_of(GRANULE)..bytes_of_slot.end);
}

fn shadow_of(range: Range<usize>) -> &'static [u8] {
    let (start, length) = (shadow::address_of(range.start), range.len().div_ceil(GRANULE));
    // SAFETY: every address has a shadow, and no thread paints this part meanwhile.
    unsafe { std::slice::from_raw_parts(start as *const u8, length) }
}

/// Comparing slices is fast even in an unoptimized build.
pub fn is_all(bytes: &[u8], value: u8) -> bool {
    bytes.split_first().is_none_or(|(&first, rest)| first == value && bytes.starts_with(rest))
}

pub fn check_vacant_shadow(range: Range<usize>) {
    let marks = [Mark::HeapRedzone as u8, Mark::Freed as u8];
    for bytes in shadow_of(range.clone()).chunks(256) {
        let is_vacant = marks.iter().any(|&mark| is_all(bytes, mark))
            || bytes.iter().all(|&byte| byte == marks[0] || byte == marks[1]);
        assert!(is_vacant, "{range:#x?} holds no block, but has the shadow {bytes:?}");
    }
}

/// Of a released block, only the first `painted` bytes need be marked.
pub fn check_block_shadow(block: &Block, painted: usize) {
    let Range { start, end } = block.range();
    if block.state != State::Live {
        let bytes = shadow_of(header::address_of(start)..start + painted);
        return assert!(is_all(bytes, Mark::Freed as u8), "{block:x?} is not marked");
    }
    assert_eq!(shadow::mark(header::address_of(start)), Some(Mark::IntactHeader));
    assert_eq!(header::size_hint(start), Some(block.request.size));
    let near_end = start + block.request.size.saturating_sub(MAX_DISTANCE) / GRANULE * GRANULE;
    assert!(is_all(shadow_of(start..near_end), 0), "{block:x?} has marks inside");
    for at in (near_end..end).step_by(GRANULE) {
        assert_eq!(shadow::byte(at), encode_distance(end - at), "at {at:#x} of {block:x?}");
    }
}
