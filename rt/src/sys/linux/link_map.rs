//! Reads the loader's list of images, and their symbol tables, as a debugger would.
//!
//! Unlike `dlsym`, this takes no lock, calls no `malloc` and leaves the program's `dlerror` alone.

use std::ffi::{CStr, c_char};
use std::sync::LazyLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::layout::RUNTIME_SHARED;
use libc::Elf64_Sym;
use object::elf;

use super::memory::is_readable;

const C_LIBRARY: &str = "libc.so.6";

/// Ends a walk that has strayed into freed memory.
const MOST_IMAGES: usize = 1 << 14;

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
    let read = |address: usize| {
        let is_there = address.is_multiple_of(align_of::<Entry>())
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
    static COUNT: LazyLock<usize> = LazyLock::new(|| entries().count());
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

/// The shared C library's bias, and a function that looks up its symbols.
pub fn c_library_symbols() -> Option<(usize, impl Fn(&CStr) -> Option<&'static Elf64_Sym>)> {
    // SAFETY: the C library is loaded at start-up, so it and all images before it stay.
    unsafe {
        let c_library = entries().find(|entry| entry.is_named(C_LIBRARY))?;
        Some((c_library.bias, move |name: &CStr| c_library.definition(name)))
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
            let is_split = main.is_some_and(|main| main.definition(c"dlsym").is_none());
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

    unsafe fn is_named(self, soname: &str) -> bool {
        // SAFETY: the caller's promise.
        let own = unsafe { self.value(elf::DT_SONAME).and_then(|offset| self.text(offset)) };
        own.is_some_and(|own| own.to_bytes() == soname.as_bytes())
    }

    /// The default version of a symbol that the image defines.
    unsafe fn definition(self, name: &CStr) -> Option<&'static Elf64_Sym> {
        const OLD_VERSION: u16 = 0x8000;
        // SAFETY: the tables are trusted as far as the loader trusts them.
        unsafe {
            let symbols = self.table::<Elf64_Sym>(elf::DT_SYMTAB)?;
            let versions = self.table::<u16>(elf::DT_VERSYM);
            self.candidates(name)?.find_map(|index| {
                let symbol = &*symbols.add(index);
                let is_old = versions.is_some_and(|all| *all.add(index) & OLD_VERSION != 0);
                (symbol.st_shndx != 0 && !is_old && self.text(symbol.st_name as usize)? == name)
                    .then_some(symbol)
            })
        }
    }

    /// The address of a function that the image defines.
    unsafe fn symbol(self, name: &CStr) -> Option<usize> {
        const INDIRECT_FUNCTION: u8 = 10;
        // SAFETY: the caller's promise. The value of an indirect function is its resolver.
        unsafe {
            let symbol = self.definition(name)?;
            let address = self.bias.wrapping_add(symbol.st_value as usize);
            if symbol.st_info & 0xf != INDIRECT_FUNCTION {
                return Some(address);
            }
            Some(std::mem::transmute::<usize, extern "C" fn() -> usize>(address)())
        }
    }

    /// The indexes of the symbols that may have this name.
    unsafe fn candidates(self, name: &CStr) -> Option<std::ops::Range<usize>> {
        // SAFETY: both sorts of hash table state their own sizes.
        unsafe {
            let Some(table) = self.table::<u32>(elf::DT_GNU_HASH) else {
                // The older sort is rare, and its second word counts the symbols.
                return Some(0..*self.table::<u32>(elf::DT_HASH)?.add(1) as usize);
            };
            let [bucket_count, first_hashed, filter_words] =
                table.cast::<[u32; 3]>().read().map(|word| word as usize);
            let buckets = table.add(4).cast::<usize>().add(filter_words).cast::<u32>();
            let bucket = (elf::gnu_hash(name.to_bytes()) as usize).checked_rem(bucket_count)?;
            let first = Some(*buckets.add(bucket) as usize).filter(|&first| first != 0)?;
            let ends_chain = |index| *buckets.add(bucket_count + index - first_hashed) & 1 != 0;
            Some(first..(first..).find(|&index| ends_chain(index))? + 1)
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
