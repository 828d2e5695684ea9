//! What the flags and structs mean that the program hands to the C library.

use std::ffi::c_int;
use std::os::fd::BorrowedFd;

use rustix::net::{SocketType, ipproto, sockopt};

pub const POLL_ENTRY_SIZE: usize = size_of::<libc::pollfd>();

pub type SocketAddressLength = libc::socklen_t;

/// Whether `mmap` with these flags replaces whatever is at its address.
pub fn maps_at_fixed_address(flags: c_int) -> bool {
    flags & libc::MAP_FIXED != 0
}

/// Whether `mmap` with these flags makes plain memory, which no file, other process or fixed address
/// can tell from any other.
pub fn maps_plain_memory(flags: c_int) -> bool {
    const HINTS: c_int = libc::MAP_NORESERVE | libc::MAP_POPULATE | libc::MAP_STACK;
    flags & !HINTS == libc::MAP_PRIVATE | libc::MAP_ANONYMOUS
}

/// Which thread-locals the child of a `clone` runs with.
pub enum ChildThreadLocals {
    /// It has a copy of the parent's memory, or the parent waits while it runs.
    Exclusive,
    /// It uses the parent's, while the parent runs too.
    Shared,
    /// The program has laid them out itself.
    Foreign,
}

impl ChildThreadLocals {
    pub fn of_clone(flags: c_int) -> ChildThreadLocals {
        if flags & libc::CLONE_VM == 0 {
            ChildThreadLocals::Exclusive
        } else if flags & libc::CLONE_SETTLS != 0 {
            ChildThreadLocals::Foreign
        } else if flags & libc::CLONE_VFORK == 0 {
            ChildThreadLocals::Shared
        } else {
            ChildThreadLocals::Exclusive
        }
    }
}

/// One buffer of scatter or gather I/O.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct IoVector(libc::iovec);

impl IoVector {
    /// The buffer's address and size.
    pub fn buffer(self) -> (usize, usize) {
        (self.0.iov_base as usize, self.0.iov_len)
    }
}

/// The argument of `sendmsg` and `recvmsg`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct MessageHeader(libc::msghdr);

impl MessageHeader {
    /// Where in a header the length of the peer's address lies.
    pub const NAME_LENGTH_OFFSET: usize = std::mem::offset_of!(libc::msghdr, msg_namelen);

    /// Where the peer's address is, and its size. The kernel cuts off one that is too long to be any.
    pub fn name(self) -> (usize, usize) {
        let size = (self.0.msg_namelen as usize).min(size_of::<libc::sockaddr_storage>());
        (self.0.msg_name as usize, size)
    }

    /// The address of the [`IoVector`]s, and their count.
    pub fn vectors(self) -> (usize, usize) {
        (self.0.msg_iov as usize, self.0.msg_iovlen)
    }

    /// The address and size of the ancillary data.
    pub fn control_data(self) -> (usize, usize) {
        (self.0.msg_control as usize, self.0.msg_controllen)
    }
}

/// Whether receiving with these flags drops the bytes that it counts. TCP does that for `MSG_TRUNC`,
/// while other sockets still fill the buffer.
///
/// # Safety
/// The descriptor is open.
pub unsafe fn discards_received(socket: c_int, flags: c_int) -> bool {
    // SAFETY: the caller vouches for the descriptor.
    let socket = unsafe { BorrowedFd::borrow_raw(socket) };
    flags & (libc::MSG_TRUNC | libc::MSG_ERRQUEUE) == libc::MSG_TRUNC
        && sockopt::socket_type(socket) == Ok(SocketType::STREAM)
        && matches!(sockopt::socket_protocol(socket), Ok(Some(ipproto::TCP | ipproto::MPTCP)))
}

/// The position of a `FILE`, unless it has none, as with a pipe.
///
/// # Safety
/// The stream is open.
pub unsafe fn stream_position(stream: usize) -> Option<usize> {
    unsafe extern "C" {
        fn _IO_ftell(stream: *mut libc::FILE) -> libc::c_long;
    }
    // SAFETY: the caller vouches for the stream.
    usize::try_from(unsafe { _IO_ftell(stream as _) }).ok()
}
