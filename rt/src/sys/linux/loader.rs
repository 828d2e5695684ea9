//! What the dynamic loader knows.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use super::find_object::{Object, find_object};
pub use super::link_map::is_before_c_library;
use super::link_map::{self, Originals};
use super::memory::PAGE;
use super::memory_map;

/// An executable or shared library in memory.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Image {
    /// The executable has no path here.
    pub path: Option<PathBuf>,
    /// What the loader added to the addresses in the file.
    pub bias: usize,
    pub range: Range<usize>,
}

impl Image {
    /// A path that opens the image's file.
    pub fn file(&self) -> PathBuf {
        self.path.clone().unwrap_or_else(|| executable_file(self.range.start))
    }

    pub fn display_path(&self) -> PathBuf {
        let file = self.file();
        if file.starts_with("/proc") && file.ends_with("exe") {
            file.read_link().unwrap_or_default()
        } else {
            file
        }
    }
}

/// The file of the executable whose first address is `start`. After `ld.so ./program`, the file
/// that the kernel executed is the loader, and only the mappings name the program.
fn executable_file(start: usize) -> PathBuf {
    static FILE: OnceLock<PathBuf> = OnceLock::new();
    let executed = || PathBuf::from(OsStr::from_bytes(super::procfs::executable().to_bytes()));
    // SAFETY: this only reads the auxiliary vector.
    if unsafe { libc::getauxval(libc::AT_BASE) } != 0 {
        return executed();
    }
    // The kernel loaded no interpreter, so it executed either a static program or the loader.
    FILE.get().cloned().unwrap_or_else(|| {
        let Some(mapped) = memory_map::file_at(start) else { return executed() };
        let is_static = std::fs::read_link(executed()).is_ok_and(|file| file == mapped);
        let file = if is_static { executed() } else { mapped };
        _ = FILE.set(file.clone());
        file
    })
}

struct Segment {
    range: Range<usize>,
    is_data: bool,
}

/// Calls `visit` with the loader's description of each image and its program headers, until it
/// returns true.
pub(super) fn find_description(
    mut visit: impl FnMut(&libc::dl_phdr_info, &[libc::Elf64_Phdr]) -> bool,
) {
    type Visit<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info, &[libc::Elf64_Phdr]) -> bool;

    unsafe extern "C" fn each(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes one image, and hands back the pointer given below.
        let (visit, info, headers) = unsafe {
            let info = &*info;
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (&mut *visit.cast::<Visit>(), info, headers)
        };
        visit(info, headers).into()
    }

    let mut visit: Visit = &mut visit;
    // SAFETY: `each` expects a `Visit`.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
}

/// Calls `visit` with each image's name, bias and loaded segments, until it returns true.
fn find_image(mut visit: impl FnMut(&OsStr, usize, Vec<Segment>) -> bool) {
    find_description(|info, segments| {
        // SAFETY: the loader's name for an image is a C string.
        let name = unsafe { CStr::from_ptr(info.dlpi_name) }.to_bytes();
        let bias = info.dlpi_addr as usize;
        let loaded = segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        let ranges = loaded.map(|segment| {
            let start = bias.wrapping_add(segment.p_vaddr as usize);
            Segment {
                range: start..start + segment.p_memsz as usize,
                is_data: segment.p_flags & libc::PF_W != 0,
            }
        });
        visit(OsStr::from_bytes(name), bias, ranges.collect())
    });
}

pub fn image_at(address: usize) -> Option<Image> {
    let mut found = None;
    find_image(|name, bias, segments| {
        if segments.iter().any(|segment| segment.range.contains(&address)) {
            let range = segments
                .into_iter()
                .map(|segment| segment.range)
                .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            // The program may change directory before a report needs the file.
            found = range.map(|range| Image { path: std::path::absolute(name).ok(), bias, range });
        }
        found.is_some()
    });
    found
}

/// Finds an image without the loader's lock, which a forked child can inherit from a thread that it
/// lacks. The range may be only a part of the image.
pub fn image_without_lock(address: usize) -> Option<Image> {
    let Object { range, bias, name, .. } = find_object(address)?;
    Some(Image { path: std::path::absolute(OsStr::from_bytes(name.to_bytes())).ok(), bias, range })
}

/// The function of this name in any image, even one that was loaded with `RTLD_LOCAL`.
pub fn any_function(name: &CStr) -> Option<usize> {
    let mut found = None;
    find_image(|_, _, _| {
        // SAFETY: the loader holds the lock that unloading needs, for as long as it calls us.
        found = unsafe { super::link_map::first_definition(name) };
        true
    });
    found
}

