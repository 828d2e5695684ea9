//! Works out how much memory a [`Footprint`] stands for in one call, and checks it.

use std::ffi::c_int;

use coretrace_abi::libc_calls::{Argument, Count, Footprint, Requests, Span, When, slot};
use coretrace_abi::symbols::Direction::{self, Read, Write};
use coretrace_abi::target::{HOST, LibcStruct};

use super::text::Text;
use super::{Call, NO_LIMIT, io};
use crate::checks::bounds;
use crate::sys::c_arguments::IoVector;
use crate::sys::c_requests::{self, InterfaceList, Operand};
use crate::sys::c_strings::WIDE_CHARACTER_SIZE;
use crate::sys::c_structs::{self, CompiledPattern, CountedMessage};
use crate::sys::errno;
use crate::sys::memory::{is_readable, page_size};

const POINTER_SIZE: usize = HOST.size_of(LibcStruct::Pointer);

pub fn before(call: &mut Call, footprint: Footprint) {
    match footprint {
        Footprint::Span(span) => before_span(call, span),
        Footprint::Cursor(direction, cursor) => remember_cursor(call, direction, cursor),
        Footprint::Conversion { .. } => remember_cursor(call, Read, 1),
        Footprint::Strings(array) => check_strings(call, call.argument(array)),
        Footprint::Matches if !c_structs::matches_within_range(call.argument(4) as c_int) => {
            call.check_text(call.text(1), NO_LIMIT)
        }
        _ => {}
    }
}

pub fn after(call: &Call, footprint: Footprint, result: isize) {
    match footprint {
        Footprint::Span(span) if has_touched(call, span, result) => {
            call.check(span.direction, call.argument(span.pointer), size(call, span, result))
        }
        Footprint::Cursor(direction, cursor) => {
            let start = call.slots[cursor_slot(direction)];
            let end: usize = load(call.argument(cursor)).unwrap_or(0);
            call.check(direction, start, end.saturating_sub(start));
        }
        Footprint::Conversion { limit } => check_conversion(call, limit, result),
        Footprint::Messages(direction) => check_messages(call, direction, count(result)),
        Footprint::Found(size) => call.check(Read, result as usize, call.argument(size)),
        Footprint::Matches
            if result == 0
                && load(call.argument(0)).is_some_and(CompiledPattern::reports_matches) =>
        {
            let size = call.argument(2).saturating_mul(HOST.size_of(LibcStruct::RegexMatch));
            call.check(Write, call.argument(3), size);
        }
        Footprint::DirectoryEntry if result == 0 => {
            if let Some(entry @ 1..) = load::<usize>(call.argument(2)) {
                let size: u16 = load(entry + c_structs::DIRECTORY_ENTRY_LENGTH).unwrap_or(0);
                call.check(Write, entry, size.into());
            }
        }
        Footprint::Request(family, request, pointer) if result >= 0 => {
            check_request(call, family, request, pointer, count(result))
        }
        _ => {}
    }
}

/// Reads what the call itself reads or has written, unless the address is null.
fn load<T: Copy>(address: usize) -> Option<T> {
    // SAFETY: see `Call::new`. Every type that is read here is plain data.
    (address != 0).then(|| unsafe { (address as *const T).read_unaligned() })
}

/// A negative number is an error, or a size that the call refuses.
fn count(number: isize) -> usize {
    number.max(0).cast_unsigned()
}

fn load_count(address: usize) -> usize {
    load::<c_int>(address).map_or(0, |number| count(number as isize))
}

/// Memory that cannot be read is left to the call, since the kernel answers it with `EFAULT`.
#[inline]
fn check_unless_refused(call: &Call, direction: Direction, address: usize, size: usize) {
    if address != 0 && bounds::first_bad_byte(address, size).is_some_and(is_readable) {
        call.check(direction, address, size);
    }
}

fn before_span(call: &mut Call, span: Span) {
    let address = call.argument(span.pointer);
    if let Count::InOut(length) = span.count {
        // Without a buffer, the call does not look at the length.
        let length = call.argument(length);
        let has_length = address != 0 && io::can_load(length);
        call.slots[slot::SCRATCH] = if has_length { load_count(length) } else { 0 };
        if has_length {
            call.check(Read, length, HOST.size_of(LibcStruct::Int));
        }
    }
    let is_due = match span.when {
        When::Buffering(mode) => c_structs::uses_buffer(call.argument(mode) as c_int),
        when => when.is_before(),
    };
    if is_due {
        check_unless_refused(call, span.direction, address, size(call, span, 0));
    }
}

fn has_touched(call: &Call, span: Span, result: isize) -> bool {
    match span.when {
        When::Before | When::Buffering(_) => false,
        When::Always => true,
        When::Zero => result == 0,
        When::NotNegative => result >= 0,
        When::Positive => result > 0,
        When::ReturnsIt => result as usize == call.argument(span.pointer),
        When::Interrupted => result < 0 && errno::get() == errno::INTERRUPTED,
    }
}

