//! Keeps one `malloc` in the process when a library is loaded with `RTLD_DEEPBIND`.
//!
//! Such a library looks symbols up in its own dependencies first, so it would get the C library's
//! `free` for blocks that the C library's `strdup` got from us. Before that load, the C library's
//! symbol table is pointed at the process's allocator.

use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::allocation::C_ALLOCATORS;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

use crate::os::loader;
use crate::os::process::keeping_errno;
use crate::report::log;

/// Set once the process's `malloc` is known to be ours, in place of the C library's.
pub static IS_NEEDED: AtomicBool = AtomicBool::new(false);

pub fn prepare() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        if IS_NEEDED.load(Relaxed) && keeping_errno(redirect_allocator).is_none() {
            log::warning("a library loaded with RTLD_DEEPBIND may get another malloc; build it with --instrument");
        }
    });
}

fn redirect_allocator() -> Option<()> {
    let library = loader::c_library()?;
    let bytes = std::fs::read(library.file()).ok()?;
    let elf = ElfFile64::<LittleEndian>::parse(&*bytes).ok()?;
    let table = library.bias + elf.section_by_name(".dynsym")?.address() as usize;
    let is_allocator =
        |name: &&str| C_ALLOCATORS.contains(name) || ["free", "malloc_usable_size"].contains(name);
    for symbol in elf.dynamic_symbols() {
        if let Some(name) = symbol.name().ok().filter(is_allocator) {
            loader::redirect_symbol(&library, table, symbol.index().0, symbol.address(), name)?;
        }
    }
    Some(())
}
