//! The fields and flags that say how much of the program's memory a library call touches.

use std::ffi::{c_int, c_uint};
use std::mem::offset_of;

use coretrace_abi::target::LibcStruct;

use super::c_arguments::MessageHeader;

/// Where a `dirent` keeps its length, which is a `u16`.
pub const DIRECTORY_ENTRY_LENGTH: usize = offset_of!(libc::dirent, d_reclen);

/// One element of the array that `sendmmsg` and `recvmmsg` take.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountedMessage {
    pub header: MessageHeader,
    pub bytes: c_uint,
}

const _: () = assert!(size_of::<CountedMessage>() == size_of::<libc::mmsghdr>());

/// glibc's `regex_t`, whose flags the `libc` crate keeps private.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CompiledPattern {
    _fields: [usize; 7],
    flags: u8,
}

const _: () = assert!(size_of::<CompiledPattern>() == size_of::<libc::regex_t>());

impl CompiledPattern {
    /// Whether it was compiled without `REG_NOSUB`, so that `regexec` stores where it matched.
    pub fn reports_matches(self) -> bool {
        const NO_SUB: u8 = if cfg!(target_endian = "little") { 1 << 4 } else { 1 << 3 };
        self.flags & NO_SUB == 0
    }
}

/// Whether `regexec` with these flags is told where its string ends, and so needs no terminator.
pub fn matches_within_range(flags: c_int) -> bool {
    flags & libc::REG_STARTEND != 0
}

/// Whether `setvbuf` with this mode uses the buffer that it is given.
pub fn uses_buffer(mode: c_int) -> bool {
    matches!(mode, libc::_IOFBF | libc::_IOLBF)
}

pub fn address_type(family: c_int) -> Option<LibcStruct> {
    match family {
        libc::AF_INET => Some(LibcStruct::InAddr),
        libc::AF_INET6 => Some(LibcStruct::In6Addr),
        _ => None,
    }
}

/// How many structs of data go with a capability header of this version.
pub fn capability_count(version: u32) -> usize {
    const VERSION_1: u32 = 0x1998_0330;
    if version == VERSION_1 { 1 } else { 2 }
}
