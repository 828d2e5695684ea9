//! Scatter and gather I/O, and socket addresses. The structures are read only after the kernel has
//! accepted them.

use coretrace_abi::libc_calls::{Rule, slot};
use coretrace_abi::symbols::Direction::{self, Read, Write};
use libc::{iovec, msghdr, socklen_t};

use super::Call;
use crate::os::memory::is_readable;

const SENDER: u8 = 4;
const SENDER_LENGTH: u8 = 5;

fn sender_length(call: &Call) -> usize {
    let length = call.argument(SENDER_LENGTH);
    if is_readable(length) {
        // SAFETY: the word was just found readable.
        unsafe { (length as *const socklen_t).read_unaligned() as usize }
    } else {
        0
    }
}

/// The kernel replaces the buffer's length with the address's, which may be larger.
pub fn before_sender(call: &mut Call) {
    call.slots[slot::SCRATCH] = if call.argument(SENDER) == 0 { 0 } else { sender_length(call) };
}

pub fn after(call: &Call, rule: Rule, bytes: usize) {
    match rule {
        Rule::Vectors(direction) => {
            check_vectors(call, direction, call.argument(1), call.argument(2), bytes)
        }
        Rule::Message(direction) => {
            call.check(Read, call.argument(1), size_of::<msghdr>());
            // SAFETY: the call succeeded with this header.
            let header = unsafe { (call.argument(1) as *const msghdr).read_unaligned() };
            check_vectors(call, direction, header.msg_iov as usize, header.msg_iovlen, bytes);
            call.check(direction, header.msg_control as usize, header.msg_controllen);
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

fn check_vectors(
    call: &Call,
    direction: Direction,
    vectors: usize,
    count: usize,
    mut bytes: usize,
) {
    call.check(Read, vectors, count * size_of::<iovec>());
    for index in 0..count {
        // SAFETY: the call succeeded with this array.
        let vector = unsafe { (vectors as *const iovec).add(index).read_unaligned() };
        let used = vector.iov_len.min(bytes);
        call.check(direction, vector.iov_base as usize, used);
        bytes -= used;
    }
}
