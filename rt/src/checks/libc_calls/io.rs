//! Paths, scatter and gather I/O, and sockets. What the program hands to the kernel is read only after
//! the kernel has accepted it, since a bad pointer there is an `EFAULT` and no crash.

use std::ffi::c_int;

use coretrace_abi::libc_calls::{Argument, Rule, slot};
use coretrace_abi::symbols::Direction::{self, Read, Write};

use super::Call;
use crate::checks::extent;
use crate::sys::c_arguments::{IoVector, MessageHeader, SocketAddressLength, discards_received};
use crate::sys::errno;
use crate::sys::file::LONGEST_PATH;
use crate::sys::memory::{PAGE, is_readable};

const SENDER: u8 = 4;
const SENDER_LENGTH: u8 = 5;

fn sender_length(call: &Call) -> usize {
    address_length_at(call.argument(SENDER_LENGTH))
}

/// Whether a load of the `int` at `address` would succeed. Asking the kernel can double the cost of a
/// call, so memory that must be readable is passed without that: the page of the stack that is in use,
/// and an object too small to have a page of its own that the program could protect.
pub fn can_load(address: usize) -> bool {
    let shares_page_with = |other: usize| address / PAGE == other / PAGE;
    shares_page_with(&raw const address as usize)
        || extent::intact_object_at(address).is_some_and(|object| object.len() < PAGE)
        || is_readable(address)
}

fn address_length_at(length: usize) -> usize {
    if can_load(length) {
        // SAFETY: the word was just found readable.
        unsafe { (length as *const SocketAddressLength).read_unaligned() as usize }
    } else {
        0
    }
}

/// The kernel replaces the buffer's length with the address's, which may be larger.
pub fn before_sender(call: &mut Call) {
    call.slots[slot::SCRATCH] = if call.argument(SENDER) == 0 { 0 } else { sender_length(call) };
}

/// Like [`before_sender`], for the address in a message's header.
pub fn before_message(call: &mut Call) {
    let length = call.argument(1).wrapping_add(MessageHeader::NAME_LENGTH_OFFSET);
    call.slots[slot::SCRATCH] = address_length_at(length);
}

pub fn after(call: &Call, rule: Rule, bytes: usize) {
    match rule {
        Rule::Receive if is_discarded(call, call.argument(3)) => {}
        Rule::Receive => call.check_data(Write, call.argument(1), bytes.min(call.argument(2))),
        Rule::Vectors(direction) => {
            check_vectors(call, direction, call.argument(1), call.argument(2), bytes)
        }
        Rule::Message(direction) => {
            call.check(Read, call.argument(1), size_of::<MessageHeader>());
            // SAFETY: the call succeeded with this header.
            let header = unsafe { (call.argument(1) as *const MessageHeader).read_unaligned() };
            check_message(call, direction, header, call.argument(2), bytes);
            let (name, size) = header.name();
            let room = if direction == Write { call.slots[slot::SCRATCH] } else { size };
            call.check(direction, name, size.min(room));
        }
        Rule::GrownLine => {
            // SAFETY: the call succeeded with this pointer to its buffer.
            call.check(
                Write,
                unsafe { (call.argument(0) as *const usize).read_unaligned() },
                bytes + 1,
            );
        }
        _ if call.slots[slot::SCRATCH] > 0 => {
            call.check(
                Write,
                call.argument(SENDER),
                sender_length(call).min(call.slots[slot::SCRATCH]),
            );
        }
        _ => {}
    }
}

/// Checks the buffers of a message that has moved `bytes` under these flags.
pub fn check_message(
    call: &Call,
    direction: Direction,
    header: MessageHeader,
    flags: usize,
    bytes: usize,
) {
    let bytes = if direction == Write && is_discarded(call, flags) { 0 } else { bytes };
    let ((vectors, count), (control, size)) = (header.vectors(), header.control_data());
    check_vectors(call, direction, vectors, count, bytes);
    call.check(direction, control, size);
}

/// Whether the call dropped the bytes that it received, rather than store them.
fn is_discarded(call: &Call, flags: usize) -> bool {
    // SAFETY: the call has just succeeded with this descriptor.
    unsafe { discards_received(call.argument(0) as c_int, flags as c_int) }
}

/// Checks the path in argument 0, unless it leads into memory that cannot be read.
pub fn check_path(call: &Call, pointer: Argument, result: usize) {
    let failure = if call.function.signature.starts_with('p') { 0 } else { usize::MAX };
    let was_read = result != failure || errno::get() == errno::NOT_FOUND;
    let (path, limit) = (call.text(pointer), LONGEST_PATH);
    if result != failure && may_have_overwritten(call, pointer, result) {
        return;
    }
    // A path lies on one page or on two.
    let on_first_page = PAGE - path.address() % PAGE;
    if was_read
        || is_readable(path.address())
            && (path.length(on_first_page) < on_first_page
                || is_readable(path.address() + on_first_page))
    {
        call.check_text(path, limit);
    }
}

/// Whether the call has put its result over the path, as `readlink` may. The terminator is then
/// gone.
fn may_have_overwritten(call: &Call, pointer: Argument, bytes: usize) -> bool {
    let path = call.text(pointer);
    call.function.rules.iter().any(|rule| {
        let Rule::Fill(buffer, ..) = *rule else { return false };
        let start = call.argument(buffer);
        let gap = start.saturating_sub(path.address());
        path.address() < start + bytes && path.length(gap) == gap
    })
}

fn check_vectors(
    call: &Call,
    direction: Direction,
    vectors: usize,
    count: usize,
    mut bytes: usize,
) {
    call.check(Read, vectors, count * size_of::<IoVector>());
    for index in 0..count {
        // SAFETY: the call succeeded with this array.
        let vector = unsafe { (vectors as *const IoVector).add(index).read_unaligned() };
        let (buffer, size) = vector.buffer();
        let used = size.min(bytes);
        call.check_data(direction, buffer, used);
        bytes -= used;
    }
}
