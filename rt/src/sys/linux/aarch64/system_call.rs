//! The `svc` instruction.

use std::arch::{asm, naked_asm};
use std::ffi::{c_int, c_long};
use std::mem::MaybeUninit;

use rustix::io::Result;

use crate::sys::linux::native::{c_result, decode};

/// Makes a system call that `rustix` lacks. It leaves `errno` alone.
///
/// # Safety
/// The call must be safe with these arguments.
#[inline]
pub unsafe fn system_call<const N: usize>(number: c_long, arguments: [usize; N]) -> Result<usize> {
    let [a, b, c, d, e, f] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
    let result: isize;
    // SAFETY: the caller vouches for the call, and the registers that it changes are declared.
    unsafe {
        asm!(
            "svc #0",
            inout("x0") a as isize => result,
            in("x1") b, in("x2") c, in("x3") d, in("x4") e, in("x5") f, in("x8") number,
            options(nostack),
        );
    }
    decode(result)
}

/// The `syscall` function of a program that has no other. It lies outside the runtime's code, so that
/// seccomp filters apply, and it has no frame, so that the child of a `clone` can return from it.
///
/// # Safety
/// The call must be safe with these arguments.
#[unsafe(naked)]
#[unsafe(link_section = ".coretrace.filtered")]
pub unsafe extern "C" fn filtered_syscall(
    _: c_long,
    _: usize,
    _: usize,
    _: usize,
    _: usize,
    _: usize,
    _: usize,
) -> c_long {
    naked_asm!(
        ".cfi_startproc",
        "mov w8, w0", "mov x0, x1", "mov x1, x2", "mov x2, x3",
        "mov x3, x4", "mov x4, x5", "mov x5, x6",
        "svc #0",
        "b {}",
        ".cfi_endproc",
        sym c_result,
    );
}

/// Runs `body(argument)` on `stack`, in a new task that ends when `body` returns.
///
/// # Safety
/// The stack and the argument outlive the task, and `body` is safe under these `clone` flags.
pub unsafe fn clone_task<T>(
    flags: c_int,
    stack: &mut [MaybeUninit<u8>],
    body: extern "C" fn(&T),
    argument: *const T,
) -> Option<i32> {
    let result: isize;
    // SAFETY: the caller vouches for the stack and the body. The new task never leaves this
    // statement.
    unsafe {
        asm!(
            "svc #0", "cbnz x0, 2f",
            "mov x0, x10", "blr x9",
            "mov x8, #{exit}", "mov x0, #0", "svc #0",
            "2:",
            exit = const libc::SYS_exit,
            inout("x0") flags as isize => result,
            in("x1") stack.as_mut_ptr_range().end as usize & !15,
            in("x8") libc::SYS_clone, in("x9") body, in("x10") argument,
        );
    }
    (result > 0).then_some(result as i32)
}
