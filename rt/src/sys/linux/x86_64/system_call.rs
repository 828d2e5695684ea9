//! The `syscall` instruction.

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
            "syscall",
            inout("rax") number as isize => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            out("rcx") _, out("r11") _,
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
        "mov rax, rdi", "mov rdi, rsi", "mov rsi, rdx", "mov rdx, rcx",
        "mov r10, r8", "mov r8, r9", "mov r9, [rsp + 8]",
        "syscall",
        "mov rdi, rax", "jmp {}",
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
            "syscall", "test rax, rax", "jnz 2f",
            "and rsp, -16", "mov rdi, r13", "call r12",
            "mov eax, {exit}", "xor edi, edi", "syscall",
            "2:",
            exit = const libc::SYS_exit,
            inout("rax") libc::SYS_clone as isize => result,
            in("rdi") flags as usize, in("rsi") stack.as_mut_ptr_range().end,
            in("r12") body, in("r13") argument,
            out("rcx") _, out("r11") _,
        );
    }
    (result > 0).then_some(result as i32)
}
