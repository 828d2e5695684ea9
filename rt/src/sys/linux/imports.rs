//! Keeps the runtime's calls away from the program's functions.
//!
//! A program may define, preload or `--wrap` any name of the C library's, for a mock or for something
//! unrelated. So each name that the runtime or Rust's library uses is defined here, and `dist` makes
//! those definitions local. A test holds the finished runtime to that: a new call needs a row below.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use super::link_map::{self, Originals};
use super::signal;
use crate::sys::cpu::{self, strings};

private_system_call!("close", libc::SYS_close);
private_system_call!("fstat64", libc::SYS_fstat);
private_system_call!("gettid", libc::SYS_gettid);
private_system_call!("lseek64", libc::SYS_lseek);
private_system_call!("mincore", libc::SYS_mincore);
private_system_call!("mmap64", libc::SYS_mmap);
private_system_call!("munmap", libc::SYS_munmap);
private_system_call!("open64", libc::SYS_open);
private_system_call!("read", libc::SYS_read);
private_system_call!("readlink", libc::SYS_readlink);
private_system_call!("sigaltstack", libc::SYS_sigaltstack);
private_system_call!("stat64", libc::SYS_stat);
private_system_call!("statx", libc::SYS_statx);
private_system_call!("write", libc::SYS_write);

private_jump!("abort", to signal::abort);
private_jump!("getcwd", to getcwd);
private_jump!("pthread_self", to cpu::pthread_self);
private_jump!("syscall", to cpu::syscall);
private_jump!("tolower", to tolower);

/// glibc has a second name for each of these, which is reserved to it.
macro_rules! by_reserved_name {
    ($($name:ident),*) => {
        mod reserved {
            unsafe extern "C" {
                $(#[link_name = concat!("__", stringify!($name))] pub fn $name();)*
            }
        }
        $(private_jump!(stringify!($name), to reserved::$name);)*
    };
}

by_reserved_name!(getauxval, pthread_key_create, sbrk, sigaction, sysconf);

/// Each of these goes through a slot, which [`bind`] points at the C library's function. Until then,
/// and in a static link, it holds our own version, or else whatever the linker gave the name.
macro_rules! by_look_up {
    (own: $($own:ident = $version:path),*; linked: $($linked:ident),*) => {
        mod linked {
            // `dist` takes the prefix off, once our own definition of the name is local.
            unsafe extern "C" {
                $(#[link_name = concat!("linked.", stringify!($linked))] pub fn $linked();)*
            }
        }
        #[expect(non_upper_case_globals)]
        mod slots {
            use super::*;
            $(pub static $own: AtomicPtr<()> = AtomicPtr::new($version as _);)*
            $(pub static $linked: AtomicPtr<()> = AtomicPtr::new(linked::$linked as _);)*
        }
        $(private_jump!(stringify!($own), through slots::$own);)*
        $(private_jump!(stringify!($linked), through slots::$linked);)*

        /// Call before anything else of the runtime's that may use the C library.
        pub fn bind() {
            link_map::count_first_entries();
            let originals = Originals::find();
            $(point(&originals, &slots::$own, concat!(stringify!($own), "\0"), 0);)*
            $(point(
                &originals,
                &slots::$linked,
                concat!(stringify!($linked), "\0"),
                weak_address!(concat!("__real_", stringify!($linked))),
            );)*
        }
    };
}

by_look_up! {
    // The C library has versions of these that are tuned to the processor.
    own: bcmp = strings::memcmp, memcmp = strings::memcmp, memcpy = strings::memmove,
        memmove = strings::memmove, memset = strings::memset, strlen = strings::strlen,
        strnlen = strings::strnlen, wcsnlen = strings::wcsnlen;
    // These work on the C library's own state.
    linked: clock_gettime, dl_iterate_phdr, dladdr1, dlclose, dlerror, dlsym, getenv, makecontext,
        pthread_attr_destroy, pthread_attr_getstack, pthread_detach, pthread_getattr_np,
        pthread_join, pthread_setcancelstate, pthread_setspecific, realpath, towlower
}

fn point(originals: &Originals, slot: &AtomicPtr<()>, name: &str, unwrapped: usize) {
    let name = CStr::from_bytes_with_nul(name.as_bytes()).expect("one NUL");
    if let Some(address) = originals.function(name, unwrapped) {
        // Either value is a whole function, so there is nothing to order.
        slot.store(address as _, Relaxed);
    }
}

unsafe extern "C" fn getcwd(buffer: *mut c_char, size: usize) -> *mut c_char {
    // SAFETY: the function's contract.
    let length = unsafe { libc::syscall(libc::SYS_getcwd, buffer, size) };
    if length < 0 { std::ptr::null_mut() } else { buffer }
}

unsafe extern "C" fn tolower(byte: c_int) -> c_int {
    unsafe extern "C" {
        fn __ctype_tolower_loc() -> *const *const c_int;
    }
    // SAFETY: the locale's table has a row for each value that the function may be given.
    unsafe { *(*__ctype_tolower_loc()).offset(byte as isize) }
}
