//! Follows one thread's calls, so as to balance its events and time them.

use std::io;

use coretrace_abi::recording::names;
use coretrace_abi::tracing::Returned;

use super::{EventKind, Name, Recording, Thread, TraceEvent, Visitor};

struct Call {
    function: Name,
    start: u64,
    time_in_callees: u64,
    /// The number of enclosing calls that the recording does not name. Each is entered only once
    /// this call ends, so that a damaged depth costs nothing.
    unnamed_callers: u64,
}

pub struct CallStack<'a> {
    recording: &'a Recording,
    thread: Thread,
    /// The time of the events that come next. It must never go back.
    pub time: u64,
    calls: Vec<Call>,
    /// How many of `calls` are to each function.
    in_progress: Vec<u32>,
}

impl<'a> CallStack<'a> {
    pub fn new(recording: &'a Recording, thread: Thread) -> Self {
        let in_progress = vec![0; recording.names.len()];
        CallStack { recording, thread, time: 0, calls: Vec::new(), in_progress }
    }

    #[inline(always)]
    pub fn event(&self, kind: EventKind) -> TraceEvent {
        TraceEvent { thread: self.thread, time: self.time, kind }
    }

    #[inline(always)]
    pub fn enter(&mut self, number: u32, is_new: bool, visit: &mut impl Visitor) -> io::Result<()> {
        let function = self.recording.name(number);
        self.in_progress[function] += 1;
        self.calls.push(Call {
            function,
            start: self.time,
            time_in_callees: 0,
            unnamed_callers: 0,
        });
        visit(&self.event(EventKind::Enter { function, is_new }))
    }

    /// Fills an empty stack with calls that began earlier, of which the outermost are named.
    pub fn restore(
        &mut self,
        depth: u64,
        named: impl Iterator<Item = u32>,
        visit: &mut impl Visitor,
    ) -> io::Result<()> {
        named.take(depth as usize).try_for_each(|number| self.enter(number, false, visit))?;
        self.enter_unnamed(depth - self.calls.len() as u64, visit)
    }

    #[inline(always)]
    fn enter_unnamed(&mut self, count: u64, visit: &mut impl Visitor) -> io::Result<()> {
        if let Some(callers) = count.checked_sub(1) {
            self.enter(names::UNKNOWN, false, visit)?;
            self.calls.last_mut().expect("just entered").unnamed_callers = callers;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn exit(&mut self, returned: Option<Returned>, visit: &mut impl Visitor) -> io::Result<()> {
        let Some(Call { function, start, time_in_callees, unnamed_callers }) = self.calls.pop()
        else {
            return Ok(());
        };
        let time = self.time - start;
        if let [.., caller] = &mut self.calls[..] {
            caller.time_in_callees += time;
        }
        self.in_progress[function] -= 1;
        let total_time = if self.in_progress[function] == 0 { time } else { 0 };
        let self_time = time - time_in_callees;
        visit(&self.event(EventKind::Exit { function, returned, total_time, self_time }))?;
        self.enter_unnamed(returned.map_or(0, |_| unnamed_callers), visit)
    }

    /// Ends the calls in progress.
    pub fn finish(&mut self, visit: &mut impl Visitor) -> io::Result<()> {
        (0..self.calls.len()).try_for_each(|_| self.exit(None, visit))
    }
}
