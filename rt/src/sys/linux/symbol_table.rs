//! The dynamic symbols of one loaded image.

use std::ffi::{CStr, c_char};

use libc::Elf64_Sym;
use object::elf;

const OLD_VERSION: u16 = 0x8000;
const KIND_MASK: u8 = 0xf;
const PLAIN_FUNCTION: u8 = 2;
const INDIRECT_FUNCTION: u8 = 10;

/// A name to look up, perhaps in several tables.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    text: &'a [u8],
    hash: u32,
}

impl Name<'_> {
    #[inline]
    pub fn new(text: &[u8]) -> Name<'_> {
        Name { text, hash: elf::gnu_hash(text) }
    }
}

/// Whoever makes one sees to it that its image stays loaded. The tables are trusted as far as the loader
/// trusts them.
pub struct SymbolTable {
    pub(super) bias: usize,
    pub(super) symbols: *mut Elf64_Sym,
    pub(super) names: *const c_char,
    pub(super) versions: Option<*const u16>,
    pub(super) index: Index,
}

pub enum Index {
    Gnu(*const u32),
    /// The older sort of hash table is rare, so it only serves to count the symbols.
    Old(*const u32),
}

impl SymbolTable {
    /// Addresses that include all the symbols. Linkers put the names soon after them.
    pub fn span(&self) -> std::ops::Range<usize> {
        let (start, names) = (self.symbols as usize, self.names as usize);
        start..if names > start { names } else { usize::MAX }
    }

    /// The name and size of a symbol.
    ///
    /// # Safety
    /// The index comes from one of the image's tables.
    pub unsafe fn at(&self, index: usize) -> (&'static [u8], usize) {
        // SAFETY: the caller's promise.
        unsafe {
            let symbol = self.symbols.add(index).read();
            let name = CStr::from_ptr(self.names.add(symbol.st_name as usize));
            (name.to_bytes(), symbol.st_size as usize)
        }
    }

    /// The address and size of the default version of a function or variable that the image defines.
    #[inline]
    pub fn definition(&self, name: Name) -> Option<(usize, usize)> {
        let symbol = self.default_version(name)?;
        Some((self.address_of(&symbol), symbol.st_size as usize))
    }

    /// Makes a function's symbol lead to what `choose` makes of its address. An old version that is
    /// another function stays as it is.
    ///
    /// # Safety
    /// The symbols are writable, and the new address is that of a function with the same signature.
    #[inline]
    pub unsafe fn replace(&self, name: Name, choose: impl FnOnce(usize) -> Option<usize>) {
        let Some(default) = self.default_version(name) else { return };
        let Some(target) = choose(self.address_of(&default)) else { return };
        self.for_each_candidate(name, |index| {
            // SAFETY: the index comes from the hash table, and the caller vouches for the rest.
            let (has_name, symbol) =
                unsafe { (self.at(index).0 == name.text, &mut *self.symbols.add(index)) };
            if symbol.st_value == default.st_value && has_name {
                symbol.st_value = target.wrapping_sub(self.bias) as u64;
                symbol.st_info = symbol.st_info & !KIND_MASK | PLAIN_FUNCTION;
            }
        });
    }

    #[inline]
    fn default_version(&self, name: Name) -> Option<Elf64_Sym> {
        let mut found = None;
        // SAFETY: the index comes from the hash table.
        self.for_each_candidate(name, |index| unsafe {
            let is_old = self.versions.is_some_and(|all| *all.add(index) & OLD_VERSION != 0);
            let symbol = self.symbols.add(index).read();
            if !is_old && symbol.st_shndx != 0 && self.at(index).0 == name.text {
                found = Some(symbol);
            }
        });
        found
    }

    pub fn has_hash(&self, hash: u32) -> bool {
        let mut is_found = false;
        // SAFETY: the index comes from the hash table.
        let mut compare = |index| is_found |= elf::gnu_hash(unsafe { self.at(index) }.0) == hash;
        self.for_each_candidate(Name { text: &[], hash }, &mut compare);
        is_found
    }

    fn address_of(&self, symbol: &Elf64_Sym) -> usize {
        let address = self.bias.wrapping_add(symbol.st_value as usize);
        if symbol.st_info & KIND_MASK != INDIRECT_FUNCTION {
            return address;
        }
        // SAFETY: the value of an indirect function is its resolver.
        unsafe { super::native::resolve(address) }
    }

    /// Visits the indexes of the symbols that may have this name.
    #[inline(always)]
    fn for_each_candidate(&self, Name { hash, .. }: Name, mut visit: impl FnMut(usize)) {
        // SAFETY: both sorts of hash table state their own sizes.
        unsafe {
            let table = match self.index {
                Index::Gnu(table) => table,
                Index::Old(table) => return (0..*table.add(1) as usize).for_each(visit),
            };
            let [bucket_count, first_hashed, filter_words] = table.cast::<[u32; 3]>().read();
            let filter = table.add(4).cast::<usize>();
            let word = (hash / usize::BITS) & filter_words.wrapping_sub(1);
            if bucket_count == 0 || *filter.add(word as usize) >> (hash % usize::BITS) & 1 == 0 {
                return;
            }
            let buckets = filter.add(filter_words as usize).cast::<u32>();
            let mut index = *buckets.add((hash % bucket_count) as usize);
            while index != 0 {
                // The lowest bit of a stored hash says instead whether the chain ends there.
                let stored = *buckets.add((bucket_count + index - first_hashed) as usize);
                if stored | 1 == hash | 1 {
                    visit(index as usize);
                }
                index = if stored & 1 == 0 { index + 1 } else { 0 };
            }
        }
    }
}
