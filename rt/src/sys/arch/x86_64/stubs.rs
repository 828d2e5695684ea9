//! Macros that define many small symbols at once, all of which the program may override.

/// The assembly that starts a function.
macro_rules! weak_function {
    ($($part:expr),*) => {
        concat!(".weak ", $($part,)* "\n.type ", $($part,)* ", @function\n", $($part,)* ":\n")
    };
}

/// Defines functions that return zero, and share their code.
macro_rules! empty_functions {
    (prefixes $($prefix:literal)*; $names:tt) => { $(empty_functions!(@ $prefix $names);)* };
    (@ $prefix:literal [$($name:tt)*]) => {
        empty_functions!($(concat!($prefix, stringify!($name)))*);
    };
    ($($symbol:expr)*) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            concat!($(weak_function!($symbol)),*),
            ".cfi_startproc", "xor eax, eax", "ret", ".cfi_endproc",
            ".popsection",
        );
    };
}

/// Defines each name, with the prefix, as a jump to the address that `$resolve` gives for the plain
/// name at the first call. The arguments pass through, whatever they are.
macro_rules! lazy_jumps {
    ($prefix:literal, $resolve:path, [$($name:ident)*]) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".cfi_startproc",
            $(
                // The record of a function is its address, once that is known, and then its name.
                ".pushsection .data.coretrace, \"aw\"",
                ".p2align 3", "2: .quad 0", concat!(".asciz \"", stringify!($name), "\""),
                ".popsection",
                weak_function!($prefix, stringify!($name)), "lea r11, [rip + 2b]", "jmp 3f",
            )*
            "3: cmp qword ptr [r11], 0", "jne 4f",
            "push rbp", ".cfi_def_cfa_offset 16", ".cfi_offset rbp, -16",
            "mov rbp, rsp", ".cfi_def_cfa_register rbp",
            ".irp r, rax, rdi, rsi, rdx, rcx, r8, r9, r11", "push \\r", ".endr",
            "sub rsp, 128",
            ".irp n, 0,1,2,3,4,5,6,7", "movups [rsp + 16 * \\n], xmm\\n", ".endr",
            "lea rdi, [r11 + 8]", "call {resolve}", "mov r10, rax",
            ".irp n, 0,1,2,3,4,5,6,7", "movups xmm\\n, [rsp + 16 * \\n]", ".endr",
            "add rsp, 128",
            ".irp r, r11, r9, r8, rcx, rdx, rsi, rdi, rax, rbp", "pop \\r", ".endr",
            ".cfi_def_cfa rsp, 8", ".cfi_restore rbp",
            "mov [r11], r10",
            "4: jmp [r11]",
            ".cfi_endproc",
            ".popsection",
            resolve = sym $resolve,
        );
    };
}

/// Defines a thread-local word that starts as zero.
macro_rules! weak_thread_local_word {
    ($symbol:literal) => {
        std::arch::global_asm!(
            ".pushsection .tbss, \"awT\", @nobits",
            ".p2align 3",
            concat!(".weak ", $symbol),
            concat!(".type ", $symbol, ", @object"),
            concat!(".size ", $symbol, ", 8"),
            concat!($symbol, ": .zero 8"),
            ".popsection",
        );
    };
}
