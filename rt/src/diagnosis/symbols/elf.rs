//! Opens an executable, a library or a debug file.

use std::borrow::Cow;
use std::fs::File;
use std::path::Path;

use addr2line::gimli::{EndianSlice, LittleEndian};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol};

use crate::base::modules;

pub type Elf = ElfFile64<'static, object::LittleEndian>;
pub type Reader = EndianSlice<'static, LittleEndian>;

/// The file stays mapped for good, as later reports are likely to need it.
pub fn open_elf(path: &Path) -> Option<Elf> {
    if !path.is_file() {
        return None;
    }
    let file = File::open(path).ok()?;
    // SAFETY: these are the products of the build that is running, which nothing changes in place.
    let bytes: &[u8] = match unsafe { memmap2::Mmap::map(&file) } {
        Ok(mapped) => Box::leak(Box::new(mapped)),
        // The program may have run out of address space, but the private heap has not.
        Err(_) => std::fs::read(path).ok()?.leak(),
    };
    Elf::parse(bytes).ok()
}

/// The file's build ID in hexadecimal.
pub fn build_id(elf: &Elf) -> Option<String> {
    Some(elf.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Whether a symbol that is neither weak nor local names this address.
pub fn is_strong_symbol(address: usize) -> bool {
    let Some(image) = modules::image_at(address, None) else { return false };
    let offset = address.wrapping_sub(image.bias) as u64;
    open_elf(&image.file()).is_some_and(|elf| {
        let mut symbols = elf.dynamic_symbols().chain(elf.symbols());
        symbols.any(|it| it.address() == offset && it.is_global() && !it.is_weak())
    })
}

/// The unpacked bytes of a section, which are none if it is missing.
pub fn section(elf: &Elf, name: &str) -> Reader {
    let data = elf.section_by_name(name).and_then(|section| section.uncompressed_data().ok());
    let bytes = match data.unwrap_or_default() {
        Cow::Borrowed(bytes) => bytes,
        Cow::Owned(bytes) => bytes.leak(),
    };
    EndianSlice::new(bytes, LittleEndian)
}

/// The size of the largest symbol that starts at this address.
pub fn symbol_size(address: usize) -> Option<usize> {
    let image = modules::image_at(address, None)?;
    let (elf, offset) = (open_elf(&image.file())?, address.wrapping_sub(image.bias) as u64);
    let here = elf.dynamic_symbols().chain(elf.symbols()).filter(|it| it.address() == offset);
    here.map(|it| it.size() as usize).max().filter(|&size| size > 0)
}
