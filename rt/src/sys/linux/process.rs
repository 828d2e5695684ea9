//! The process as a whole.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

use super::link_map::Originals;

pub fn id() -> i32 {
    rustix::process::getpid().as_raw_pid()
}

pub fn set_errno(value: c_int) {
    // SAFETY: the C library returns this thread's own variable.
    unsafe { *libc::__errno_location() = value };
}

pub fn keeping_errno<R>(body: impl FnOnce() -> R) -> R {
    let saved = std::io::Error::last_os_error().raw_os_error().unwrap_or(0);
    let result = body();
    set_errno(saved);
    result
}

/// Whether the process has more privilege than whoever set its environment.
pub fn is_privileged() -> bool {
    // SAFETY: any key may be asked for.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// The environment that the loader hands to constructors. `getenv` does not work that early.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Environment(*const *const c_char);

impl Environment {
    #[cfg(test)]
    pub fn current() -> Environment {
        unsafe extern "C" {
            static environ: Environment;
        }
        // SAFETY: no test changes the environment.
        unsafe { environ }
    }

    pub fn variables(self) -> impl Iterator<Item = (&'static [u8], &'static OsStr)> {
        let entries = (0..).map_while(move |index| {
            // SAFETY: the loader passes null, or a null-terminated array of C strings.
            unsafe {
                let entry = if self.0.is_null() { return None } else { *self.0.add(index) };
                (!entry.is_null()).then(|| CStr::from_ptr(entry).to_bytes())
            }
        });
        entries.filter_map(|entry| {
            let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
            Some((name, OsStr::from_bytes(&value[1..])))
        })
    }
}

pub type ForkHandler = unsafe extern "C" fn();

pub fn around_fork(before: ForkHandler, in_parent: ForkHandler, in_child: ForkHandler) {
    unsafe extern "C" {
        fn __register_atfork(
            _: ForkHandler,
            _: ForkHandler,
            _: ForkHandler,
            module: usize,
        ) -> c_int;
    }
    // SAFETY: the handlers stay loaded, as the runtime is never unloaded.
    unsafe { __register_atfork(before, in_parent, in_child, 0) };
}

unsafe extern "C" {
    /// Takes the recursive lock on the C library's list of streams.
    #[link_name = "_IO_list_lock"]
    pub safe fn lock_streams();
    #[link_name = "_IO_list_unlock"]
    pub fn unlock_streams();
    #[link_name = "_IO_list_resetlock"]
    pub fn reset_streams_lock();

    /// Ends the program as a fortified function does.
    #[link_name = "__chk_fail"]
    pub safe fn fail_fortify_check() -> !;
}

/// Not through `atexit`, which would tie the handler to the unloading of our own module.
pub fn at_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        fn __cxa_atexit(handler: extern "C" fn(), argument: usize, module: usize) -> c_int;
    }
    // SAFETY: the handler ignores its argument, and the runtime is never unloaded.
    unsafe { __cxa_atexit(handler, 0, 0) };
}

/// From an exit handler too: glibc then runs the remaining ones, and flushes the streams.
pub fn exit(status: c_int) -> ! {
    // Not in `imports`, since the leak check needs this function's own address in a static link.
    let original = Originals::find().function(c"exit", weak_address!("__real_exit"));
    let address = original.unwrap_or(libc::exit as *const () as usize);
    // SAFETY: that is the function's signature.
    let exit: extern "C" fn(c_int) -> ! = unsafe { std::mem::transmute(address) };
    exit(status)
}

/// Not through `_exit`, which a sanitizer that has not started may have replaced.
pub fn exit_now(status: c_int) -> ! {
    loop {
        // SAFETY: always safe.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

/// For work that a correct program must not notice, and that takes locks or makes system calls. A signal
/// handler that forked or jumped from inside it would leave those locks held.
#[cold]
#[inline(never)]
pub fn unnoticed<R>(body: impl FnOnce() -> R) -> R {
    let mut result = None;
    super::signal::with_signals_deferred(|| {
        super::thread::without_cancellation(|| {
            result = Some(keeping_errno(|| crate::sys::cpu::keeping_float_state(body)));
        });
    });
    result.expect("the body has run")
}
