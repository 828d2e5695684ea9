//! Applies the rules of `coretrace_abi::libc_calls` around a call.
//!
//! What a call reads is checked before it, where that can be known. What depends on its input or its
//! result is checked after it, so only the bytes that it really touched count.

pub mod comparison;
mod conversions;
mod footprint;
mod format;
mod io;
mod memory;
mod ostream;
mod partial;
mod rows;
mod text;
mod wrapped;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::hook;
use coretrace_abi::libc_calls::{Argument, Function, Rule, slot};
use coretrace_abi::symbols::Direction::{self, Read, Write};
use coretrace_abi::target::HOST;

use crate::base::settings;
use crate::checks::bounds::{self, check_disjoint};
use crate::checks::uninit;
use crate::memory::allocation_context::LIBRARY_CALLER;
use crate::memory::mappings;
use crate::memory::unwritten;
use crate::sys::c_arguments::POLL_ENTRY_SIZE;
use crate::sys::c_strings::WIDE_CHARACTER_SIZE;
use crate::sys::cpu::Caller;
use crate::sys::errno::keeping_errno;
use crate::sys::process::fail_fortify_check;
use crate::tools::{leaks, stack_choice};
use rows::for_each_rule;
pub(crate) use rows::{ANY_ROW, for_row, function_in};
use text::Text;

const NO_LIMIT: usize = usize::MAX;

/// While this is set, checked code leaves the strings of strict rows to the hooks.
#[unsafe(export_name = hook!(whole_strings))]
static WHOLE_STRINGS: AtomicUsize = AtomicUsize::new(0);

/// Call once the settings are loaded.
pub fn choose_mode() {
    WHOLE_STRINGS.store(settings::get().strict_strings.into(), Relaxed);
    comparison::choose_mode();
}

pub struct Call<'a> {
    function: &'static Function,
    slots: &'a mut [usize],
    caller: Caller,
    is_wrapped: bool,
    has_returned: bool,
}

impl<'a> Call<'a> {
    /// # Safety
    /// The slots hold the arguments of a call to `function`. The rules read only what that call
    /// reads or has written, so they fault only where the call does.
    #[inline(always)]
    pub unsafe fn new(function: &'static Function, slots: &'a mut [usize], caller: Caller) -> Self {
        Call { function, slots, caller, is_wrapped: false, has_returned: false }
    }

    #[inline(always)]
    fn argument(&self, position: Argument) -> usize {
        self.slots[slot::FIRST_ARGUMENT + usize::from(position)]
    }

    #[inline(always)]
    fn limit(&self, position: Option<Argument>) -> usize {
        position.map_or(NO_LIMIT, |position| self.argument(position))
    }

    #[inline(always)]
    fn character_size(&self) -> usize {
        if self.function.is_wide { WIDE_CHARACTER_SIZE } else { 1 }
    }

    #[inline(always)]
    fn item_size(&self, position: Option<Argument>) -> usize {
        position.map_or(self.character_size(), |position| self.argument(position))
    }

    #[inline(always)]
    fn text(&self, position: Argument) -> Text {
        // SAFETY: see `new`.
        unsafe { Text::new(self.argument(position), self.function.is_wide) }
    }

    /// Checks a range, unless it is null. Many functions take null for "none", and the rest fault
    /// on it.
    #[inline(always)]
    fn check(&self, direction: Direction, address: usize, size: usize) {
        if address != 0 {
            bounds::check_for(Some(self.function), address, size, direction, self.caller);
            if self.has_returned && direction == Write && unwritten::is_checked() {
                self.follow_values(direction, address, size, false);
            }
        }
    }

    /// Like [`Call::check`], for data that comes into the process or leaves it.
    #[inline(always)]
    fn check_data(&self, direction: Direction, address: usize, size: usize) {
        self.check(direction, address, size);
        if address != 0 && unwritten::is_checked() {
            self.follow_values(direction, address, size, true);
        }
    }

    /// What unchecked code sends is its own affair. A bad range has been reported as that.
    #[inline(never)]
    fn follow_values(&self, direction: Direction, address: usize, size: usize, is_data: bool) {
        if size == 0 || bounds::first_bad_byte(address, size).is_some() {
            return;
        }
        let range = address..address + size;
        // SAFETY: see `new`.
        keeping_errno(|| unsafe {
            match direction {
                Write => uninit::note_stored(range, is_data),
                Read if self.is_wrapped => {}
                Read => uninit::check_output(range, self.function.name, self.caller),
            }
        });
    }

    #[inline(always)]
    fn check_characters(&self, direction: Direction, pointer: Argument, count: usize) {
        self.check(direction, self.argument(pointer), count.saturating_mul(self.character_size()));
    }

    #[inline(always)]
    fn check_text(&self, text: Text, limit: usize) {
        self.check(Read, text.address(), text.size_with_terminator(limit));
    }

    #[inline(always)]
    fn check_written_text(&self, pointer: Argument, limit: usize) {
        self.check(Write, self.argument(pointer), self.text(pointer).size_with_terminator(limit));
    }

