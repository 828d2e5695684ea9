//! Decodes one thread's chunks into balanced events.

use std::collections::VecDeque;

use coretrace_abi::recording::{self, Kind, chunk, names};
use coretrace_abi::tracing::{Outcome, Returned};
use rustc_hash::FxHashMap;

use super::{Block, EventKind, Name, Recording, Thread, TraceEvent};

struct Call {
    function: Name,
    start: u64,
    time_in_callees: u64,
    /// The number of enclosing calls that the recording does not name. Each is entered only once
    /// this call ends, so that a damaged depth costs nothing.
    unnamed_callers: u64,
}

pub struct Stream<'a> {
    recording: &'a Recording,
    thread: Thread,
    calls: Vec<Call>,
    /// How many of `calls` are to each function.
    in_progress: FxHashMap<Name, u32>,
    serial: Option<u64>,
    time: u64,
    pub decoded: VecDeque<TraceEvent>,
}

impl<'a> Stream<'a> {
    pub fn new(recording: &'a Recording, thread: Thread) -> Self {
        let (calls, in_progress, decoded) = Default::default();
        Stream { recording, thread, calls, in_progress, serial: None, time: 0, decoded }
    }

    pub fn decode(&mut self, words: &[u64]) {
        let (mut ticks, serial) = (words[chunk::START_TICKS], words[chunk::SERIAL]);
        let mut rest = words[chunk::FIRST_EVENT..].iter().copied();
        if self.serial.replace(serial) != Some(serial.wrapping_sub(1)) {
            self.finish();
            self.move_to(ticks);
            let events = rest.clone().map_while(recording::Event::decode);
            let named = events.take_while(|event| event.kind == Kind::Inside).map(|e| e.subject);
            let depth = words[chunk::DEPTH];
            named.take(depth as usize).for_each(|number| self.enter(number, false));
            self.enter_unnamed(depth - self.calls.len() as u64);
        }
        while let Some(word) = rest.next() {
            let Some(recording::Event { kind, subject, delay }) = recording::Event::decode(word)
            else {
                return self.recording.has_unreadable_parts.set(true);
            };
            let outcome = Outcome::numbered(subject).unwrap_or(Outcome::Unknown);
            let value = match kind {
                Kind::Enter | Kind::Inside => 0,
                Kind::Exit if !outcome.has_value() => 0,
                _ => rest.next().unwrap_or(0),
            };
            ticks = if kind == Kind::Clock { value } else { ticks.wrapping_add(delay) };
            self.move_to(ticks);
            let block = || Block { site: self.recording.name(subject), size: value };
            match kind {
                Kind::Enter => self.enter(subject, true),
                Kind::Exit => self.exit(Some(Returned { outcome, bits: value })),
                Kind::Allocate => self.push(EventKind::Allocate(block())),
                Kind::Release => self.push(EventKind::Release(block())),
                Kind::Inside | Kind::Clock => {}
            }
        }
    }

    /// Ends the calls in progress.
    pub fn finish(&mut self) {
        (0..self.calls.len()).for_each(|_| self.exit(None));
    }

    /// Processors' counters may differ a little, but a thread's time never goes back.
    fn move_to(&mut self, ticks: u64) {
        self.time = self.time.max(self.recording.time(ticks));
    }

    fn push(&mut self, kind: EventKind) {
        self.decoded.push_back(TraceEvent { thread: self.thread, time: self.time, kind });
    }

    fn enter(&mut self, number: u32, is_new: bool) {
        let function = self.recording.name(number);
        self.calls.push(Call {
            function,
            start: self.time,
            time_in_callees: 0,
            unnamed_callers: 0,
        });
        *self.in_progress.entry(function).or_default() += 1;
        self.push(EventKind::Enter { function, is_new });
    }

    fn enter_unnamed(&mut self, count: u64) {
        if let Some(callers) = count.checked_sub(1) {
            self.enter(names::UNKNOWN, false);
            self.calls.last_mut().expect("just entered").unnamed_callers = callers;
        }
    }

    fn exit(&mut self, returned: Option<Returned>) {
        let Some(Call { function, start, time_in_callees, unnamed_callers }) = self.calls.pop()
        else {
            return;
        };
        let time = self.time - start;
        self.calls.last_mut().into_iter().for_each(|caller| caller.time_in_callees += time);
        let count = self.in_progress.entry(function).or_default();
        *count -= 1;
        let total_time = if *count == 0 { time } else { 0 };
        self.push(EventKind::Exit {
            function,
            returned,
            total_time,
            self_time: time - time_in_callees,
        });
        if returned.is_some() {
            self.enter_unnamed(unnamed_callers);
        }
    }
}
