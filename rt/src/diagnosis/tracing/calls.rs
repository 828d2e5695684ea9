//! Follows a thread's calls, so that each entry gets exactly one exit.
//!
//! A function that an exception or `longjmp` passes over says nothing. Its exit is supplied when traced
//! code further out goes on, or when a new call shows that its frame is gone.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use coretrace_abi::recording::Kind;
use coretrace_abi::tracing::Returned;

use super::writer::Writer;
use super::{CALLS, EARLY_CALLS, TRACES_CALLS, names, print, recording, tracer};
use crate::base::features::Feature;
use crate::base::log::{Level, printable};
use crate::base::settings;
use crate::sys::cpu::{LiveCall, with_thread};
use crate::sys::process::unnoticed;
use crate::sys::signal::is_on_signal_stack;

const EARLY_ENTRIES: usize = 200;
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
    /// Outermost first, and so by rising token.
    frames: Vec<Frame>,
    /// The count of entries, which is also the last token.
    entries: u64,
    /// The name and depth of the latest entries, by their token.
    latest: [(u32, u32); REMEMBERED],
    most_frames: usize,
    writer: Option<Writer>,
}

/// Returns the token for [`exit`] and [`resume`], or zero.
#[inline(always)]
pub fn enter(known: &AtomicU32, symbol: impl Fn() -> String + Copy, call: LiveCall) -> u64 {
    let mode = TRACES_CALLS.load(Relaxed);
    if mode & EARLY_CALLS == 0 && names::is_skipped(known) {
        return 0;
    }
    let entered = tracer::with(
        #[inline(always)]
        |tracer| {
            if mode & EARLY_CALLS != 0 {
                unnoticed(|| announce_early(symbol));
            }
            let name = (mode & CALLS != 0).then(|| names::of_function(known, symbol))??;
            tracer.enter(name, call.stack_pointer(), call.caller().return_address)
        },
    );
    entered.flatten().unwrap_or(0)
}

#[inline(always)]
pub fn exit(token: u64, returned: Returned) {
    tracer::with(
        #[inline(always)]
        |tracer| tracer.resume(token).then(|| tracer.leave(returned)),
    );
}

pub fn resume(token: u64) {
    tracer::with(|tracer| tracer.resume(token));
}

/// The depth and demangled name of the thread's latest calls, oldest first.
pub fn latest() -> Vec<(u32, String)> {
    let is_tracing = with_thread(|thread| thread.tracer.is_in_use());
    let copy = is_tracing.then(|| tracer::with(|tracer| (tracer.entries, tracer.latest))).flatten();
    let (entries, latest) = copy.unwrap_or_default();
    let tokens = entries.saturating_sub(REMEMBERED as u64) + 1..=entries;
    let describe = |(name, depth)| {
        let [_, demangled] = names::function(name);
        (depth, demangled)
    };
    tokens.map(|token| describe(latest[token as usize % REMEMBERED])).collect()
}

#[cold]
#[inline(never)]
fn announce_early(symbol: impl FnOnce() -> String) {
    static SO_FAR: AtomicUsize = AtomicUsize::new(0);
    let count = SO_FAR.fetch_add(1, Relaxed) + 1;
    if count <= EARLY_ENTRIES {
        print(Level::Info, &format!("ct: enter {}", printable(&symbol())));
    }
    if count >= EARLY_ENTRIES {
        Feature::EarlyTrace.set(false);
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

impl Tracer {
    pub(super) fn new() -> Tracer {
        Tracer {
            frames: Vec::new(),
            entries: 0,
            latest: Default::default(),
            most_frames: settings::get().trace_depth.unwrap_or(usize::MAX),
            writer: recording::get().map(Writer::new),
        }
    }

    pub(super) fn restart_writer(&mut self) {
        self.writer = recording::get().map(Writer::new);
    }

    /// Says whether there is a recording to take the event.
    #[inline(always)]
    pub(super) fn record(&mut self, kind: Kind, subject: u32, value: Option<u64>) -> bool {
        let Some(writer) = &mut self.writer else { return false };
        writer.append((kind, subject, value), self.frames.iter().map(|frame| frame.name));
        true
    }

    #[inline(always)]
    fn enter(&mut self, name: u32, stack_pointer: usize, entry_site: usize) -> Option<u64> {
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

    /// Addresses on a fiber or a signal stack say nothing of those on another.
    #[inline(never)]
    fn unwind_replaced(&mut self, stack_pointer: usize, entry_site: usize) {
        let may_be_gone = |(_, frame): &(usize, &Frame)| {
            frame.stack_pointer == stack_pointer
                || frame.stack_pointer < stack_pointer
                    && with_thread(|t| t.stack.holds_both(frame.stack_pointer, stack_pointer))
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
    fn resume(&mut self, token: u64) -> bool {
        self.frames.last().is_some_and(|frame| frame.token == token) || {
            let found = self.frames.binary_search_by_key(&token, |frame| frame.token);
            found.map(|position| self.unwind_to(position + 1)).is_ok()
        }
    }

    #[inline(never)]
    pub(super) fn unwind_to(&mut self, depth: usize) {
        (depth..self.frames.len()).for_each(|_| self.leave(Returned::UNWOUND));
    }

    #[inline(always)]
    fn leave(&mut self, returned: Returned) {
        let value = returned.outcome.has_value().then_some(returned.bits);
        let is_recorded = self.record(Kind::Exit, returned.outcome as u32, value);
        if let Some(frame) = self.frames.pop().filter(|_| !is_recorded) {
            print_call(frame.name, Some(returned));
        }
    }
}
