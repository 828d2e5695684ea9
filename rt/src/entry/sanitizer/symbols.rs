//! The calls of `<sanitizer/common_interface_defs.h>` that give names to addresses.

use std::ffi::{CStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::results::{store, store_text};
use crate::base::modules;
use crate::diagnosis::symbols::{self, sanitizer_listing};
use crate::memory::globals;
use crate::memory::object::Storage;

entry_point!("__sanitizer_symbolize_pc", 4, symbolize_code);
entry_point!("__wrap___sanitizer_symbolize_pc", 4, symbolize_code);
/// Stores a string for each call that is inlined at the address, innermost first.
unsafe extern "C" fn symbolize_code(
    return_address: usize,
    format: *const c_char,
    buffer: *mut u8,
    size: usize,
) {
    // SAFETY: the function's contract.
    let format = unsafe { CStr::from_ptr(format) }.to_string_lossy();
    let list = symbols::with_symbolizer(|symbolizer| {
        let frames = symbolizer.symbolize_if_wanted(&[return_address.max(1)], None);
        let shown = sanitizer_listing::shown_frames(&frames, None);
        let describe = |(number, frame)| sanitizer_listing::frame(&format, number, frame);
        shown.iter().enumerate().map(describe).collect::<Vec<_>>()
    });
    let list = list.filter(|list| !list.is_empty());
    // SAFETY: the function's contract.
    unsafe { store_list(buffer, size, &list.unwrap_or_else(|| vec!["<can't symbolize>".into()])) };
}

entry_point!("__sanitizer_symbolize_global", 4, symbolize_global);
entry_point!("__wrap___sanitizer_symbolize_global", 4, symbolize_global);
unsafe extern "C" fn symbolize_global(
    address: usize,
    format: *const c_char,
    buffer: *mut u8,
    size: usize,
) {
    // SAFETY: the function's contract.
    let format = unsafe { CStr::from_ptr(format) }.to_string_lossy();
    let object = globals::variable_near(address).filter(|object| object.range.contains(&address));
    let text = object.and_then(|object| {
        let Storage::Global(variable) = object.storage else { return None };
        let (file, line) = variable.site.rsplit_once(':').unzip();
        let line = line.and_then(|line| line.parse().ok()).unwrap_or(0);
        Some(sanitizer_listing::global(&format, variable.name, file.map(Path::new), line))
    });
    // SAFETY: the function's contract.
    unsafe { store_list(buffer, size, text.as_slice()) };
}

/// Stores strings one after another. An empty one ends the list, even if the buffer cuts that short.
///
/// # Safety
/// `buffer` is null, or has `size` bytes.
unsafe fn store_list(buffer: *mut u8, size: usize, list: &[String]) {
    let filled = list.iter().filter(|text| !text.is_empty());
    let mut bytes = filled.map(String::as_bytes).collect::<Vec<_>>().join(&0);
    bytes.truncate(size.saturating_sub(2));
    bytes.push(0);
    // SAFETY: the caller's promise.
    unsafe { store_text(buffer, size, &bytes) };
}

entry_point!("__sanitizer_get_module_and_offset_for_pc", 4, module_and_offset);
unsafe extern "C" fn module_and_offset(
    address: usize,
    path: *mut u8,
    path_size: usize,
    offset: Option<&mut usize>,
) -> c_int {
    let Some(image) = modules::image_at(address, None) else { return 0 };
    // SAFETY: the function's contract.
    unsafe { store_text(path, path_size, image.display_path().as_os_str().as_bytes()) };
    store(offset, address.wrapping_sub(image.bias));
    1
}
