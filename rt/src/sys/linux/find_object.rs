//! Finds the image that holds an address, with no lock and no allocation.

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::slice;

use libc::{Elf64_Ehdr, Elf64_Phdr};

use super::link_map::{self, Entry};
use super::memory::{PAGE, is_readable};

/// It is valid while the image stays loaded.
pub struct Object {
    /// It may be only a part of the image.
    pub range: Range<usize>,
    pub bias: usize,
    /// The name is empty for the executable.
    pub name: &'static CStr,
    /// The address of `.eh_frame_hdr`.
    pub unwind_index: Option<usize>,
}

/// glibc's `struct dl_find_object`.
#[derive(Default)]
#[repr(C)]
struct Found {
    flags: usize,
    start: usize,
    end: usize,
    link_map: usize,
    eh_frame_hdr: usize,
    reserved: [usize; 7],
}

/// Works only once constructors have begun.
pub fn find_object(address: usize) -> Option<Object> {
    type Find = extern "C" fn(usize, &mut Found) -> c_int;
    let symbol = weak_address!("_dl_find_object");
    // SAFETY: that is the function's signature, and zero is `None`.
    let find: Option<Find> = unsafe { std::mem::transmute(symbol) };
    // glibc has the function from 2.35 on.
    let Some(find) = find else { return search_images(address) };
    let mut found = Found::default();
    (find(address, &mut found) == 0).then(|| {
        // SAFETY: the loader has just returned this link map, and its name is a C string.
        let (bias, name) = unsafe {
            let entry = &*(found.link_map as *const Entry);
            (entry.bias, CStr::from_ptr(entry.name))
        };
        let unwind_index = Some(found.eh_frame_hdr).filter(|&index| index != 0);
        Object { range: found.start..found.end, bias, name, unwind_index }
    })
}

/// Finds the image without the loader's help. Of the libraries, it reads only the one that starts
/// last before the address, since another thread may be unloading any other.
fn search_images(address: usize) -> Option<Object> {
    let bias = link_map::entries().next().map_or(0, |executable| executable.bias);
    describe(executable_segments(), bias, address).or_else(|| {
        let earlier = link_map::entries().skip(1).filter(|library| library.bias <= address);
        let library = earlier.max_by_key(|library| library.bias)?;
        let object = describe(library_segments(library.bias)?, library.bias, address)?;
        // SAFETY: the library holds the address, so it is loaded, and its name is a C string.
        Some(Object { name: unsafe { CStr::from_ptr(library.name) }, ..object })
    })
}

fn executable_segments() -> &'static [Elf64_Phdr] {
    // SAFETY: the kernel says where the executable's program headers are.
    unsafe {
        slice::from_raw_parts(
            libc::getauxval(libc::AT_PHDR) as _,
            libc::getauxval(libc::AT_PHNUM) as _,
        )
    }
}

/// Linkers put a library's headers at its address zero.
fn library_segments(start: usize) -> Option<&'static [Elf64_Phdr]> {
    if !start.is_multiple_of(PAGE) || !is_readable(start) {
        return None;
    }
    // SAFETY: both the header and the table after it are in the page that was just checked.
    unsafe {
        let header = &*(start as *const Elf64_Ehdr);
        let (offset, count) = (header.e_phoff as usize, usize::from(header.e_phnum));
        let fits =
            offset == size_of::<Elf64_Ehdr>() && offset + count * size_of::<Elf64_Phdr>() <= PAGE;
        (header.e_ident.starts_with(b"\x7fELF") && fits)
            .then(|| slice::from_raw_parts((start + offset) as _, count))
    }
}

/// Describes the image, if one of its segments holds the address. The name is left empty.
fn describe(segments: &[Elf64_Phdr], bias: usize, address: usize) -> Option<Object> {
    let ranges = |kind| {
        segments.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
            let start = bias.wrapping_add(segment.p_vaddr as usize);
            start..start + segment.p_memsz as usize
        })
    };
    ranges(libc::PT_LOAD).find(|range| range.contains(&address))?;
    let range = ranges(libc::PT_LOAD).next()?.start..ranges(libc::PT_LOAD).next_back()?.end;
    let unwind_index = ranges(libc::PT_GNU_EH_FRAME).next().map(|index| index.start);
    Some(Object { range, bias, name: c"", unwind_index })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_agrees_with_the_loader() {
        let (own, c_librarys) = (describe as *const () as usize, libc::exit as *const () as usize);
        let essence = |object: Object| (object.bias, object.name, object.unwind_index);
        for (address, is_in_image) in
            [(own, true), (c_librarys, true), (8, false), (crate::sys::cpu::stack_pointer(), false)]
        {
            let found = search_images(address).map(essence);
            assert_eq!(found.is_some(), is_in_image);
            assert_eq!(found, find_object(address).map(essence));
        }
    }
}
