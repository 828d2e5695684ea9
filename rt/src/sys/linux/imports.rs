//! Keeps the runtime's calls away from the program's functions.
//!
//! A program may define, preload or `--wrap` any name of the C library's, for a mock or for something
//! unrelated. So each name that the runtime or Rust's library uses is defined here, and `dist` makes
//! those definitions local. A test holds the finished runtime to that: a new call needs a row below.

use std::ffi::{CStr, c_char, c_int, c_long};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use super::link_map::{self, Originals};
use super::native::system_call;
use super::{errno, signal};
use crate::sys::cpu::strings;

/// Defines each name as a system call that reports failure through `errno`, for Rust's library.
macro_rules! by_system_call {
    ($($name:literal = $number:ident),*) => {
        $(private_jump!($name, to numbered_syscall::<{ libc::$number }>);)*
    };
}

by_system_call! {
    "close" = SYS_close, "fstat64" = SYS_fstat, "gettid" = SYS_gettid, "lseek64" = SYS_lseek,
    "mmap64" = SYS_mmap, "munmap" = SYS_munmap, "read" = SYS_read, "statx" = SYS_statx,
    "write" = SYS_write
}

// Newer processors have these calls only in the form that starts at a folder.
private_jump!("open", to from_current_folder::<{ libc::SYS_openat }>);
private_jump!("open64", to from_current_folder::<{ libc::SYS_openat }>);
private_jump!("readlink", to from_current_folder::<{ libc::SYS_readlinkat }>);
private_jump!("stat64", to stat);
private_jump!("abort", to signal::abort);
private_jump!("getcwd", to getcwd);
private_jump!("syscall", to syscall);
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

        /// The loader once bound the slots, so they get wrappers like any pointer of the program's.
        /// This takes those off.
        pub fn bypass(original_of: fn(usize) -> Option<usize>) {
            for slot in [$(&slots::$linked),*] {
                if let Some(original) = original_of(slot.load(Relaxed) as usize) {
                    slot.store(original as _, Relaxed);
                }
            }
        }

        /// Call before anything else of the runtime's that may use the C library.
        pub fn bind() {
            link_map::count_first_entries();
            let originals = Originals::find();
            $(point(&originals, &slots::$own, c_name!(stringify!($own)), 0);)*
            $(point(
                &originals,
                &slots::$linked,
                c_name!(stringify!($linked)),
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
    linked: bsd_signal, clock_gettime, dl_iterate_phdr, dladdr1, dlclose, dlerror, dlsym, getenv, makecontext,
        pthread_attr_destroy, pthread_attr_getstack, pthread_detach, pthread_getattr_np,
        pthread_join, pthread_self, pthread_setcancelstate, pthread_setspecific, realpath, towlower
}

fn point(originals: &Originals, slot: &AtomicPtr<()>, name: &CStr, unwrapped: usize) {
    if let Some(address) = originals.function(name, unwrapped) {
        // Either value is a whole function, so there is nothing to order.
        slot.store(address as _, Relaxed);
    }
}

/// The C library's `syscall`. The kernel ignores the arguments that a caller has left out.
unsafe extern "C" fn syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    // SAFETY: the caller vouches for the call.
    errno::c_result(unsafe { system_call(number, [a, b, c, d, e, f]) })
}

unsafe extern "C" fn numbered_syscall<const NUMBER: c_long>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    // SAFETY: the caller vouches for the call.
    unsafe { syscall(NUMBER, a, b, c, d, e, f) }
}

unsafe extern "C" fn from_current_folder<const NUMBER: c_long>(
    path: usize,
    a: usize,
    b: usize,
) -> c_long {
    // SAFETY: the caller vouches for the call.
    unsafe { syscall(NUMBER, libc::AT_FDCWD as usize, path, a, b, 0, 0) }
}

unsafe extern "C" fn stat(path: usize, status: usize) -> c_long {
    // SAFETY: the caller vouches for the call.
    unsafe { from_current_folder::<{ libc::SYS_newfstatat }>(path, status, 0) }
}

unsafe extern "C" fn getcwd(buffer: *mut c_char, size: usize) -> *mut c_char {
    // SAFETY: the function's contract.
    let length = errno::c_result(unsafe { system_call(libc::SYS_getcwd, [buffer as usize, size]) });
    if length < 0 { std::ptr::null_mut() } else { buffer }
}

unsafe extern "C" fn tolower(byte: c_int) -> c_int {
    unsafe extern "C" {
        fn __ctype_tolower_loc() -> *const *const c_int;
    }
    // SAFETY: the locale's table has a row for each value that the function may be given.
    unsafe { *(*__ctype_tolower_loc()).offset(byte as isize) }
}
