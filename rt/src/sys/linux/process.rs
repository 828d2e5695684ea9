//! The process as a whole.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::file::{self, PathBuffer};
use super::link_map::Originals;
use super::memory::page_size;
use super::native::system_call;
use super::procfs;

pub fn id() -> i32 {
    rustix::process::getpid().as_raw_pid()
}

/// Whether the process has more privilege than whoever set its environment.
pub fn is_privileged() -> bool {
    // SAFETY: any key may be asked for.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// The address at which the executable starts.
pub fn entry_point() -> usize {
    // SAFETY: any key may be asked for.
    unsafe { libc::getauxval(libc::AT_ENTRY) as usize }
}

/// The environment that the loader hands to constructors. `getenv` does not work that early.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Environment(*const *const c_char);

impl Environment {
    /// There is none until the C library's constructor has run.
    pub fn current() -> Option<Environment> {
        // SAFETY: the variable is such a pointer.
        let current = unsafe { (weak_address!("__environ") as *const Environment).as_ref() };
        current.copied().filter(|environment| !environment.0.is_null())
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

/// Has `exit` run the handler. It avoids `atexit`, which would tie that to the unloading of our module.
pub fn at_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        fn __cxa_atexit(handler: extern "C" fn(), argument: usize, module: usize) -> c_int;
    }
    // SAFETY: the handler ignores its argument, and the runtime is never unloaded.
    unsafe { __cxa_atexit(handler, 0, 0) };
}

/// Calls the C library's `exit`. An exit handler may do so too: glibc then runs the remaining
/// handlers, and flushes the streams.
pub fn exit(status: c_int) -> ! {
    // It is not in `imports`, since the leak check needs this function's own address in a static link.
    let original = Originals::find().function(c"exit", weak_address!("__real_exit"));
    let address = original.unwrap_or(exit_function());
    // SAFETY: that is the function's signature.
    let exit: extern "C" fn(c_int) -> ! = unsafe { std::mem::transmute(address) };
    exit(status)
}

/// Ends the process at once. It avoids `_exit`, which a sanitizer that has not started may have
/// replaced.
pub fn exit_now(status: c_int) -> ! {
    loop {
        // SAFETY: the call takes any status.
        let _ = unsafe { system_call(libc::SYS_exit_group, [status as usize]) };
    }
}

/// The address by which a backtrace shows a call of `exit` in a static link.
pub fn exit_function() -> usize {
    libc::exit as *const () as usize
}

/// The path of the running executable, or nothing if it cannot be found. It allocates nothing.
pub fn executable_path(buffer: &mut PathBuffer) -> &Path {
    file::read_link(procfs::executable(), buffer).unwrap_or(Path::new(""))
}

/// A limit of one byte also stops the dumps that the kernel would pipe to a program.
pub fn disable_core_dumps() {
    let maximum = getrlimit(Resource::Core).maximum;
    let current = Some(maximum.map_or(1, |maximum| maximum.min(1)));
    // A sandbox may refuse, and then has its own say about dumps.
    let _ = setrlimit(Resource::Core, Rlimit { current, maximum });
}

/// The bytes of memory that the process has resident.
pub fn resident_bytes() -> Option<usize> {
    let pages = procfs::read("/proc/thread-self/statm").ok()?.split(' ').nth(1)?.parse::<usize>();
    Some(pages.ok()? * page_size())
}

/// The number that `coretrace run` leaves for all its descendants, whatever becomes of their
/// environment. It is the limit on file locks, which Linux inherits but no longer enforces.
pub fn inherited_tag() -> Option<u64> {
    getrlimit(Resource::Locks).current
}

/// Copies a variable of the environment that the process started with, and returns its length. It
/// allocates nothing, and works while the loader is still relocating.
pub fn initial_variable(name: &str, buffer: &mut [u8]) -> Option<usize> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC;
    let environment = rustix::fs::open(c"/proc/thread-self/environ", flags, Mode::empty()).ok()?;
    let mut bytes = std::iter::from_fn(|| {
        let mut byte = [0];
        (rustix::io::read(&environment, &mut byte[..]) == Ok(1)).then_some(byte[0])
    })
    .peekable();
    while !name.bytes().chain(*b"=").all(|wanted| bytes.next_if_eq(&wanted).is_some()) {
        bytes.find(|&byte| byte == 0)?;
    }
    let value = bytes.take_while(|&byte| byte != 0);
    Some(buffer.iter_mut().zip(value).map(|(cell, byte)| *cell = byte).count())
}
