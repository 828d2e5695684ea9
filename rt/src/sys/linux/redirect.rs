//! Makes functions of the C library lead elsewhere, as if the library had defined them there.
//!
//! Changing its symbol table serves every later look-up: lazy binding, `dlopen` and `dlsym`. What the
//! loader has already bound is changed in place. Unlike an export of the same name, this displaces no
//! one else's definition, and offers the linker no function that the library lacks.

use std::ops::Range;

use coretrace_abi::libc_calls::DIRECT_CALL_TAG;
use libc::{Elf64_Phdr, Elf64_Rela};
use rustix::mm::{MprotectFlags, mprotect};

use super::Result;
use super::link_map::{self, Entry};
use super::loader::find_description;
use super::memory::page_size;
use super::native::relocation;
pub use super::symbol_table::Name;
use super::symbol_table::SymbolTable;

const WORD: usize = size_of::<usize>();

/// Before glibc 2.34, some functions were in the last two.
const C_LIBRARIES: [&str; 4] = [link_map::C_LIBRARY, "libm.so.6", "libpthread.so.0", "librt.so.1"];

/// The kernel's library, to which the C library leaves `time` and `gettimeofday`.
const KERNEL_LIBRARY: &str = "linux-vdso.so.1";

/// The address of a word, and its new value.
type Change = (usize, usize);

/// An image that stays loaded while this is in use.
#[derive(Clone, Copy)]
struct Image {
    entry: Entry,
    headers: &'static [Elf64_Phdr],
}

impl Image {
    /// Visits the images until `visit` returns true. None is unloaded meanwhile.
    fn find(mut visit: impl FnMut(Image) -> bool) {
        find_description(|info, headers| {
            // SAFETY: the headers last as long as the image.
            let headers = unsafe { &*std::ptr::from_ref(headers) };
            Entry::described_by(info, headers).is_some_and(|entry| visit(Image { entry, headers }))
        });
    }

    fn segments(self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(move |header| {
            let start = self.entry.bias.wrapping_add(header.p_vaddr as usize);
            (start..start + header.p_memsz as usize, header.p_flags)
        })
    }

    fn holds(self, address: usize) -> bool {
        self.segments(libc::PT_LOAD).any(|(range, _)| range.contains(&address))
    }

    fn code(self) -> impl Iterator<Item = Range<usize>> {
        self.segments(libc::PT_LOAD).filter(|it| it.1 & libc::PF_X != 0).map(|it| it.0)
    }

    /// The ranges that the loader has left unwritable, with their rights.
    fn protected(self) -> impl Iterator<Item = (Range<usize>, MprotectFlags)> {
        let relocated = self.segments(libc::PT_GNU_RELRO).map(|(range, _)| {
            (
                range.start / page_size() * page_size()..range.end / page_size() * page_size(),
                MprotectFlags::READ,
            )
        });
        let constant = self.segments(libc::PT_LOAD).filter(|it| it.1 & libc::PF_W == 0);
        // Some linkers put the symbols on the same pages as the code.
        relocated.chain(constant.map(|(range, flags)| {
            let mut rights = MprotectFlags::READ;
            rights.set(MprotectFlags::EXEC, flags & libc::PF_X != 0);
            (range, rights)
        }))
    }

    /// Makes the protected pages among `places` writable, or protects them again. The others are left
    /// alone, since pages of code may have a protection that this would lose, such as BTI.
    fn allow_writes(self, places: &Range<usize>, allows: bool) -> Result<()> {
        self.protected().try_for_each(|(range, mut rights)| {
            let (first, end) = (range.start.max(places.start), range.end.min(places.end));
            if first >= end {
                return Ok(());
            }
            let start = first / page_size() * page_size();
            rights.set(MprotectFlags::WRITE, allows);
            // SAFETY: the pages keep every right that the loader gave them.
            unsafe { mprotect(start as _, end - start, rights) }
        })
    }

    /// # Safety
    /// The words are in the image, and may have these values.
    unsafe fn write(self, changes: &[Change]) -> Result<()> {
        let places = changes.iter().map(|change| change.0);
        let Some((first, last)) = places.clone().min().zip(places.max()) else { return Ok(()) };
        let places = first..last + WORD;
        self.allow_writes(&places, true)?;
        for &(place, value) in changes {
            // SAFETY: the caller's promise.
            unsafe { (place as *mut usize).write_unaligned(value) };
        }
        self.allow_writes(&places, false)
    }

    /// The kind, place and symbol of each relocation that names a symbol and adds nothing to it.
    fn references(self) -> impl Iterator<Item = (u32, usize, usize)> {
        // SAFETY: the image stays loaded.
        let all = unsafe { self.entry.relocations() }.into_iter().flatten();
        all.filter(|it| it.r_addend == 0 && it.r_info >> 32 != 0).map(move |it: &Elf64_Rela| {
            let place = self.entry.bias.wrapping_add(it.r_offset as usize);
            (it.r_info as u32, place, (it.r_info >> 32) as usize)
        })
    }

    /// Whether the word at `place` is one through which checked code calls past the wrappers.
    fn is_for_direct_calls(self, place: usize) -> bool {
        // SAFETY: the word is in the image.
        self.holds(place + 2 * WORD - 1) && unsafe { word(place + WORD) } as u64 == DIRECT_CALL_TAG
    }
}

