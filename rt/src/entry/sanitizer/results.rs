//! Fills the result parameters of C functions.

/// The caller may have passed null for a result that it does not want.
pub fn store<T>(place: Option<&mut T>, value: T) {
    if let Some(place) = place {
        *place = value;
    }
}

/// Stores as much of `text` as fits with a terminator.
///
/// # Safety
/// `buffer` is null, or has `size` bytes.
pub unsafe fn store_text(buffer: *mut u8, size: usize, text: &[u8]) {
    let Some(room) = size.checked_sub(1).filter(|_| !buffer.is_null()) else { return };
    let length = text.len().min(room);
    // SAFETY: the text and its terminator fit.
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr(), length);
        buffer.add(length).write(0);
    }
}
