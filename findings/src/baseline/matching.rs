//! Pairs findings with entries, one for one: a second copy of a known bug is new.

use std::collections::HashMap;

use super::Entry;
use crate::Standing;

pub struct Outcome<'a> {
    /// For each current entry.
    pub standings: Vec<Standing>,
    /// The recorded entries that are left over, in no order.
    pub unmatched: Vec<&'a Entry>,
}

pub fn pair<'a>(current: &[Entry], recorded: &'a [Entry]) -> Outcome<'a> {
    let mut unmatched = HashMap::<_, Vec<_>>::new();
    for entry in recorded {
        unmatched.entry(entry.key()).or_default().push(entry);
    }
    let mut standings = vec![Standing::New; current.len()];
    // Those whose surroundings changed least choose first, which leaves the added one as new.
    for needed in [2, 1, 0] {
        for (entry, standing) in current.iter().zip(&mut standings) {
            if *standing == Standing::New
                && let Some(equals) = unmatched.get_mut(&entry.key())
                && let Some(at) = equals.iter().position(|it| it.shared_neighbours(entry) >= needed)
            {
                equals.remove(at);
                *standing = Standing::Known;
            }
        }
    }
    Outcome { standings, unmatched: unmatched.into_values().flatten().collect() }
}
