//! Follows one thread's calls, so that each entry gets exactly one exit.
//!
//! A function that an exception or `longjmp` passes over says nothing. Its exit is supplied when traced
//! code further out goes on, or when a new call shows that its frame is gone.

use coretrace_abi::recording::Kind;
use coretrace_abi::tracing::Returned;

use super::names;
use super::output::print;
use super::writer::Writer;
use crate::base::backtrace::are_on_own_stack;
use crate::base::log::Level;
use crate::base::{recording, settings};
use crate::sys::signal::is_on_signal_stack;
use crate::sys::transparency::unnoticed;

const REMEMBERED: usize = 16;

#[derive(Clone, Copy)]
struct Frame {
    name: u32,
    token: u64,
    stack_pointer: usize,
    /// Inlined calls share a stack pointer, but no two in progress share this as well.
    entry_site: usize,
}

pub struct Tracer {
    /// The calls in progress, outermost first, and so by rising token.
    frames: Vec<Frame>,
    /// The count of entries, which is also the last token.
    entries: u64,
    /// The name and depth of the latest entries, by their token.
    latest: [(u32, u32); REMEMBERED],
    most_frames: usize,
    writer: Option<Writer>,
}

impl Tracer {
    pub fn new() -> Tracer {
        Tracer {
            frames: Vec::new(),
            entries: 0,
            latest: Default::default(),
            most_frames: settings::get().trace_depth.unwrap_or(usize::MAX),
            writer: recording::get().map(Writer::new),
        }
    }

    /// The name and depth of the latest calls, oldest first.
    pub fn latest(&self) -> impl Iterator<Item = (u32, u32)> + use<> {
        let (latest, first) = (self.latest, self.entries.saturating_sub(REMEMBERED as u64) + 1);
        (first..=self.entries).map(move |token| latest[token as usize % REMEMBERED])
    }

    pub fn restart_writer(&mut self) {
        self.writer = recording::get().map(Writer::new);
    }

    /// Says whether there is a recording to take the event.
    #[inline(always)]
    pub fn record(&mut self, kind: Kind, subject: u32, value: Option<u64>) -> bool {
        let Some(writer) = &mut self.writer else { return false };
        writer.append((kind, subject, value), self.frames.iter().map(|frame| frame.name));
        true
    }

    #[inline(always)]
    pub fn enter(&mut self, name: u32, stack_pointer: usize, entry_site: usize) -> Option<u64> {
        if self.frames.last().is_some_and(|frame| frame.stack_pointer <= stack_pointer) {
            self.unwind_replaced(stack_pointer, entry_site);
        }
        if self.frames.len() >= self.most_frames {
            return None;
        }
        if self.frames.len() == self.frames.capacity() {
            unnoticed(|| self.frames.reserve(1));
        }
        if !self.record(Kind::Enter, name, None) {
            print_call(name, None);
        }
        self.entries += 1;
        self.latest[self.entries as usize % REMEMBERED] = (name, self.frames.len() as u32);
        self.frames.push(Frame { name, token: self.entries, stack_pointer, entry_site });
        Some(self.entries)
    }

    /// Gives an exit to the calls whose frames a new call shows to be gone. Addresses on a fiber or
    /// a signal stack say nothing of those on another.
    #[inline(never)]
    fn unwind_replaced(&mut self, stack_pointer: usize, entry_site: usize) {
        let may_be_gone = |(_, frame): &(usize, &Frame)| {
            frame.stack_pointer == stack_pointer
                || frame.stack_pointer < stack_pointer
                    && are_on_own_stack(frame.stack_pointer, stack_pointer)
        };
        let innermost = self.frames.iter().enumerate().rev().take_while(may_be_gone);
        let gone = innermost.filter(|(_, frame)| {
            frame.stack_pointer < stack_pointer || frame.entry_site == entry_site
        });
        if let Some((depth, _)) = gone.last().filter(|_| !is_on_signal_stack()) {
            self.unwind_to(depth);
        }
    }

    /// Makes the call with this token the innermost, unless it has been given its exit already.
    #[inline(always)]
    pub fn resume(&mut self, token: u64) -> bool {
        self.frames.last().is_some_and(|frame| frame.token == token) || {
            let found = self.frames.binary_search_by_key(&token, |frame| frame.token);
            found.map(|position| self.unwind_to(position + 1)).is_ok()
        }
    }

    #[inline(never)]
    pub fn unwind_to(&mut self, depth: usize) {
        (depth..self.frames.len()).for_each(|_| self.leave(Returned::UNWOUND));
    }

    #[inline(always)]
    pub fn leave(&mut self, returned: Returned) {
        let value = returned.outcome.has_value().then_some(returned.bits);
        let is_recorded = self.record(Kind::Exit, returned.outcome as u32, value);
        if let Some(frame) = self.frames.pop().filter(|_| !is_recorded) {
            print_call(frame.name, Some(returned));
        }
    }
}

#[cold]
#[inline(never)]
fn print_call(name: u32, returned: Option<Returned>) {
    let [symbol, demangled] = names::function(name);
    let title = if symbol == demangled { symbol } else { format!("{symbol}, {demangled}") };
    let line = match returned {
        None => format!("[ENTRY-FUNCTION]: -> {title}"),
        Some(returned) => format!("[EXIT-FUNCTION]: <- {title} ret={returned}"),
    };
    print(Level::Info, &line);
}
