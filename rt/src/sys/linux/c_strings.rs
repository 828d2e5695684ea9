//! The C library's own idea of a string's length and of a character's case.

use std::ffi::c_int;

pub const WIDE_CHARACTER_SIZE: usize = size_of::<libc::wchar_t>();

unsafe extern "C" {
    fn wcsnlen(text: *const libc::wchar_t, limit: usize) -> usize;
    safe fn towlower(character: u32) -> u32;
}

/// The length of a string in characters, or `limit` if that is less.
///
/// # Safety
/// The string is readable up to its terminator or that limit.
#[inline]
pub unsafe fn length(address: usize, is_wide: bool, limit: usize) -> usize {
    // SAFETY: the caller vouches for the string.
    unsafe {
        if is_wide { wcsnlen(address as _, limit) } else { libc::strnlen(address as _, limit) }
    }
}

/// The lower-case form of a character in the program's locale.
#[inline]
pub fn lower_case(character: u32, is_wide: bool) -> u32 {
    if is_wide {
        return towlower(character);
    }
    // SAFETY: the value is that of an unsigned char.
    unsafe { libc::tolower(c_int::from(character as u8)) as u32 }
}
