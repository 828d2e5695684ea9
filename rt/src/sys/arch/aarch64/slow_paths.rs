//! The hooks that checked code calls with its registers live.

/// Defines hooks that keep every register but `x30`, and pop `$words` as `coretrace_abi::slow_path`
/// lays them out. Each calls `$target(words, caller)`.
macro_rules! slow_paths {
    ($($symbol:expr => ($words:literal, $target:path),)*) => {$(
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".p2align 4",
            concat!(".globl ", $symbol),
            concat!(".type ", $symbol, ", @function"),
            concat!($symbol, ":"),
            // To an unwinder the pushed words are ours.
            ".cfi_startproc", ".cfi_def_cfa_offset {popped}",
            "stp x29, x30, [sp, #-32]!", "mov x29, sp", ".cfi_def_cfa x29, {popped} + 32",
            ".cfi_offset x29, -{popped} - 32", ".cfi_offset x30, -{popped} - 24",
            "stp x16, x17, [sp, #16]",
            "adrp x16, {target}", "add x16, x16, :lo12:{target}",
            "bl coretrace.call_keeping_registers",
            "ldp x16, x17, [sp, #16]",
            "ldp x29, x30, [sp], #{popped} + 32",
            ".cfi_def_cfa sp, 0", ".cfi_restore x29", ".cfi_restore x30",
            "ret",
            ".cfi_endproc",
            concat!(".size ", $symbol, ", . - ", $symbol),
            ".popsection",
            popped = const (8 * $words as usize).next_multiple_of(16),
            target = sym $target,
        );
    )*};
}

/// Defines a hook as the full check `$full`. No shortcut has proved worth its code here.
macro_rules! first_look {
    ($symbol:expr => ($words:literal, $full:literal), $($recent:ident)::+) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".p2align 2",
            weak_function!($symbol),
            concat!("b ", $full),
            ".popsection",
        );
    };
}

/// Saves or restores the general registers that a call may change, but for those that the hook has.
macro_rules! general_registers {
    ($pair:literal, $single:literal) => {
        concat!(
            concat!($pair, " x0, x1, [x29, #16]\n", $pair, " x2, x3, [x29, #32]\n"),
            concat!($pair, " x4, x5, [x29, #48]\n", $pair, " x6, x7, [x29, #64]\n"),
            concat!($pair, " x8, x9, [x29, #80]\n", $pair, " x10, x11, [x29, #96]\n"),
            concat!($pair, " x12, x13, [x29, #112]\n", $pair, " x14, x15, [x29, #128]\n"),
            concat!($single, " x18, [x29, #144]"),
        )
    };
}

/// Saves or restores all vector registers, from the address in `x9` upwards.
macro_rules! vector_registers {
    (fixed $operation:literal) => {
        concat!(
            concat!($operation, " {{v0.2d-v3.2d}}, [x9], #64\n"),
            concat!($operation, " {{v4.2d-v7.2d}}, [x9], #64\n"),
            concat!($operation, " {{v8.2d-v11.2d}}, [x9], #64\n"),
            concat!($operation, " {{v12.2d-v15.2d}}, [x9], #64\n"),
            concat!($operation, " {{v16.2d-v19.2d}}, [x9], #64\n"),
            concat!($operation, " {{v20.2d-v23.2d}}, [x9], #64\n"),
            concat!($operation, " {{v24.2d-v27.2d}}, [x9], #64\n"),
            concat!($operation, " {{v28.2d-v31.2d}}, [x9], #64\n"),
        )
    };
    (scalable $operation:literal) => {
        concat!(
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n",
            concat!($operation, " z\\n, [x9, #\\n, mul vl]\n.endr\n"),
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n",
            concat!($operation, " p\\n, [x9, #-1 - \\n, mul vl]\n.endr"),
        )
    };
}

// Calls the function in `x16` for a hook whose frame record is at `x29`. Any write to a vector register
// clears the rest of the scalable one that holds it, so those are saved whole wherever they exist.
std::arch::global_asm!(
    ".pushsection .text.coretrace, \"ax\"",
    ".arch_extension sve",
    ".p2align 4",
    ".globl coretrace.call_keeping_registers", ".hidden coretrace.call_keeping_registers",
    ".type coretrace.call_keeping_registers, @function",
    "coretrace.call_keeping_registers:",
    ".cfi_startproc",
    "mov x17, x29",
    "stp x29, x30, [sp, #-160]!", "mov x29, sp", ".cfi_def_cfa x29, 160",
    ".cfi_offset x29, -160", ".cfi_offset x30, -152",
    general_registers!("stp", "str"),
    "add x0, x17, #32", "ldp x2, x1, [x17]",
    "adrp x9, {is_scalable}", "ldrb w9, [x9, :lo12:{is_scalable}]", "cbnz w9, 2f",
    "sub sp, sp, #512", "mov x9, sp", vector_registers!(fixed "st1"),
    "blr x16",
    "mov x9, sp", vector_registers!(fixed "ld1"),
    "b 3f",
    // The predicates lie below the vectors, and the first-fault register below those.
    "2: addvl x9, sp, #-32", "addvl sp, x9, #-3", vector_registers!(scalable "str"),
    "rdffr p0.b", "str p0, [sp]",
    "blr x16",
    "ldr p0, [sp]", "wrffr p0.b",
    "addvl x9, sp, #3", vector_registers!(scalable "ldr"),
    "3:",
    general_registers!("ldp", "ldr"),
    "mov sp, x29", "ldp x29, x30, [sp], #160",
    ".cfi_def_cfa sp, 0", ".cfi_restore x29", ".cfi_restore x30",
    "ret",
    ".cfi_endproc",
    ".size coretrace.call_keeping_registers, . - coretrace.call_keeping_registers",
    ".popsection",
    is_scalable = sym super::HAS_SCALABLE_VECTORS,
);
