//! The file in which `coretrace trace` has processes record their events. They all map it at once.
//!
//! It is an array of chunks, each of little-endian words. The first chunk is the file's header. The
//! others form a ring: a thread takes the oldest when its own is full. Chunks of names stay for good.
//!
//! Users keep these files, so a change to anything here needs a new [`VERSION`], and a reader for both.

pub const MAGIC: u64 = u64::from_le_bytes(*b"CTRECORD");
pub const VERSION: u64 = 1;

/// Names the file to the processes.
pub const VARIABLE: &str = "CT_RECORDING";

pub const CHUNK_WORDS: usize = 4096;
pub const CHUNK_BYTES: usize = 8 * CHUNK_WORDS;

/// Word positions in the first chunk.
pub mod file {
    pub const MAGIC: usize = 0;
    pub const VERSION: usize = 1;
    /// The file's length in bytes once no further process may join, and zero until then.
    pub const FINAL_LENGTH: usize = 2;
    pub const TICKS_PER_SECOND: usize = 3;
    /// How many chunks have been taken. The count after taking one is its sequence number.
    pub const CHUNKS_TAKEN: usize = 4;
    pub const NAMES_GIVEN: usize = 5;
    /// The position of the chunk that new names go to.
    pub const NAMES_CHUNK: usize = 6;
    pub const NAMES_CHUNK_COUNT: usize = 7;
    pub const WORDS: usize = 8;
    /// The rest of the chunk helps the writers to store a name once. Readers need none of it.
    pub const NAME_INDEX: usize = 64;
}

/// Word positions in a thread's chunk.
pub mod chunk {
    pub const SEQUENCE: usize = 0;
    /// [`super::progress`], stored after each event.
    pub const PROGRESS: usize = 1;
    pub const PROCESS: usize = 2;
    pub const THREAD: usize = 3;
    pub const PROGRAM_NAME: usize = 4;
    /// Counts the thread's chunks, so that a gap shows.
    pub const SERIAL: usize = 5;
    pub const START_TICKS: usize = 6;
    /// How many calls the thread was in. [`super::Kind::Inside`] names the outermost of them.
    pub const DEPTH: usize = 7;
    pub const FIRST_EVENT: usize = 8;
}

/// A chunk of names holds records of `name << 32 | length in bytes`, each followed by its UTF-8.
pub mod names {
    /// A chunk of names has this word where a chunk of events has its sequence number.
    pub const MARK: u64 = u64::MAX;
    /// The position of the count of words that are handed out.
    pub const WORDS_GIVEN: usize = 1;
    pub const FIRST_RECORD: usize = 2;
    /// Stands for any name for which there was no room.
    pub const UNKNOWN: u32 = 1;
    pub const LAST: u32 = (1 << super::SUBJECT_BITS) - 1;
}

/// Makes a chunk's progress word. It holds the sequence too, so that a thread that lost its chunk
/// cannot vouch for the next owner's.
pub fn progress(sequence: u64, words_used: usize) -> u64 {
    sequence << 16 | words_used as u64
}

pub fn words_used(sequence: u64, word: u64) -> Option<usize> {
    let used = word as u16 as usize;
    (progress(sequence, used) == word && (chunk::FIRST_EVENT..=CHUNK_WORDS).contains(&used))
        .then_some(used)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The subject is the function's name.
    Enter,
    /// The subject is a [`crate::tracing::Outcome`]. A word follows if that has a value.
    Exit,
    /// The subject is the site's name. The size follows.
    Allocate,
    /// The subject is the name of the site that allocated the block. The size follows.
    Release,
    /// The subject is the function's name, for a call that began before this chunk.
    Inside,
    /// The ticks follow, since a delay could not say them.
    Clock,
}

const KIND_BITS: u32 = 3;
const SUBJECT_BITS: u32 = 27;
pub const LONGEST_DELAY: u64 = u64::MAX >> (KIND_BITS + SUBJECT_BITS);

/// An event's first word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub kind: Kind,
    pub subject: u32,
    /// Ticks since the last event, or the chunk's start.
    pub delay: u64,
}

impl Event {
    #[inline(always)]
    pub fn encode(self) -> u64 {
        (self.delay << SUBJECT_BITS | u64::from(self.subject)) << KIND_BITS | self.kind as u64
    }

    pub fn decode(word: u64) -> Option<Event> {
        use Kind::*;
        let kinds = [Enter, Exit, Allocate, Release, Inside, Clock];
        kinds.into_iter().find_map(|kind| Event::decode_as(kind, word))
    }

    /// Decodes only an event of this kind. No name has the number 0, so a word that was never
    /// written is no event.
    #[inline(always)]
    pub fn decode_as(kind: Kind, word: u64) -> Option<Event> {
        let subject = (word >> KIND_BITS) as u32 & names::LAST;
        let event = Event { kind, subject, delay: word >> (KIND_BITS + SUBJECT_BITS) };
        (word % (1 << KIND_BITS) == kind as u64 && word != 0).then_some(event)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_at_their_limits_stay_apart() {
        for (subject, delay) in [(names::LAST, 0), (0, LONGEST_DELAY)] {
            let event = Event { kind: Kind::Clock, subject, delay };
            assert_eq!(Event::decode(event.encode()), Some(event));
        }
    }

    #[test]
    fn progress_counts_only_for_its_own_sequence() {
        assert_eq!(words_used(7, progress(7, CHUNK_WORDS)), Some(CHUNK_WORDS));
        assert_eq!(words_used(8, progress(7, CHUNK_WORDS)), None);
        assert_eq!(words_used(7, progress(7, CHUNK_WORDS + 1)), None);
    }
}
