//! Where a call leaves its return address and its caller's frame pointer.

/// The size of a frame record, which holds a saved frame pointer and then a return address.
pub const FRAME_RECORD: usize = 16;
/// How far below the stack pointer that its call left an entry point has its return address.
pub const RETURN_SLOT: usize = 8;

/// The alignment that `malloc` promises, which is that of `max_align_t`.
pub const MALLOC_ALIGNMENT: usize = 16;

/// Where the program called the runtime from. Entry points pass it after their own arguments.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Caller {
    pub return_address: usize,
    pub frame_pointer: usize,
}

impl Caller {
    /// The caller that these two words of a frame record name.
    #[inline(always)]
    pub fn from_frame_record([frame_pointer, return_address]: [usize; 2]) -> Caller {
        Caller { return_address: super::unsigned(return_address), frame_pointer }
    }
}

/// A [`Caller`] whose call has not yet returned, with the stack pointer that unwind tables need.
/// Only entry points make one, and it must not be kept after they return.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LiveCall {
    return_address: *const usize,
    frame_pointer: usize,
}

impl LiveCall {
    #[inline(always)]
    pub fn caller(self) -> Caller {
        // SAFETY: see the type's documentation.
        let return_address = unsafe { *self.return_address };
        Caller { return_address, frame_pointer: self.frame_pointer }
    }

    /// The stack pointer as it will be once the call has returned.
    #[inline(always)]
    pub fn stack_pointer(self) -> usize {
        self.return_address as usize + RETURN_SLOT
    }
}
