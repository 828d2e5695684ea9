//! Pairs what a run found with what was recorded, one for one: a second copy of a known bug is new.

use std::collections::HashMap;

/// An entry, or one of its causes.
pub trait Item {
    /// Equal for those that count as the same.
    fn key(&self) -> String;
    /// The lines above and below.
    fn neighbours(&self) -> [&str; 2];
}

#[derive(Clone, Copy)]
enum Sides {
    Both,
    Above,
    Below,
    Neither,
}

impl Sides {
    fn of(self, item: &impl Item) -> [Option<&str>; 2] {
        let [above, below] = item.neighbours();
        match self {
            Sides::Both => [Some(above), Some(below)],
            Sides::Above => [Some(above), None],
            Sides::Below => [None, Some(below)],
            Sides::Neither => [None, None],
        }
    }
}

/// The neighbours that two items must share, in each round. Those whose surroundings changed
/// least choose first, which leaves the added one as new.
const ROUNDS: [&[Sides]; 3] = [&[Sides::Both], &[Sides::Above, Sides::Below], &[Sides::Neither]];

/// Returns, for each current item, the index of its recorded partner, which is then marked in
/// `is_taken`.
pub fn pair<T: Item>(current: &[T], recorded: &[T], is_taken: &mut [bool]) -> Vec<Option<usize>> {
    let [keys, recorded_keys] =
        [current, recorded].map(|it| Vec::from_iter(it.iter().map(Item::key)));
    let mut partners = vec![None; current.len()];
    for round in ROUNDS {
        // Each list has its earliest item last.
        let mut offers = HashMap::<_, Vec<_>>::new();
        for at in (0..recorded.len()).rev().filter(|&at| !is_taken[at]) {
            for sides in round {
                offers.entry((&recorded_keys[at], sides.of(&recorded[at]))).or_default().push(at);
            }
        }
        let items = current.iter().zip(&keys).zip(&mut partners);
        for ((item, key), partner) in items.filter(|(_, partner)| partner.is_none()) {
            let earliest = |sides: &Sides| {
                let equals = offers.get_mut(&(key, sides.of(item)))?;
                while equals.pop_if(|at| is_taken[*at]).is_some() {}
                equals.last().copied()
            };
            if let Some(at) = round.iter().filter_map(earliest).min() {
                (is_taken[at], *partner) = (true, Some(at));
            }
        }
    }
    partners
}

/// The recorded items that found no partner.
pub fn left_over<'a, T>(recorded: &'a [T], is_taken: &[bool]) -> impl Iterator<Item = &'a T> {
    recorded.iter().zip(is_taken).filter(|(_, is_taken)| !**is_taken).map(|(item, _)| item)
}