unsafe fn word(address: usize) -> usize {
    // SAFETY: the caller has the address from the tables of a loaded image.
    unsafe { (address as *const usize).read_unaligned() }
}

/// One of the libraries that make up the C library.
pub struct Library {
    image: Image,
    symbols: SymbolTable,
}

impl Library {
    /// Those that are loaded. A static link has none.
    pub fn all() -> Vec<Library> {
        let mut all = Vec::new();
        Image::find(|image| {
            // SAFETY: the image is loaded, and these libraries are never unloaded.
            unsafe {
                if image.entry.soname().is_some_and(|name| C_LIBRARIES.contains(&name)) {
                    all.extend(image.entry.symbols().map(|symbols| Library { image, symbols }));
                }
            }
            false
        });
        all
    }

    /// Whether it defines a name with this GNU hash.
    pub fn has_hash(&self, hash: u32) -> bool {
        self.symbols.has_hash(hash)
    }

    pub fn function(&self, name: Name) -> Option<usize> {
        self.symbols.definition(name).map(|(address, _)| address)
    }

    /// Makes `name`, if the library has it, lead to what `choose` makes of its address.
    ///
    /// # Safety
    /// The new address is that of a function with the same signature.
    #[inline]
    pub unsafe fn redirect(&self, name: Name, choose: impl FnOnce(usize) -> Option<usize>) {
        // SAFETY: others get a library only from `edit_symbols`, while its symbols are writable.
        unsafe { self.symbols.replace(name, choose) }
    }
}

/// Whether no other thread can be looking up a symbol or unloading an image. glibc tells from 2.32 on.
pub fn is_undisturbed() -> bool {
    // SAFETY: the variable is a byte, which is only written while there is one thread.
    unsafe { (weak_address!("__libc_single_threaded") as *const u8).as_ref() != Some(&0) }
}

/// Lets `edit` redirect functions for all later look-ups.
pub fn edit_symbols(edit: impl FnOnce(&[Library])) -> Result<()> {
    let libraries = Library::all();
    let allow_writes = |allows| {
        libraries
            .iter()
            .try_for_each(|Library { image, symbols }| image.allow_writes(&symbols.span(), allows))
    };
    let edited = allow_writes(true).map(|()| edit(&libraries));
    allow_writes(false).and(edited)
}

/// Gives each reference that was bound to a function of the C library what its symbol now leads to,
/// so that pointers to it are still equal everywhere. `original_of` maps a new target to the old one.
/// Call before the program can have started a thread or unloaded an image.
pub fn bound_references(original_of: fn(usize) -> Option<usize>) -> Result<()> {
    let (libraries, mut images) = (Library::all(), Vec::new());
    Image::find(|image| {
        images.push(image);
        false
    });
    // SAFETY: the images stay loaded.
    let kernels = images.iter().filter(|it| unsafe { it.entry.soname() } == Some(KERNEL_LIBRARY));
    let providers = libraries.iter().map(|library| &library.image).chain(kernels);
    let code = Vec::from_iter(providers.flat_map(|image| image.code()));
    let is_function = |value: usize| code.iter().any(|range| range.contains(&value));
    // The executable comes last, since it copies variables from the others.
    for (position, &image) in images.iter().enumerate().rev() {
        // SAFETY: the image stays loaded.
        let Some(symbols) = (unsafe { image.entry.symbols() }) else { continue };
        let mut changes = Vec::new();
        let mut offer = |place: usize, target: usize| {
            // SAFETY: the loader has written this word.
            if original_of(target) == Some(unsafe { word(place) }) {
                changes.push((place, target));
            }
        };
        // SAFETY: the loader has written each place, and the indexes are its own. A copy is as large as
        // its source.
        unsafe {
            for (kind, place, index) in image.references() {
                if relocation::ADDRESSES.contains(&kind) && is_function(word(place)) {
                    if kind != relocation::IN_DATA || !image.is_for_direct_calls(place) {
                        let name = Name::new(symbols.at(index).0);
                        let targets = libraries.iter().filter_map(|it| it.function(name));
                        targets.for_each(|target| offer(place, target));
                    }
                } else if kind == relocation::COPY {
                    let (name, size) = symbols.at(index);
                    let mut later =
                        images[position + 1..].iter().filter_map(|it| it.entry.symbols());
                    let found = later.find_map(|table| table.definition(Name::new(name)));
                    let Some((source, source_size)) = found else { continue };
                    let words = size.min(source_size) / WORD;
                    (0..words).for_each(|n| offer(place + n * WORD, word(source + n * WORD)));
                }
            }
            image.write(&changes)?;
        }
    }
    Ok(())
}

/// Takes the direct calls of the image at `address` back from the new targets to the old ones.
pub fn restore_direct_calls(address: usize, original_of: fn(usize) -> Option<usize>) -> Result<()> {
    let mut result = Ok(());
    Image::find(|image| {
        if image.holds(address) {
            let places = image.references().filter(|it| it.0 == relocation::IN_DATA).map(|it| it.1);
            // SAFETY: the loader has written each place, and either value is the same function's.
            unsafe {
                let changes = places.filter_map(|place| Some((place, original_of(word(place))?)));
                let direct = changes.filter(|&(place, _)| image.is_for_direct_calls(place));
                result = image.write(&Vec::from_iter(direct));
            }
        }
        image.holds(address)
    });
    result
}
