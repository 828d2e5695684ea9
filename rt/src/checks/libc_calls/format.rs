//! The `printf` and `scanf` families.

use coretrace_abi::libc_calls::{Argument, slot};
use coretrace_abi::symbols::Direction::{Read, Write};

use super::conversions::{self, Conversion, Precision, Use};
use super::text::Text;
use super::{Call, NO_LIMIT};
use crate::base::settings;
use crate::checks::bounds::check_disjoint;
use crate::sys::cpu::VaList;

/// Values past this many in a `va_list` are not checked, if the format takes them out of order.
const MOST_LISTED: usize = 64;

fn takes_list(call: &Call) -> bool {
    call.is_wrapped || !call.function.signature.ends_with('.')
}

/// The values that follow a format, as words.
enum Values<'a> {
    InSlots(&'a [usize]),
    /// `rest` is what is left of the list from the value at position `next` on.
    Listed {
        whole: VaList,
        rest: VaList,
        next: usize,
    },
}

impl<'a> Values<'a> {
    fn new(call: &'a Call, format: Argument, list: Option<VaList>) -> Self {
        match list {
            Some(whole) => Values::Listed { whole, rest: whole, next: 0 },
            None => Values::InSlots(&call.slots[slot::FIRST_ARGUMENT + usize::from(format) + 1..]),
        }
    }

    /// The value at a position. Most formats take theirs in order, so a list is walked only once.
    #[inline(always)]
    fn get<I: Iterator<Item = Conversion>>(
        &mut self,
        position: usize,
        usage: Use,
        conversions: impl FnOnce() -> I,
    ) -> Option<usize> {
        match self {
            Values::InSlots(words) => words.get(position).copied(),
            Values::Listed { rest, next, .. } if position == *next => {
                *next += 1;
                Some(take(rest, usage))
            }
            Values::Listed { whole, rest, next } => {
                let value;
                (*rest, value) = seek(*whole, position, conversions())?;
                *next = position + 1;
                Some(value)
            }
        }
    }
}

/// The value at a position in a list, with what is left of the list after it.
#[inline(never)]
fn seek(
    mut list: VaList,
    position: usize,
    conversions: impl Iterator<Item = Conversion>,
) -> Option<(VaList, usize)> {
    // Arguments that no conversion names are those of a `*`.
    let mut usages = [Use::Integer; MOST_LISTED];
    let usages = usages.get_mut(..=position)?;
    for conversion in conversions {
        if let Some(usage) = usages.get_mut(conversion.argument) {
            *usage = conversion.usage;
        }
    }
    let value = usages.iter().fold(0, |_, &usage| take(&mut list, usage));
    Some((list, value))
}

/// Takes the next value of a list. No rule looks at a floating-point one, which gives zero.
#[inline(always)]
fn take(list: &mut VaList, usage: Use) -> usize {
    match usage {
        Use::Double => list.skip_double(),
        Use::LongDouble => list.skip_long_double(),
        // SAFETY: the call takes the same value from its own copy of the list.
        _ => return unsafe { list.next_word() },
    }
    0
}

fn list_after(call: &Call, format: Argument) -> Option<VaList> {
    // SAFETY: the signature says that this argument is a `va_list`.
    takes_list(call).then(|| unsafe { *(call.argument(format + 1) as *const VaList) })
}

/// Checks what the call reads. Of the strings that output to argument 0 could reach, the first is kept
/// for [`check_overlap`], since the output may change it.
pub fn before_print(call: &mut Call, format: Argument) {
    let (target, mut first) = (call.argument(0), (usize::MAX, 0));
    if settings::get().checks_printf {
        check_printed(call, format, |text, limit| {
            let (start, size) = (text.address(), text.size_with_terminator(limit));
            call.check(Read, start, size);
            if size > 0 && start + size > target {
                first = first.min((start, size));
            }
        });
    }
    (call.slots[slot::SCRATCH], call.slots[slot::SCRATCH + 1]) = first;
}

/// Reports output of `size` bytes that has run into the format, or into a string that it was made from.
pub fn check_overlap(call: &Call, size: usize) {
    let source = (call.slots[slot::SCRATCH], call.slots[slot::SCRATCH + 1]);
    check_disjoint(call.function.name, (call.argument(0), size), source, call.caller);
}

fn check_printed(call: &Call, format: Argument, mut check_text: impl FnMut(Text, usize)) {
    let text = call.text(format);
    check_text(text, NO_LIMIT);
    let conversions = || conversions::printed(text);
    let mut values = Values::new(call, format, list_after(call, format));
    for Conversion { argument, usage, precision } in conversions() {
        let limit = match precision {
            Precision::None => Some(NO_LIMIT),
            Precision::Given(limit) => Some(limit),
            Precision::InArgument(at) => values
                .get(at, Use::Integer, conversions)
                .map(|n| usize::try_from(n as i32).unwrap_or(NO_LIMIT)),
        };
        match (usage, values.get(argument, usage, conversions), limit) {
            (Use::Text { is_wide }, Some(address), Some(limit)) => {
                // SAFETY: the call reads this string as far.
                let text = unsafe { Text::new(address, is_wide) };
                // The precision counts output bytes, which fewer wide characters may fill.
                let is_converted = is_wide && !call.function.is_wide;
                check_text(text, if is_converted { text.needed_to_fill(limit) } else { limit });
            }
            (Use::Counts(size), Some(address), _) => call.check(Write, address, size),
            _ => {}
        }
    }
}

/// The call uses its list up, so a copy is kept for afterwards.
pub fn before_scan(call: &mut Call, format: Argument) {
    call.check_text(call.text(format), NO_LIMIT);
    if let Some(list) = list_after(call, format) {
        call.slots[slot::SCRATCH..slot::FIRST_ARGUMENT].copy_from_slice(&list.to_words());
    }
}

pub fn check_scanned(call: &Call, format: Argument, mut assigned: usize) {
    let list = takes_list(call)
        .then(|| VaList::from_words(std::array::from_fn(|n| call.slots[slot::SCRATCH + n])));
    let conversions = || conversions::scanned(call.text(format));
    let mut values = Values::new(call, format, list);
    for Conversion { argument, usage, .. } in conversions() {
        let is_counted = !matches!(usage, Use::Counts(_));
        let value = values.get(argument, usage, conversions);
        let Some(address) = value.filter(|_| assigned > 0 || !is_counted) else { return };
        assigned -= usize::from(is_counted);
        let size = match usage {
            Use::Text { is_wide } => {
                // SAFETY: the call has just stored a string there.
                unsafe { Text::new(address, is_wide) }.size_with_terminator(NO_LIMIT)
            }
            Use::Stores(size) | Use::Counts(size) => size,
            Use::Integer | Use::Double | Use::LongDouble => 0,
        };
        call.check_data(Write, address, size);
    }
}
