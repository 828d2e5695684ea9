//! What a call has written when its result does not say so, as it has failed or was cut short.

use coretrace_abi::libc_calls::{Argument, slot};
use coretrace_abi::symbols::Direction::Write;

use super::text::Text;
use super::{Call, NO_LIMIT};
use crate::checks::access::Access;
use crate::checks::bounds::is_addressable;
use crate::sys::c_arguments::stream_position;
use crate::sys::c_strings::{WIDE_CHARACTER_SIZE, narrowed_before_error, widened_before_error};
use crate::sys::errno::{self, keeping_errno};

/// The bytes that a call which takes from a stream was given leave to store.
#[inline(always)]
fn capacity(call: &Call, count: Argument, item_size: Option<Argument>) -> usize {
    (call.argument(count) as isize).max(0).cast_unsigned().saturating_mul(call.item_size(item_size))
}

fn position(stream: usize) -> Option<usize> {
    // SAFETY: the call reads from this stream.
    keeping_errno(|| unsafe { stream_position(stream) })
}

/// A part of an item, or what follows a null byte in a line, shows only in the stream's position.
/// Asking for that may take a system call, so it is done only for a call that could overrun.
#[inline(always)]
pub fn before_take(
    call: &mut Call,
    stream: Argument,
    count: Argument,
    item_size: Option<Argument>,
) {
    let (buffer, size) = (call.argument(0), capacity(call, count, item_size));
    let counts_bytes = item_size.is_some_and(|size| call.argument(size) == 1);
    let may_overrun =
        !counts_bytes && !is_addressable(&Access::from_base(buffer, buffer, size, Write));
    let start = may_overrun.then(|| position(call.argument(stream))).flatten();
    call.slots[slot::SCRATCH] = start.map_or(0, |start| start + 1);
}

#[inline(always)]
pub fn after_take(call: &Call, stream: Argument, count: Argument, item_size: Option<Argument>) {
    if let Some(start) = call.slots[slot::SCRATCH].checked_sub(1)
        && let Some(end) = position(call.argument(stream)).filter(|&end| end > start)
    {
        let stored = end - start + usize::from(item_size.is_none());
        call.check_data(Write, call.argument(0), stored.min(capacity(call, count, item_size)));
    }
}

pub fn after_conversion(call: &Call, has_failed: bool) {
    let (target, source, widens) = (call.argument(0), call.argument(1), call.function.is_wide);
    let limit = if target == 0 { NO_LIMIT } else { call.argument(2) };
    if !has_failed {
        // SAFETY: the call has read the string as far as it needed.
        let source = unsafe { Text::new(source, !widens) };
        call.check_text(source, if widens { limit } else { source.needed_to_fill(limit) });
    } else if target != 0 {
        // SAFETY: the call has read the string up to an invalid character.
        let stored = keeping_errno(|| unsafe {
            match widens {
                true => widened_before_error(source).min(limit) * WIDE_CHARACTER_SIZE,
                false => narrowed_before_error(source).min(limit),
            }
        });
        call.check(Write, target, stored);
    }
}

pub fn after_failed_resolution(call: &Call) {
    // An empty path is refused before anything is resolved.
    if matches!(errno::get(), errno::NOT_FOUND | errno::FORBIDDEN) && call.text(0).length(1) > 0 {
        call.check_written_text(1, NO_LIMIT);
    }
}
