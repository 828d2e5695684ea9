//! Arithmetic on ranges of addresses.

use std::ops::Range;

/// How far `address` is from the nearest edge of `range`; zero only inside it.
pub fn distance(range: &Range<usize>, address: usize) -> usize {
    range.start.saturating_sub(address).max(address.saturating_add(1).saturating_sub(range.end))
}

/// Whether `range` holds all `size` bytes at `address`.
pub fn encloses(range: &Range<usize>, address: usize, size: usize) -> bool {
    (range.start..=range.end).contains(&address) && size <= range.end - address
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Cuts the holes out of the ranges. `ranges` are disjoint and ascending; the holes are in any
/// order, and may overlap. Neighbours are joined, as an unaligned pointer can lie across them.
pub fn subtract(
    ranges: impl Iterator<Item = Range<usize>>,
    mut holes: Vec<Range<usize>>,
) -> Vec<Range<usize>> {
    holes.retain(|hole| !hole.is_empty());
    holes.sort_unstable_by_key(|hole| hole.start);
    let mut holes = holes.into_iter().peekable();
    let (mut rest, mut done_until) = (Vec::new(), 0);
    for range in ranges {
        done_until = done_until.max(range.start);
        while let Some(hole) = holes.next_if(|hole| hole.start < range.end) {
            rest.push(done_until..hole.start);
            done_until = done_until.max(hole.end);
        }
        rest.push(done_until..range.end);
    }
    rest.retain(|range| !range.is_empty());
    rest.dedup_by(|next, last| {
        let is_neighbour = last.end == next.start;
        if is_neighbour {
            last.end = next.end;
        }
        is_neighbour
    });
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_may_nest_overlap_and_span_ranges() {
        let ranges = [10..20, 20..30, 40..50, 60..70, 80..90];
        let holes = vec![45..65, 12..14, 0..5, 46..47, 18..22, 21..23, 27..27, 80..90];
        assert_eq!(subtract(ranges.into_iter(), holes), [10..12, 14..18, 23..30, 40..45, 65..70]);
    }

    #[test]
    fn neighbours_are_joined() {
        assert_eq!(subtract([1..2, 2..3, 3..4, 5..6].into_iter(), Vec::new()), [1..4, 5..6]);
    }
}
