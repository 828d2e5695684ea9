//! Defines functions under the C library's names, for the runtime alone. See `os::imports`.

use std::arch::naked_asm;
use std::ffi::c_int;

/// Weak, because Rust's library declares some of these names weak, and the two must agree.
macro_rules! private_function {
    ($name:expr, [$($instruction:expr),*] $($operands:tt)*) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".p2align 3",
            concat!(".weak ", $name),
            concat!(".hidden ", $name),
            concat!(".type ", $name, ", @function"),
            concat!($name, ":"),
            ".cfi_startproc", $($instruction,)* ".cfi_endproc",
            concat!(".size ", $name, ", . - ", $name),
            ".popsection"
            $($operands)*
        );
    };
}

/// Defines `$name` as a jump to a function, or through a static that holds a function's address.
macro_rules! private_jump {
    ($name:expr, to $function:path) => { private_function!($name, ["jmp {}"], sym $function); };
    ($name:expr, through $slot:path) => { private_function!($name, ["jmp [rip + {}]"], sym $slot); };
}

/// Defines `$name` as the system call `$number`, which reports failure through `errno`.
macro_rules! private_system_call {
    ($name:expr, $number:expr) => {
        private_function!(
            $name,
            ["mov eax, {}", "mov r10, rcx", "syscall", "mov rdi, rax", "jmp {}"],
            const $number,
            sym crate::sys::cpu::through_errno
        );
    };
}

/// Turns the kernel's result into the C library's.
pub extern "C" fn through_errno(result: isize) -> isize {
    if !(-4095..0).contains(&result) {
        return result;
    }
    crate::sys::process::set_errno(-result as c_int);
    -1
}

/// The C library's `syscall`, which takes the call's number and then its six arguments.
#[unsafe(naked)]
pub unsafe extern "C" fn syscall() {
    naked_asm!(
        ".cfi_startproc",
        "mov rax, rdi", "mov rdi, rsi", "mov rsi, rdx", "mov rdx, rcx",
        "mov r10, r8", "mov r8, r9", "mov r9, [rsp + 8]",
        "syscall",
        "mov rdi, rax", "jmp {}",
        ".cfi_endproc",
        sym through_errno,
    );
}

/// glibc's descriptor of a thread is where the thread pointer points, and starts with its address.
#[unsafe(naked)]
pub extern "C" fn pthread_self() -> usize {
    naked_asm!(".cfi_startproc", "mov rax, fs:[0]", "ret", ".cfi_endproc");
}
