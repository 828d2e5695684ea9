//! Remembers a unit's answers from one run to the next.

use anyhow::Result;

use super::cache::Slot;
use crate::examine::Examined;
use crate::link::Answer;

/// Digests a request with the module and the models, which is all that its answer depends on.
pub type Key = [u8; 32];

/// Runs on other branches, or on parts of the project, ask other things. This many answers that a
/// run did not use are kept for them.
const SPARE: usize = 32;

#[derive(Default)]
pub struct Answers {
    used: Vec<(Key, Answer)>,
    /// The most recently used come first.
    earlier: Vec<(Key, Answer)>,
    has_new: bool,
}

impl Answers {
    pub fn load(slot: &Slot) -> Answers {
        let earlier = slot.load().map(|entry| entry.facts).unwrap_or_default();
        Answers { earlier, ..Answers::default() }
    }

    pub fn get(&mut self, key: &Key) -> Option<Answer> {
        if let Some(index) = self.earlier.iter().position(|(known, _)| known == key) {
            self.used.push(self.earlier.remove(index));
        }
        self.used.iter().find(|(known, _)| known == key).map(|(_, answer)| answer.clone())
    }

    pub fn insert(&mut self, key: Key, answer: Answer) {
        self.used.push((key, answer));
        self.has_new = true;
    }

    pub fn store(self, slot: &Slot) -> Result<()> {
        if !self.has_new {
            return Ok(());
        }
        let facts = Vec::from_iter(self.used.iter().chain(self.earlier.iter().take(SPARE)));
        slot.store(&Examined { inputs: Vec::new(), include_names: Vec::new(), facts }).map(drop)
    }
}
