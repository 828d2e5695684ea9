//! Decodes one thread's chunks into events.

use std::{io, slice};

use coretrace_abi::recording::{Event, Kind, chunk};
use coretrace_abi::tracing::{Outcome, Returned};

use super::call_stack::CallStack;
use super::file::{Piece, Words};
use super::{Block, EventKind, Recording, Thread, Visitor};

/// The latest times up to which a thread may go on before another has its turn.
#[derive(Clone, Copy)]
pub struct Turn {
    pub for_calls: u64,
    pub for_blocks: u64,
}

pub struct Stream<'a> {
    recording: &'a Recording,
    pieces: slice::Iter<'a, Piece>,
    /// The present chunk, and the position in it of the next event.
    words: Words,
    position: usize,
    /// The clock at the event before that one.
    ticks: u64,
    serial: Option<u64>,
    /// Whether the calls that were in progress at the chunk's start have yet to be entered.
    follows_gap: bool,
    stack: CallStack<'a>,
}

impl<'a> Stream<'a> {
    pub fn new(recording: &'a Recording, thread: Thread) -> Self {
        let (pieces, stack) =
            (recording.threads[&thread].iter(), CallStack::new(recording, thread));
        let (words, position, ticks, serial, follows_gap) = Default::default();
        Stream { recording, pieces, words, position, ticks, serial, follows_gap, stack }
    }

    /// Visits the events of one turn. It returns the time of the next event, if one is left.
    pub fn advance(
        &mut self,
        turn: Turn,
        after_chunk: &dyn Fn(),
        visit: &mut impl Visitor,
    ) -> io::Result<Option<u64>> {
        loop {
            if self.follows_gap {
                self.stack.time = self.time_at(self.ticks);
                if self.stack.time > turn.for_calls {
                    return Ok(Some(self.stack.time));
                }
                self.restore_stack(visit)?;
            }
            if let Some(time) = self.decode(turn, visit)? {
                return Ok(Some(time));
            }
            let Some(&piece) = self.pieces.next() else {
                return self.stack.finish(visit).map(|()| None);
            };
            self.load(piece, visit)?;
            after_chunk();
        }
    }

    fn load(&mut self, piece: Piece, visit: &mut impl Visitor) -> io::Result<()> {
        self.recording.read_words(piece, &mut self.words)?;
        self.position = chunk::FIRST_EVENT;
        let header = [chunk::START_TICKS, chunk::SERIAL].map(|position| self.words.get(position));
        let [Some(ticks), Some(serial)] = header else { return Ok(()) };
        self.ticks = ticks;
        self.follows_gap = self.serial.replace(serial) != Some(serial.wrapping_sub(1));
        if self.follows_gap { self.stack.finish(visit) } else { Ok(()) }
    }

    fn restore_stack(&mut self, visit: &mut impl Visitor) -> io::Result<()> {
        self.follows_gap = false;
        let events = (chunk::FIRST_EVENT..).map_while(|at| Event::decode(self.words.get(at)?));
        let named = events.take_while(|event| event.kind == Kind::Inside).map(|it| it.subject);
        self.stack.restore(self.words.get(chunk::DEPTH).unwrap_or(0), named, visit)
    }

    /// Like [`Self::advance`], within the present chunk.
    fn decode(&mut self, turn: Turn, visit: &mut impl Visitor) -> io::Result<Option<u64>> {
        while let Some(word) = self.words.get(self.position) {
            // Entries and exits come by the million. Each gets a copy of `step` that is specialized
            // for it, and so is spared the tests of its kind.
            let later = if let Some(entry) = Event::decode_as(Kind::Enter, word) {
                self.step(entry, turn, visit)?
            } else if let Some(exit) = Event::decode_as(Kind::Exit, word) {
                self.step(exit, turn, visit)?
            } else if let Some(event) = Event::decode(word) {
                self.step_out_of_line(event, turn, visit)?
            } else {
                self.recording.has_unreadable_parts.set(true);
                break;
            };
            if later.is_some() {
                return Ok(later);
            }
        }
        Ok(None)
    }

    #[inline(never)]
    fn step_out_of_line(
        &mut self,
        event: Event,
        turn: Turn,
        visit: &mut impl Visitor,
    ) -> io::Result<Option<u64>> {
        self.step(event, turn, visit)
    }

    /// Visits the next event, or returns its time if that lies beyond the turn.
    #[inline(always)]
    fn step(
        &mut self,
        Event { kind, subject, delay }: Event,
        turn: Turn,
        visit: &mut impl Visitor,
    ) -> io::Result<Option<u64>> {
        let outcome = Outcome::numbered(subject).unwrap_or(Outcome::Unknown);
        let (has_value, limit) = match kind {
            Kind::Enter | Kind::Inside => (false, turn.for_calls),
            Kind::Exit => (outcome.has_value(), turn.for_calls),
            Kind::Clock => (true, turn.for_calls),
            Kind::Allocate | Kind::Release => (true, turn.for_blocks),
        };
        let value = if has_value { self.words.get(self.position + 1).unwrap_or(0) } else { 0 };
        let ticks = if kind == Kind::Clock { value } else { self.ticks.wrapping_add(delay) };
        let time = self.time_at(ticks);
        if time > limit {
            return Ok(Some(time));
        }
        self.position += 1 + usize::from(has_value);
        (self.ticks, self.stack.time) = (ticks, time);
        let block = || Block { site: self.recording.name(subject), size: value };
        match kind {
            Kind::Enter => self.stack.enter(subject, true, visit)?,
            Kind::Exit => self.stack.exit(Some(Returned { outcome, bits: value }), visit)?,
            Kind::Allocate => visit(&self.stack.event(EventKind::Allocate(block())))?,
            Kind::Release => visit(&self.stack.event(EventKind::Release(block())))?,
            Kind::Inside | Kind::Clock => {}
        }
        Ok(None)
    }

    /// Processors' counters may differ a little, but a thread's time never goes back.
    #[inline(always)]
    fn time_at(&self, ticks: u64) -> u64 {
        self.stack.time.max(self.recording.time(ticks))
    }
}
