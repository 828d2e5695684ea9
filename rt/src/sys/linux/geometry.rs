//! The size of a page and of the address space. Where the processor leaves kernels a choice, they are
//! found at start-up. Elsewhere they are constants, and cost nothing.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::target::HOST;

use super::memory::Pages;
pub use super::native::note_features;

const HAS_FIXED_GEOMETRY: bool = HOST.has_fixed_geometry();

/// Any thread that finds no value computes the same one.
#[inline(always)]
pub(super) fn remembered(value: &AtomicUsize, find: fn() -> usize) -> usize {
    if value.load(Relaxed) == 0 {
        value.store(find(), Relaxed);
    }
    value.load(Relaxed)
}

/// The unit in which memory is mapped, protected and given back.
#[inline(always)]
pub fn page_size() -> usize {
    #[cfg(test)]
    if let Some(size) = pretended::page_size() {
        return size;
    }
    kernel_page_size()
}

/// This differs from [`page_size`] only in a test that pretends.
#[inline(always)]
pub(super) fn kernel_page_size() -> usize {
    if HAS_FIXED_GEOMETRY {
        return HOST.page_size;
    }
    static SIZE: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the call only answers.
    remembered(&SIZE, || unsafe { libc::getauxval(libc::AT_PAGESZ) as usize })
}

/// How many low bits of an address can be set.
#[inline(always)]
pub fn address_bits() -> u32 {
    if HAS_FIXED_GEOMETRY {
        return HOST.address_bits;
    }
    static BITS: AtomicUsize = AtomicUsize::new(0);
    remembered(&BITS, try_address_bits) as u32
}

/// Asks for the first page that needs each number of bits. It makes only raw system calls, so it can run
/// while the loader is still relocating.
#[cold]
fn try_address_bits() -> usize {
    let exists = |bits: &u32| Pages::exists_at(1 << (bits - 1));
    let mut choices = (HOST.fewest_address_bits..=HOST.address_bits).rev();
    choices.find(exists).unwrap_or(HOST.fewest_address_bits) as usize
}

/// What [`address_bits_to_plan_for`] always is, if that is known before the program starts.
pub const FIXED_ADDRESS_BITS: Option<u32> =
    if HAS_FIXED_GEOMETRY && !cfg!(test) { Some(HOST.address_bits) } else { None };

/// The size of address space that reservations must suit. It is [`address_bits`], except in a test
/// that pretends to have fewer.
pub fn address_bits_to_plan_for() -> u32 {
    #[cfg(test)]
    if let Some(bits) = pretended::address_bits() {
        return bits;
    }
    address_bits()
}

/// Lets a unit test run as if on another kernel, by variables in its environment.
#[cfg(test)]
pub mod pretended {
    use std::ffi::CStr;
    use std::sync::OnceLock;

    pub const PAGE_SIZE: &CStr = c"CORETRACE_TEST_PAGE_SIZE";
    pub const ADDRESS_BITS: &CStr = c"CORETRACE_TEST_ADDRESS_BITS";

    /// It must not allocate, since allocation asks for the page size.
    fn number<T: std::str::FromStr>(name: &CStr) -> Option<T> {
        // SAFETY: no test changes its own environment, and a value is a C string.
        let value = unsafe { CStr::from_ptr(libc::getenv(name.as_ptr()).as_ref()?) };
        value.to_str().ok()?.parse().ok()
    }

    pub(super) fn page_size() -> Option<usize> {
        static SIZE: OnceLock<Option<usize>> = OnceLock::new();
        *SIZE.get_or_init(|| number(PAGE_SIZE))
    }

    pub(super) fn address_bits() -> Option<u32> {
        number(ADDRESS_BITS)
    }
}
