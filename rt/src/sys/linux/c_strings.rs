//! The C library's own idea of a string's length, and of a character's case and encoding.

use std::ffi::c_int;

pub const WIDE_CHARACTER_SIZE: usize = size_of::<libc::wchar_t>();

/// `MB_LEN_MAX`: no character of any locale takes more bytes.
const LONGEST_CHARACTER: usize = 16;

/// An `mbstate_t`, which starts as zeros.
type ShiftState = [u32; 2];

unsafe extern "C" {
    fn wcsnlen(text: *const libc::wchar_t, limit: usize) -> usize;
    fn __mbrtowc(
        wide: *mut libc::wchar_t,
        bytes: *const u8,
        size: usize,
        state: &mut ShiftState,
    ) -> isize;
    fn __wcrtomb_chk(
        bytes: *mut u8,
        wide: libc::wchar_t,
        state: &mut ShiftState,
        room: usize,
    ) -> isize;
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

/// How many wide characters a multibyte string gives before its first invalid character, or its end.
///
/// # Safety
/// The string is readable that far.
pub unsafe fn widened_before_error(mut address: usize) -> usize {
    let (mut state, mut wide) = (ShiftState::default(), 0);
    let next = || {
        // SAFETY: the call reads no further than the end of one character.
        let size = unsafe { __mbrtowc(&mut wide, address as _, LONGEST_CHARACTER, &mut state) };
        (size > 0).then(|| address += size as usize)
    };
    std::iter::from_fn(next).count()
}

/// How many bytes a wide string gives before its first invalid character, or its end.
///
/// # Safety
/// The string is readable that far.
pub unsafe fn narrowed_before_error(address: usize) -> usize {
    let (mut state, mut bytes) = (ShiftState::default(), [0; LONGEST_CHARACTER]);
    let size_of_character = |index| {
        // SAFETY: the caller vouches for the string.
        let wide = unsafe { (address as *const libc::wchar_t).add(index).read_unaligned() };
        // SAFETY: the array has the room that the call is told.
        let size = unsafe { __wcrtomb_chk(bytes.as_mut_ptr(), wide, &mut state, bytes.len()) };
        usize::try_from(size).ok().filter(|_| wide != 0)
    };
    (0..).map_while(size_of_character).sum()
}
