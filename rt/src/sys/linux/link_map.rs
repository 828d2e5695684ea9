//! Reads the loader's list of images, and their symbol tables, as a debugger would.
//!
//! Unlike `dlsym`, this takes no lock, calls no `malloc` and leaves the program's `dlerror` alone.

use std::ffi::{CStr, c_char};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use coretrace_abi::layout::RUNTIME_SHARED;
use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym};
use object::elf;

use super::memory::is_readable;
use super::symbol_table::{Index, Name, SymbolTable};

pub const C_LIBRARY: &str = "libc.so.6";

/// Ends a walk that has strayed into freed memory.
const MOST_IMAGES: usize = 1 << 14;

/// How many entries are known to stay, and so can be read without asking the kernel.
static STAYING: AtomicUsize = AtomicUsize::new(0);

/// The public start of glibc's `struct link_map`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Entry {
    /// What the loader added to the addresses in the file.
    pub bias: usize,
    pub name: *const c_char,
    dynamic_section: usize,
    next: usize,
}

/// The images in the order of loading, starting with the executable. Another thread may be
/// unloading one, so look inside only those that are known to stay.
pub fn entries() -> impl Iterator<Item = Entry> {
    let mut staying = STAYING.load(Relaxed);
    let mut read = move |address: usize| {
        let stays = staying > 0 && address != 0;
        staying = staying.saturating_sub(1);
        let is_there = stays
            || address.is_multiple_of(align_of::<Entry>())
                && is_readable(address)
                && is_readable(address + size_of::<Entry>() - 1);
        // SAFETY: just checked, and any bits make an entry.
        is_there.then(|| unsafe { (address as *const Entry).read_volatile() })
    };
    let debug = weak_address!("_r_debug") as *const [usize; 2];
    // SAFETY: `struct r_debug` starts with its version and the list's head.
    let first = unsafe { debug.as_ref() }.and_then(|&[_, head]| read(head));
    std::iter::successors(first, move |entry| read(entry.next)).take(MOST_IMAGES)
}

/// How many images the process started with, which are never unloaded. The first call decides, so
/// start-up makes one.
pub fn count_first_entries() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        let count = entries().count();
        STAYING.store(if is_before_c_library() { count } else { 0 }, Relaxed);
        count
    });
    *COUNT
}

/// Whether the runtime's symbols hide the C library's, as they do unless it was loaded later.
pub fn is_before_c_library() -> bool {
    // SAFETY: the C library is loaded at start-up, so it and all images before it stay.
    let first = entries().find(|entry| entry.is_own() || unsafe { entry.is_named(C_LIBRARY) });
    first.is_some_and(Entry::is_own)
}

/// Where a call would lead if a runtime that is before the C library did not define the function.
pub fn next_definition(name: &CStr) -> Option<usize> {
    let later = entries().take(count_first_entries()).skip_while(|entry| !entry.is_own()).skip(1);
    // SAFETY: these images stay. A runtime that was preloaded into a checked executable stays idle.
    unsafe { later.filter(|entry| !entry.is_named(RUNTIME_SHARED)).find_map(|e| e.symbol(name)) }
}

/// Points `slot` at the function that ours of this name hides, if there is one.
pub fn redirect_to_next(slot: &AtomicPtr<()>, name: &CStr) {
    if let Some(address) = next_definition(name) {
        // Either value is a whole function, so there is nothing to order.
        slot.store(address as _, Relaxed);
    }
}

/// The C library's own functions, whatever else has their names.
pub struct Originals([Option<Entry>; 3]);

impl Originals {
    pub fn find() -> Originals {
        // In a namespace of `dlmopen`, the listed C library is not the one that we use.
        let is_listed = entries().any(Entry::is_own);
        // SAFETY: each search ends at a library that is loaded with the runtime at the latest.
        unsafe {
            let named =
                |soname| is_listed.then(|| entries().find(|entry| entry.is_named(soname)))?;
            let main = named(C_LIBRARY);
            // Before glibc 2.34, some of the functions were in libraries of their own.
            let is_split = main.is_some_and(|main| main.symbol(c"dlsym").is_none());
            let part = |soname| is_split.then(|| named(soname))?;
            Originals([main, part("libpthread.so.0"), part("libdl.so.2")])
        }
    }

    /// A static link has no tables to search, so there it is `unwrapped`: the address of
    /// `__real_NAME`, which is zero unless `--wrap` gave it one.
    pub fn function(&self, name: &CStr, unwrapped: usize) -> Option<usize> {
        // SAFETY: the C library is never unloaded.
        let found = self.0.iter().flatten().find_map(|library| unsafe { library.symbol(name) });
        found.or((unwrapped != 0).then_some(unwrapped))
    }
}

