//! What the dynamic loader knows.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// An executable or shared library in memory.
#[derive(Clone, PartialEq, Eq)]
pub struct Image {
    /// `None` for the executable.
    pub path: Option<PathBuf>,
    /// What the loader added to the addresses in the file.
    pub bias: usize,
    pub range: Range<usize>,
}

impl Image {
    /// A path that opens the image's file.
    pub fn file(&self) -> PathBuf {
        self.path.clone().unwrap_or_else(|| "/proc/self/exe".into())
    }

    pub fn display_path(&self) -> PathBuf {
        self.path.clone().or_else(|| std::env::current_exe().ok()).unwrap_or_default()
    }
}

pub fn image_at(address: usize) -> Option<Image> {
    struct Search(usize, Option<Image>);

    unsafe extern "C" fn visit(
        info: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes one image, and hands back the pointer given below.
        let (search, bias, name, segments) = unsafe {
            let info = &*info;
            let segments = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let name = CStr::from_ptr(info.dlpi_name).to_bytes();
            (&mut *search.cast::<Search>(), info.dlpi_addr as usize, name, segments)
        };
        let loaded = segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        let ranges = loaded.map(|segment| {
            let start = bias.wrapping_add(segment.p_vaddr as usize);
            start..start + segment.p_memsz as usize
        });
        if ranges.clone().any(|range| range.contains(&search.0)) {
            let range = ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            // The program may change directory before a report needs the file.
            let path = std::path::absolute(OsStr::from_bytes(name)).ok();
            search.1 = range.map(|range| Image { path, bias, range });
        }
        search.1.is_some().into()
    }

    let mut search = Search(address, None);
    // SAFETY: `visit` expects a `Search`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

/// Whether `address` is the stub that a fixed-address executable gives a library's function, so
/// that pointers to the function compare equal everywhere.
pub fn is_import_stub(address: usize) -> bool {
    const WANT_SYMBOL_ENTRY: c_int = 1;
    let mut info = MaybeUninit::uninit();
    let mut symbol: *const libc::Elf64_Sym = std::ptr::null();
    // SAFETY: both results are writable, and a symbol that the loader returns is in a loaded table.
    unsafe {
        libc::dladdr1(address as _, info.as_mut_ptr(), (&raw mut symbol).cast(), WANT_SYMBOL_ENTRY);
        symbol.as_ref().is_some_and(|symbol| symbol.st_shndx == 0)
    }
}

/// Looks `name` up in the libraries that the code at `address` depends on.
pub fn symbol_seen_from(address: usize, name: &CStr) -> Option<usize> {
    const WANT_LINK_MAP: c_int = 2;
    let (mut info, mut handle) = (MaybeUninit::uninit(), std::ptr::null_mut());
    // SAFETY: both results are writable. In glibc a link map is the library's handle.
    let symbol = unsafe {
        libc::dladdr1(address as _, info.as_mut_ptr(), &mut handle, WANT_LINK_MAP);
        libc::dlsym(handle, name.as_ptr())
    };
    (!symbol.is_null()).then_some(symbol as usize)
}

/// The size of a block from the `malloc` that ours hides; zero if there is none.
pub fn glibc_usable_size(block: usize) -> usize {
    // SAFETY: this is the function's signature, and the block is our caller's.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"malloc_usable_size".as_ptr());
        let next: Option<extern "C" fn(usize) -> usize> = std::mem::transmute(next);
        next.map_or(0, |next| next(block))
    }
}
