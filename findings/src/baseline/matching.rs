//! Pairs findings with entries, one for one: a second copy of a known bug is new.

use std::collections::HashMap;

use super::entry::{Entry, Sides};
use crate::Standing;

pub struct Outcome<'a> {
    /// For each current entry.
    pub standings: Vec<Standing>,
    /// The recorded entries that are left over.
    pub unmatched: Vec<&'a Entry>,
}

/// The neighbours that two entries must share, in each round. Those whose surroundings changed
/// least choose first, which leaves the added one as new.
const ROUNDS: [&[Sides]; 3] = [&[Sides::Both], &[Sides::Above, Sides::Below], &[Sides::Neither]];

pub fn pair<'a>(current: &[Entry], recorded: &'a [Entry]) -> Outcome<'a> {
    let [keys, recorded_keys] =
        [current, recorded].map(|it| Vec::from_iter(it.iter().map(Entry::key)));
    let mut standings = vec![Standing::New; current.len()];
    let mut is_taken = vec![false; recorded.len()];
    for round in ROUNDS {
        // Each list has its earliest entry last.
        let mut offers = HashMap::<_, Vec<_>>::new();
        for at in (0..recorded.len()).rev().filter(|&at| !is_taken[at]) {
            for &sides in round {
                offers
                    .entry((&recorded_keys[at], recorded[at].neighbours(sides)))
                    .or_default()
                    .push(at);
            }
        }
        let findings = current.iter().zip(&keys).zip(&mut standings);
        for ((entry, key), standing) in findings.filter(|(_, it)| **it == Standing::New) {
            let earliest = |&sides: &Sides| {
                let equals = offers.get_mut(&(key, entry.neighbours(sides)))?;
                while equals.pop_if(|at| is_taken[*at]).is_some() {}
                equals.last().copied()
            };
            if let Some(at) = round.iter().filter_map(earliest).min() {
                (is_taken[at], *standing) = (true, Standing::Known);
            }
        }
    }
    let unmatched = recorded.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken);
    Outcome { standings, unmatched: unmatched.map(|(entry, _)| entry).collect() }
}