/// The globals of every image.
pub fn data_segments() -> Vec<Range<usize>> {
    let mut all = Vec::new();
    find_image(|_, _, segments| {
        all.extend(segments.into_iter().filter(|segment| segment.is_data).map(|data| data.range));
        false
    });
    all
}

/// The calling thread's thread-locals that lie beside its control block, and not on the heap.
pub fn own_static_tls() -> Vec<Range<usize>> {
    let (mut blocks, mut reach) = (Vec::new(), PAGE);
    find_description(|info, headers| {
        for header in headers.iter().filter(|header| header.p_type == libc::PT_TLS) {
            let start = info.dlpi_tls_data as usize;
            blocks.push(start..start + header.p_memsz as usize);
            reach += (header.p_memsz + header.p_align) as usize;
        }
        false
    });
    blocks.retain(|block| block.start.abs_diff(crate::sys::cpu::thread_pointer()) <= reach);
    blocks
}

/// Whether the image at `address` was surely loaded with the process, and so has static TLS.
pub fn is_loaded_at_start(address: usize) -> bool {
    find_object(address).is_some_and(|image| {
        let mut first = link_map::entries().take(link_map::count_first_entries());
        image.name.is_empty()
            || link_map::is_before_c_library() && first.any(|entry| entry.bias == image.bias)
    })
}

/// The addresses of the loader itself, found without its lock. A static link has none.
pub fn own_range() -> Option<Range<usize>> {
    // SAFETY: any key may be asked for.
    let base = unsafe { libc::getauxval(libc::AT_BASE) } as usize;
    find_object(base).map(|object| object.range)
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
    let path = CString::new(image_at(address)?.path?.as_os_str().as_bytes()).ok()?;
    // Looked up, since naming it would make every static link warn.
    let open = Originals::find().function(c"dlopen", 0)?;
    // SAFETY: that is the signature of `dlopen`. The library stays loaded while its code is our caller.
    let symbol = unsafe {
        let open: extern "C" fn(*const c_char, c_int) -> *mut c_void = std::mem::transmute(open);
        let handle = open(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let symbol = (!handle.is_null()).then(|| libc::dlsym(handle, name.as_ptr()))?;
        libc::dlclose(handle);
        symbol
    };
    (!symbol.is_null()).then_some(symbol as usize)
}

/// The definition of `name` that ours hides, if the program was linked dynamically.
pub fn next_definition(name: &CStr) -> Option<usize> {
    // `dlsym` would allocate in a static link.
    if is_static() {
        return None;
    }
    // It also discards the program's pending `dlerror`, and before glibc 2.34 it calls `calloc`.
    // So it is asked only by a runtime that came late, and never about the C library's functions.
    if is_before_c_library() {
        return link_map::next_definition(name);
    }
    Originals::find().function(name, 0).or_else(|| next_symbol(name))
}

/// The C library's `pthread_create`, under an inner name that only a static link can see.
pub fn linked_pthread_create() -> Option<usize> {
    Some(weak_address!("__pthread_create_2_1")).filter(|&address| address != 0)
}

pub fn is_static() -> bool {
    linked_pthread_create().is_some()
}

fn next_symbol(name: &CStr) -> Option<usize> {
    // SAFETY: the name is a C string. Reading the error clears it, so the program never sees it.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        if symbol.is_null() {
            libc::dlerror();
        }
        (!symbol.is_null()).then_some(symbol as usize)
    }
}

pub fn is_in_c_library(address: usize) -> bool {
    c_library().is_some_and(|library| library.range.contains(&address))
}

/// Whether the address is in the C++ library, or in a library that has a copy of it inside.
pub fn is_in_cxx_library(address: usize) -> bool {
    let mut marks = [c"_ZSt17__throw_bad_allocv", c"_ZSt15get_new_handlerv"]
        .into_iter()
        .filter_map(next_definition);
    image_at(address).is_some_and(|image| marks.any(|mark| image.range.contains(&mark)))
}

/// Whether the image at `address` was loaded after the C library, whose symbols then hide its own.
pub fn is_behind_c_library(address: usize) -> bool {
    let mut is_behind = false;
    find_image(|_, _, segments| {
        let holds = |address| segments.iter().any(|segment| segment.range.contains(&address));
        is_behind = !holds(address) && holds(weak_address!("gnu_get_libc_version"));
        is_behind || holds(address)
    });
    is_behind
}

/// The C library's image, found without the loader's lock.
pub fn c_library_without_lock() -> Option<Image> {
    image_without_lock(weak_address!("gnu_get_libc_version"))
}

fn c_library() -> Option<Image> {
    image_at(weak_address!("gnu_get_libc_version"))
}