    #[inline(always)]
    fn is_strict(&self) -> bool {
        self.function.is_strict && WHOLE_STRINGS.load(Relaxed) != 0
    }

    /// Checks a string of which the call needed only `size` bytes. A strict check goes on to its
    /// terminator, or to the limit.
    #[inline(always)]
    fn check_start_of_text(&self, pointer: Argument, size: usize, limit: usize) {
        let text = self.text(pointer);
        let size = if self.is_strict() { text.size_with_terminator(limit) } else { size };
        self.check(Read, text.address(), size);
    }

    fn prints(&self) -> bool {
        self.function.rules.iter().any(|rule| matches!(rule, Rule::Print(_)))
    }

    /// `ROW` is the call's row, or else [`ANY_ROW`].
    #[inline(always)]
    pub fn before<const ROW: usize>(&mut self) {
        for_each_rule!(ROW, self, |rule| self.apply_before(rule));
    }

    #[inline(always)]
    fn apply_before(&mut self, rule: Rule) {
        match rule {
            Rule::Items(Read, pointer, count, Some(size)) => {
                let size = self.argument(count).saturating_mul(self.argument(size));
                self.check_data(Read, self.argument(pointer), size);
            }
            Rule::Items(direction, pointer, count, size) => {
                let size = self.argument(count).saturating_mul(self.item_size(size));
                self.check(direction, self.argument(pointer), size);
            }
            Rule::Text(pointer, limit) => {
                let limit = if self.is_strict() { NO_LIMIT } else { self.limit(limit) };
                self.check_text(self.text(pointer), limit)
            }
            Rule::Number(base) => {
                let base = base.map_or(10, |base| self.argument(base));
                let size = self.text(0).read_for_number(base) * self.character_size();
                self.check_start_of_text(0, size, NO_LIMIT);
            }
            Rule::Compare { limit, folds_case } => {
                let limit = self.limit(limit);
                let count = self.text(0).compared_with(self.text(1), limit, folds_case);
                self.check_start_of_text(0, count * self.character_size(), limit);
                self.check_start_of_text(1, count * self.character_size(), limit);
            }
            Rule::Token if self.is_strict() => self.check_text(self.text(0), NO_LIMIT),
            Rule::Copy(_) | Rule::Append(_) => self.check_copy(rule),
            Rule::Fill(pointer, capacity, size) => {
                self.check_claimed_size(pointer, self.argument(capacity), self.item_size(size));
            }
            Rule::Receive => self.check_claimed_size(1, self.argument(2), 1),
            Rule::Insert => ostream::check_inserted(self),
            Rule::Output(Some(capacity)) if !self.function.is_wide => {
                self.check_claimed_size(0, self.argument(capacity), 1);
            }
            Rule::Print(format) => format::before_print(self, format),
            Rule::Take(stream, count, size) => partial::before_take(self, stream, count, size),
            Rule::Message(Write) => io::before_message(self),
            Rule::Scan(format) => format::before_scan(self, format),
            Rule::Allocates if !self.is_wrapped => LIBRARY_CALLER.set(self.caller),
            Rule::Fixed(direction, pointer, ty) => {
                self.check(direction, self.argument(pointer), HOST.size_of(ty))
            }
            Rule::Descriptors => self.check(
                Write,
                self.argument(0),
                self.argument(1).saturating_mul(POLL_ENTRY_SIZE),
            ),
            Rule::StartChild => stack_choice::before_clone(self.argument(2) as _),
            Rule::Execute => leaks::abrupt::before_exec(),
            Rule::Exit => leaks::abrupt::before_exit(self.caller),
            Rule::Sender => io::before_sender(self),
            Rule::Touches(footprint) => footprint::before(self, footprint),
            Rule::Unmap | Rule::Remap | Rule::SetBreak => memory::before(self, rule),
            _ => {}
        }
    }

    /// Checks a buffer that the call claims is larger than the compiler saw. A fortified variant
    /// would abort there and name no site, so we report first.
    #[inline(always)]
    fn check_claimed_size(&self, pointer: Argument, count: usize, item_size: usize) {
        let size = (count as isize).max(0).cast_unsigned().saturating_mul(item_size);
        if size > self.slots[slot::OBJECT_SIZE] {
            self.check(Write, self.argument(pointer), size);
        }
    }

    /// Where a string copy writes, and how many bytes it writes and reads.
    #[inline(always)]
    fn copy_extent(&self, rule: Rule) -> (usize, usize, usize) {
        let (target, unit) = (self.argument(0), self.character_size());
        match rule {
            Rule::Copy(Some(limit)) => {
                let limit = self.argument(limit);
                (target, limit.saturating_mul(unit), self.text(1).size_with_terminator(limit))
            }
            Rule::Append(limit) => {
                let (limit, end) =
                    (self.limit(limit), target + self.text(0).length(NO_LIMIT) * unit);
                let characters = self.text(1).length(limit) + 1;
                (end, characters * unit, characters.min(limit) * unit)
            }
            _ => {
                let size = self.text(1).size_with_terminator(NO_LIMIT);
                (target, size, size)
            }
        }
    }