/// The function of this name in the first image that has one, whichever scope it was loaded into.
///
/// # Safety
/// No image is unloaded meanwhile.
pub unsafe fn first_definition(name: &CStr) -> Option<usize> {
    // SAFETY: the caller's promise.
    entries().find_map(|entry| unsafe { entry.symbol(name) })
}

/// The unsafe methods need an image that stays loaded.
impl Entry {
    /// The entry of the image that `dl_iterate_phdr` describes so, if that has a dynamic section.
    pub fn described_by(info: &libc::dl_phdr_info, headers: &[Elf64_Phdr]) -> Option<Entry> {
        let section = headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC)?;
        let (bias, name) = (info.dlpi_addr as usize, info.dlpi_name);
        let dynamic_section = bias.wrapping_add(section.p_vaddr as usize);
        Some(Entry { bias, name, dynamic_section, next: 0 })
    }

    /// Whether the image holds this copy of the runtime.
    fn is_own(self) -> bool {
        self.dynamic_section == weak_address!("_DYNAMIC")
    }

    unsafe fn value(self, tag: elf::DynamicTag) -> Option<usize> {
        let (tag, section) = (tag.0 as usize, self.dynamic_section as *const [usize; 2]);
        // SAFETY: the section is a list of tags and values, which a zero tag ends.
        let rows =
            (0..).map_while(|row| (!section.is_null()).then(|| unsafe { *section.add(row) }));
        rows.take_while(|row| row[0] != 0).find(|row| row[0] == tag).map(|row| row[1])
    }

    unsafe fn table<T>(self, tag: elf::DynamicTag) -> Option<*const T> {
        // SAFETY: the caller's promise.
        let address = unsafe { self.value(tag) }?;
        // The loader adds the bias in place, unless the section is read-only.
        Some(if address < self.bias { address.wrapping_add(self.bias) } else { address } as _)
    }

    unsafe fn text(self, offset: usize) -> Option<&'static CStr> {
        // SAFETY: offsets come from the image's own tables.
        unsafe { Some(CStr::from_ptr(self.table::<c_char>(elf::DT_STRTAB)?.add(offset))) }
    }

    pub unsafe fn soname(self) -> Option<&'static str> {
        // SAFETY: the caller's promise.
        unsafe { self.text(self.value(elf::DT_SONAME)?) }?.to_str().ok()
    }

    unsafe fn is_named(self, soname: &str) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.soname() == Some(soname) }
    }

    pub unsafe fn symbols(self) -> Option<SymbolTable> {
        // SAFETY: the caller's promise.
        unsafe {
            let old_index = || self.table(elf::DT_HASH).map(Index::Old);
            Some(SymbolTable {
                bias: self.bias,
                symbols: self.table::<Elf64_Sym>(elf::DT_SYMTAB)?.cast_mut(),
                names: self.table(elf::DT_STRTAB)?,
                versions: self.table(elf::DT_VERSYM),
                index: self.table(elf::DT_GNU_HASH).map(Index::Gnu).or_else(old_index)?,
            })
        }
    }

    /// The address of a function that the image defines.
    unsafe fn symbol(self, name: &CStr) -> Option<usize> {
        // SAFETY: the caller's promise.
        unsafe { self.symbols() }?
            .definition(Name::new(name.to_bytes()))
            .map(|(address, _)| address)
    }

    /// The relocations of its data, less the leading ones that name no symbol, and those of its PLT.
    pub unsafe fn relocations(self) -> [&'static [Elf64_Rela]; 2] {
        // SAFETY: the caller's promise. The section states each table's size.
        unsafe {
            let list = |start, size| {
                let count = self.value(size)? / size_of::<Elf64_Rela>();
                (count > 0).then_some(())?;
                Some(std::slice::from_raw_parts(self.table(start)?, count))
            };
            let skipped = self.value(elf::DT_RELACOUNT).unwrap_or(0);
            let of_data = list(elf::DT_RELA, elf::DT_RELASZ).and_then(|all| all.get(skipped..));
            [of_data, list(elf::DT_JMPREL, elf::DT_PLTRELSZ)].map(Option::unwrap_or_default)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `memcpy` is an indirect function, and `realpath` has an old version too.
    #[test]
    fn functions_are_where_the_loader_finds_them() {
        for name in [c"malloc", c"memcpy", c"realpath", c"no_such_function"] {
            // SAFETY: the name is a C string.
            let expected = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) } as usize;
            assert_eq!(next_definition(name).unwrap_or(0), expected, "{name:?}");
            assert_eq!(Originals::find().function(name, 0).unwrap_or(0), expected, "{name:?}");
        }
    }
}
