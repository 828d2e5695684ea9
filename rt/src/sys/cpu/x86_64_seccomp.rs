//! The program's `syscall` and `prctl`, through which it installs seccomp filters.

use std::arch::{asm, naked_asm};
use std::ffi::c_long;
use std::ops::Range;

/// How a filter names this processor's system calls: `AUDIT_ARCH_X86_64`.
pub const AUDIT_ARCH: u32 = 0xc000_003e;

/// Defines the function that the program knows as `$name`, and may override. The runtime has a private
/// `syscall`, so `dist` takes the prefix off once that one is local.
macro_rules! exported_function {
    ($name:literal, [$($instruction:literal),*], $($operands:tt)*) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".p2align 4",
            concat!(".weak exported.", $name),
            concat!(".type exported.", $name, ", @function"),
            concat!("exported.", $name, ":"),
            ".cfi_startproc", $($instruction,)* ".cfi_endproc",
            concat!(".size exported.", $name, ", . - exported.", $name),
            ".popsection",
            $($operands)*
        );
    };
}

/// Exports `prctl` as `$prctl`, and `syscall` as `$syscall` for the two calls that can install a
/// filter. Any other jumps through the static `$next` and leaves no frame, as `clone` needs.
macro_rules! filter_entry_points {
    ($prctl:path, $syscall:path, $next:path) => {
        exported_function!("prctl", ["jmp {}"], sym $prctl);
        exported_function!(
            "syscall",
            ["cmp edi, {seccomp}", "je {ours}", "cmp edi, {prctl}", "je {ours}", "jmp [rip + {next}]"],
            seccomp = const libc::SYS_seccomp,
            prctl = const libc::SYS_prctl,
            ours = sym $syscall,
            next = sym $next,
        );
    };
}

/// `syscall` for a program that has no other. It lies outside [`runtime_code`], so filters apply.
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
        sym super::through_errno,
    );
}

/// `dist` joins the runtime's code into one section, and defines these two symbols at its ends.
pub fn runtime_code() -> Range<usize> {
    let (start, end);
    // SAFETY: this only computes addresses.
    unsafe {
        asm!(
            "lea {}, [rip + coretrace.code_start]",
            "lea {}, [rip + coretrace.code_end]",
            out(reg) start,
            out(reg) end,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    start..end
}
