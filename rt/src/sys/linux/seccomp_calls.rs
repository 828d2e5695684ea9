//! Sees each seccomp filter on its way to the kernel, from checked code or from a library such as
//! libseccomp. Every call goes on to the function that it would have reached without us.

use std::ffi::{c_int, c_long};
use std::mem::transmute;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use super::link_map::redirect_to_next;
use super::native::{filtered_syscall, runtime_code};
use super::seccomp::{self, Filter};

type Syscall = unsafe extern "C" fn(c_long, usize, usize, usize, usize, usize, usize) -> c_long;
type Prctl = unsafe extern "C" fn(c_int, usize, usize, usize, usize) -> c_int;

/// The numbers of the two system calls that can install a filter.
pub const SECCOMP_CALL: c_long = libc::SYS_seccomp;
pub const PRCTL_CALL: c_long = libc::SYS_prctl;

/// The functions that ours hide. A static link keeps these first values.
pub static NEXT_SYSCALL: AtomicPtr<()> = AtomicPtr::new(filtered_syscall as Syscall as _);
static NEXT_PRCTL: AtomicPtr<()> = AtomicPtr::new(filtered_prctl as Prctl as _);

/// Finds the functions that ours hide. Call it at start-up.
pub fn start() {
    seccomp::note_inherited_filter();
    redirect_to_next(&NEXT_SYSCALL, c"syscall");
    redirect_to_next(&NEXT_PRCTL, c"prctl");
}

unsafe extern "C" fn filtered_prctl(
    option: c_int,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
) -> c_int {
    // SAFETY: the function's contract.
    unsafe { filtered_syscall(libc::SYS_prctl, option as usize, a, b, c, d, 0) as c_int }
}

pub unsafe extern "C" fn prctl(option: c_int, a: usize, b: usize, c: usize, d: usize) -> c_int {
    // SAFETY: that is the function's signature, and the arguments are our caller's or as good.
    let next = |a, b| unsafe {
        transmute::<*mut (), Prctl>(NEXT_PRCTL.load(Relaxed))(option, a, b, c, d).into()
    };
    through_prctl(option, a, b, next) as c_int
}

pub unsafe extern "C" fn syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    // SAFETY: that is the function's signature, and the arguments are our caller's or as good.
    let next = |a, b, c| unsafe {
        transmute::<*mut (), Syscall>(NEXT_SYSCALL.load(Relaxed))(number, a, b, c, d, e, f)
    };
    if number as c_int == libc::SYS_prctl as c_int {
        return through_prctl(a as c_int, b, c, |b, c| next(a, b, c));
    }
    let filter = match a as u32 {
        _ if number as c_int != SECCOMP_CALL as c_int => None,
        libc::SECCOMP_SET_MODE_STRICT if (b as u32, c) == (0, 0) => in_place_of_strict_mode(),
        libc::SECCOMP_SET_MODE_FILTER => Filter::amend(c, runtime_code()),
        _ => None,
    };
    match filter {
        Some(filter) => filter.install(|at| next(libc::SECCOMP_SET_MODE_FILTER as usize, b, at)),
        None => next(a, b, c),
    }
}

fn through_prctl(
    option: c_int,
    mode: usize,
    program: usize,
    next: impl FnOnce(usize, usize) -> c_long,
) -> c_long {
    const STRICT: usize = libc::SECCOMP_MODE_STRICT as usize;
    const FILTER: usize = libc::SECCOMP_MODE_FILTER as usize;
    let filter = match (option, mode) {
        (libc::PR_SET_SECCOMP, STRICT) => in_place_of_strict_mode(),
        (libc::PR_SET_SECCOMP, FILTER) => Filter::amend(program, runtime_code()),
        _ => None,
    };
    match filter {
        Some(filter) => filter.install(|at| next(FILTER, at)),
        None => next(mode, program),
    }
}

/// The kernel refuses strict mode after a filter. A filter needs the promise to gain no privileges,
/// which costs nothing where `exec` is forbidden.
fn in_place_of_strict_mode() -> Option<Filter> {
    let is_possible = !seccomp::has_filter() && rustix::thread::set_no_new_privs(true).is_ok();
    is_possible.then(|| Filter::strict(runtime_code()))?
}