/// The size of a span in bytes.
#[inline]
fn size(call: &Call, span: Span, result: isize) -> usize {
    let (address, one) = (call.argument(span.pointer), HOST.size_of(span.ty));
    let given = |position| count(call.argument(position) as isize);
    let objects = match span.count {
        _ if address == 0 => 0,
        Count::Exactly(objects) => objects.into(),
        Count::Given(objects) => given(objects),
        Count::Returned => count(result),
        Count::ReturnedUpTo(capacity) => count(result).min(given(capacity)),
        Count::BeforeResult => count(result).saturating_sub(address),
        Count::Terminated(capacity) => {
            call.text(span.pointer).size_with_terminator(call.limit(capacity))
        }
        Count::InOut(_) if call.slots[slot::SCRATCH] == 0 => 0,
        Count::InOut(length) => load_count(call.argument(length)).min(call.slots[slot::SCRATCH]),
        Count::Pages(size) => call.argument(size).div_ceil(page_size()),
        Count::Declared => load_count(address),
        Count::AddressOf(family) => {
            c_structs::address_type(call.argument(family) as c_int).map_or(0, |ty| HOST.size_of(ty))
        }
        Count::CapabilitiesOf(header) => {
            load(call.argument(header)).map_or(0, c_structs::capability_count)
        }
        Count::FirstOf(size) => return given(size).min(one),
        Count::PartOf(size) => return if given(size) <= one { given(size) } else { 0 },
        Count::HeaderAnd(size) => return one + size.map_or(count(result), given),
        Count::HeaderAndDeclared => return one + load_count(address),
    };
    objects.saturating_mul(one)
}

fn cursor_slot(direction: Direction) -> usize {
    slot::SCRATCH + usize::from(direction == Write)
}

fn remember_cursor(call: &mut Call, direction: Direction, cursor: Argument) {
    call.check(Read, call.argument(cursor), POINTER_SIZE);
    call.slots[cursor_slot(direction)] = load(call.argument(cursor)).unwrap_or(0);
}

fn check_strings(call: &Call, array: usize) {
    for element in (array..).step_by(POINTER_SIZE) {
        call.check(Read, element, POINTER_SIZE);
        let Some(string @ 1..) = load::<usize>(element) else { return };
        // SAFETY: the call reads each string.
        call.check_text(unsafe { Text::new(string, false) }, NO_LIMIT);
    }
}

/// With a target, the cursor stops after the last character that was converted, or becomes null at the
/// terminator. Without one, the call only measures, and the cursor stays.
fn check_conversion(call: &Call, limit: Option<Argument>, result: isize) {
    let (target, start) = (call.argument(0), call.slots[cursor_slot(Read)]);
    let end: usize = load(call.argument(1)).unwrap_or(0);
    // SAFETY: the call has read the string as far as it is read here.
    let source = unsafe { Text::new(start, call.function.is_wide) };
    if end == 0 || target == 0 && result >= 0 {
        call.check_text(source, call.limit(limit));
    } else {
        call.check(Read, start, end.saturating_sub(start));
    }
    let written = match usize::try_from(result) {
        Ok(converted) => converted + usize::from(end == 0),
        // A failed call does not say what it wrote. Each ASCII character gives one, in every locale.
        Err(_) => {
            let consumed = end.saturating_sub(start) / call.character_size();
            source.characters().take(consumed).take_while(|&c| c < 0x80).count()
        }
    };
    let unit = if call.function.is_wide { 1 } else { WIDE_CHARACTER_SIZE };
    call.check(Write, target, written * unit);
}

fn check_messages(call: &Call, direction: Direction, messages: usize) {
    let (array, stride) = (call.argument(1), size_of::<CountedMessage>());
    call.check(Write, array, messages * stride);
    for address in (array..).step_by(stride).take(messages) {
        if let Some(CountedMessage { header, bytes }) = load(address) {
            io::check_message(call, direction, header, call.argument(3), bytes as usize);
        }
    }
}

fn check_request(
    call: &Call,
    family: Requests,
    request: Argument,
    pointer: Argument,
    result: usize,
) {
    // These functions are variadic, so a call may have left the pointer out.
    let Some(&address) = call.slots.get(slot::FIRST_ARGUMENT + usize::from(pointer)) else {
        return;
    };
    match c_requests::operand(family, call.argument(request)) {
        Some(Operand::Object(direction, ty)) => call.check(direction, address, HOST.size_of(ty)),
        Some(Operand::Encoded(direction, size)) => {
            call.check(direction, address, if result == 0 { size } else { size.min(result) })
        }
        Some(Operand::Interfaces) => {
            call.check(Write, address, size_of::<InterfaceList>());
            if let Some((buffer, size)) = load(address).map(InterfaceList::buffer) {
                call.check(Write, buffer, size);
            }
        }
        Some(Operand::Name(ty)) => call.check_text(call.text(pointer), HOST.size_of(ty) - 1),
        Some(Operand::Vector(direction)) => {
            call.check(Write, address, size_of::<IoVector>());
            if let Some((buffer, size)) = load(address).map(IoVector::buffer) {
                call.check(direction, buffer, size);
            }
        }
        None => {}
    }
}
