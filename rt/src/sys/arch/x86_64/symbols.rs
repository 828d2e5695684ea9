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
        entry_point!(@@@ $symbol, $target,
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
        entry_point!(@@@ $symbol, $target,
            concat!("mov ", $first, ", ", $source),
            concat!("mov ", $second, ", rbp"),
            "jmp {target}"
        );
    };
    (@@@ $symbol:expr, $target:path, $($line:expr),*) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".p2align 4",
            concat!(".weak ", $symbol),
            concat!(".type ", $symbol, ", @function"),
            concat!(".globl own.", $symbol),
            concat!(".hidden own.", $symbol),
            concat!("own.", $symbol, ":"),
            concat!($symbol, ":"),
            ".cfi_startproc",
            $($line,)*
            ".cfi_endproc",
            concat!(".size ", $symbol, ", . - ", $symbol),
            ".popsection",
            target = sym $target,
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

/// The address of our own [`entry_point!`] of this name, whether or not it was overridden.
macro_rules! own_address {
    ($symbol:expr) => {{
        let address: usize;
        // SAFETY: this only computes an address.
        unsafe {
            std::arch::asm!(
                concat!("lea {}, [rip + own.", $symbol, "]"),
                out(reg) address,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        address
    }};
}

/// Makes the function that `$resolver` returns a constructor. The loader calls `$resolver` itself
/// while it relocates, before any code of the program can run.
macro_rules! resolved_constructor {
    ($resolver:path) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".type coretrace.constructor, @gnu_indirect_function",
            "coretrace.constructor:",
            "jmp {resolver}",
            "coretrace.call_constructor:",
            "jmp coretrace.constructor@PLT",
            ".popsection",
            // In the archive, `dist` renames this section so that it runs before every library's
            // constructors, which may call checked code.
            ".pushsection .init_array.00000, \"aw\", @init_array",
            ".p2align 3",
            ".quad coretrace.call_constructor",
            ".popsection",
            resolver = sym $resolver,
        );
    };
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

/// Defines `$name` for the runtime alone. It is weak, because Rust's library declares some of these
/// names weak, and the two must agree.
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

/// Exports a function as `$name`, in the way of `exported_function`.
macro_rules! exported_jump {
    ($name:literal, $function:path) => { exported_function!($name, ["jmp {}"], sym $function); };
}