    /// The bytes from argument 0 to the end of what the call will copy there.
    pub fn copy_size(&self) -> usize {
        let (start, written, _) = self.copy_extent(self.function.rules[0]);
        (start - self.argument(0)).saturating_add(written)
    }

    #[inline(always)]
    fn check_copy(&self, rule: Rule) {
        let (start, written, read) = self.copy_extent(rule);
        let (target, source) = (self.argument(0), self.argument(1));
        self.check(Read, source, read);
        self.check(Read, target, start - target);
        self.check(Write, start, written);
        // No hook follows, so a copy that may end with no terminator is taken to look unwritten.
        if matches!(rule, Rule::Copy(Some(_))) && read >= written && unwritten::is_checked() {
            self.follow_values(Write, start, written, false);
        }
        // Padding that runs over the source comes after the source has been read.
        let to = (target, start - target + written.min(read));
        check_disjoint(self.function.name, to, (source, read), self.caller);
    }

    #[inline(always)]
    pub fn after<const ROW: usize>(&mut self, result: usize) {
        for_each_rule!(ROW, self, |rule| self.apply_after(rule, result));
    }

    #[inline(always)]
    fn apply_after(&mut self, rule: Rule, result: usize) {
        let count = usize::try_from(result as isize).ok();
        self.has_returned = true;
        match (rule, count) {
            (Rule::Search(Some(limit)), Some(0)) => {
                self.check_characters(Read, 0, self.argument(limit))
            }
            (Rule::Search(None) | Rule::SearchText | Rule::Token, Some(0)) => {
                self.check_text(self.text(0), NO_LIMIT)
            }
            (Rule::Search(_), _) => self.check_up_to(result + self.character_size()),
            (Rule::SearchText, _) => {
                self.check_up_to(result + self.text(1).length(NO_LIMIT) * self.character_size())
            }
            (Rule::Token, _) => self.check_token(result),
            (Rule::Measure(limit), Some(length)) => {
                let limit = self.limit(limit);
                self.check_start_of_text(0, (length + 1).min(limit) * self.character_size(), limit)
            }
            (Rule::CopyUntil, _) => {
                let copied = if result == 0 { self.argument(3) } else { result - self.argument(0) };
                self.check_characters(Read, 1, copied);
                self.check_characters(Write, 0, copied);
            }
            (Rule::Fill(pointer, capacity, size), Some(items)) => {
                let size = items.min(self.argument(capacity)).saturating_mul(self.item_size(size));
                self.check_data(Write, self.argument(pointer), size);
            }
            (Rule::Line(pointer, capacity), Some(1..)) => {
                self.check_written_text(pointer, self.limit(capacity))
            }
            (Rule::Output(limit), Some(length)) => {
                let written = (length + 1).min(self.limit(limit));
                self.check_characters(Write, 0, written);
                if self.prints() {
                    format::check_overlap(self, written * self.character_size());
                }
                if limit.is_none() && length >= self.slots[slot::OBJECT_SIZE] {
                    fail_fortify_check();
                }
            }
            (Rule::Unfinished(limit), None | Some(0)) => {
                self.check_written_text(0, self.limit(limit))
            }
            (Rule::Convert, _) => partial::after_conversion(self, count.is_none()),
            (Rule::ResolvedPart, Some(0)) => partial::after_failed_resolution(self),
            (Rule::Take(stream, count, size), _) => partial::after_take(self, stream, count, size),
            (Rule::Touches(footprint), _) => footprint::after(self, footprint, result as isize),
            (Rule::Path(pointer), _) => io::check_path(self, pointer, result),
            (Rule::Allocates, _) => _ = LIBRARY_CALLER.take(),
            (Rule::LoadLibrary, Some(1..)) => keeping_errno(stack_choice::after_load),
            (Rule::Execute, _) => leaks::abrupt::after_failed_exec(),
            (Rule::Drain, Some(bytes)) => self.check_data(Read, self.argument(1), bytes),
            (Rule::Scan(format), Some(assigned)) => format::check_scanned(self, format, assigned),
            (
                Rule::Receive
                | Rule::Vectors(_)
                | Rule::Message(_)
                | Rule::Sender
                | Rule::GrownLine,
                Some(bytes),
            ) => io::after(self, rule, bytes),
            (Rule::Attach, Some(_)) => mappings::attached(self.argument(0), result),
            (Rule::Map | Rule::Remap | Rule::MoveBreak | Rule::SetBreak, Some(_)) => {
                memory::after(self, rule, result)
            }
            _ => {}
        }
    }

    fn check_token(&self, token: usize) {
        // SAFETY: the call has just terminated the token.
        let size = unsafe { Text::new(token, false) }.size_with_terminator(NO_LIMIT);
        let start = if self.argument(0) == 0 { token } else { self.argument(0) };
        self.check(Read, start, (token + size).saturating_sub(start));
    }

    #[inline(always)]
    fn check_up_to(&self, end: usize) {
        self.check_start_of_text(0, end.saturating_sub(self.argument(0)), NO_LIMIT);
    }
}
