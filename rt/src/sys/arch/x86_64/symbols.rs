//! Macros that define and find symbols in ways that stable Rust cannot express.

/// Defines `$symbol`, which the program may override, to call `$target` with the [`Caller`] after
/// its `$arity` integer arguments; `with_stack` passes a [`LiveCall`] instead. After five or six
/// arguments there is none, unless `with_caller` asks for it to be passed on the stack.
///
/// [`Caller`]: super::Caller [`LiveCall`]: super::LiveCall
macro_rules! entry_point {
    ($symbol:expr, $arity:tt, $target:path) => { entry_point!(@ $symbol, $arity, "[rsp]", $target); };
    ($symbol:expr, $arity:tt, $target:path, with_stack) => { entry_point!(@ $symbol, $arity, "rsp", $target); };
    ($symbol:expr, 6, $target:path, with_caller) => {
        entry_code!($symbol, $target,
            "push rax", ".cfi_adjust_cfa_offset 8",
            "push rbp", ".cfi_adjust_cfa_offset 8",
            "push qword ptr [rsp + 16]", ".cfi_adjust_cfa_offset 8",
            "call {target}",
            "add rsp, 24", ".cfi_adjust_cfa_offset -24",
            "ret"
        );
    };
    (@ $symbol:expr, 0, $($rest:tt)*) => { entry_point!(@@ $symbol, "rdi", "rsi", $($rest)*); };
    (@ $symbol:expr, 1, $($rest:tt)*) => { entry_point!(@@ $symbol, "rsi", "rdx", $($rest)*); };
    (@ $symbol:expr, 2, $($rest:tt)*) => { entry_point!(@@ $symbol, "rdx", "rcx", $($rest)*); };
    (@ $symbol:expr, 3, $($rest:tt)*) => { entry_point!(@@ $symbol, "rcx", "r8", $($rest)*); };
    (@ $symbol:expr, 4, $($rest:tt)*) => { entry_point!(@@ $symbol, "r8", "r9", $($rest)*); };
    // No registers are left for the caller.
    (@ $symbol:expr, 5, $($rest:tt)*) => { entry_point!(@@ $symbol, "r10", "r11", $($rest)*); };
    // Six arguments leave no register for the caller.
    (@ $symbol:expr, 6, $($rest:tt)*) => { entry_point!(@@ $symbol, "r10", "r11", $($rest)*); };
    (@@ $symbol:expr, $first:literal, $second:literal, $source:literal, $target:path) => {
        entry_code!($symbol, $target,
            concat!("mov ", $first, ", ", $source),
            concat!("mov ", $second, ", rbp"),
            "jmp {target}"
        );
    };
}

/// The address that the process gives `$symbol`, or zero if nothing defines it.
macro_rules! weak_address {
    ($symbol:expr) => {{
        let address: usize;
        // SAFETY: this only reads an entry of the global offset table.
        #[allow(unused_unsafe, reason = "a caller may be in an unsafe block of its own")]
        unsafe {
            std::arch::asm!(
                concat!(".weak ", $symbol),
                concat!("mov {}, [rip + ", $symbol, "@GOTPCREL]"),
                out(reg) address,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        address
    }};
}

/// The address of a symbol that is local to the runtime.
macro_rules! local_address {
    ($symbol:expr) => {{
        let address: usize;
        // SAFETY: this only computes an address.
        unsafe {
            std::arch::asm!(
                concat!("lea {}, [rip + ", $symbol, "]"),
                out(reg) address,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        address
    }};
}

/// Defines hooks that keep every register, and pop `$words` as `coretrace_abi::slow_path` lays them out.
/// Each calls `$target(words, caller)`, which may touch no vector state beyond SSE outside
/// [`keeping_vector_state`](super::keeping_vector_state).
macro_rules! slow_paths {
    ($($symbol:expr => ($words:literal, $target:path),)*) => {$(
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".p2align 4",
            concat!(".globl ", $symbol),
            concat!(".type ", $symbol, ", @function"),
            concat!($symbol, ":"),
            // To an unwinder the pushed words are ours, and the call came from the site.
            ".cfi_startproc", ".cfi_def_cfa_offset {popped} + 8", ".cfi_offset rip, -{popped} - 8",
            "push rbp", ".cfi_def_cfa_offset {popped} + 16", ".cfi_offset rbp, -{popped} - 16",
            "mov rbp, rsp", ".cfi_def_cfa_register rbp",
            ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11", "push \\r", ".endr",
            "mov rsi, [rbp + 8]",
            "test dword ptr [rbp + 16], {is_in_stub}", "jz 2f",
            "movsxd rax, dword ptr [rsi + 1]", "lea rsi, [rsi + rax + 5]",
            "2:",
            "push rsi", ".cfi_offset rip, -{popped} - 96",
            "sub rsp, 256", "and rsp, -16",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", "movaps [rsp + 16 * \\n], xmm\\n", ".endr",
            "lea rdi, [rbp + 16]", "mov rdx, [rbp]",
            "call {target}",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", "movaps xmm\\n, [rsp + 16 * \\n]", ".endr",
            "lea rsp, [rbp - 72]", ".cfi_offset rip, -{popped} - 8",
            ".irp r, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, rbp", "pop \\r", ".endr",
            ".cfi_def_cfa rsp, {popped} + 8", ".cfi_restore rbp",
            "ret {popped}",
            ".cfi_endproc",
            concat!(".size ", $symbol, ", . - ", $symbol),
            ".popsection",
            popped = const 8 * $words,
            is_in_stub = const coretrace_abi::slow_path::IS_IN_STUB,
            target = sym $target,
        );
    )*};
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
