//! The code of the wrappers. A stub leaves the address of its [`Wrapper`] in `x17`.

use std::mem::offset_of;

use coretrace_abi::shadow::{GRANULE, GRANULE_SHIFT, MAX_DISTANCE, MAX_SPAN};
use coretrace_abi::target::HOST;

use super::{AFTER, BEFORE, COUNT, Frame, MOST_COMPARED, STUB_SIZE, WRAPPERS, Wrapper};

/// Goes to `$otherwise` unless `$length` bytes at `$pointer` are good, for a length up to `MAX_SPAN`.
macro_rules! test_range {
    ($pointer:literal, $length:literal, $otherwise:literal) => {
        concat!(
            concat!(
                "ubfx x9, ",
                $pointer,
                ", #{granule_shift}, #{address_bits} - {granule_shift}\n"
            ),
            "mov x10, #{shadow}\n",
            "ldrb w9, [x10, x9]\n",
            concat!("and x10, ", $pointer, ", #{granule} - 1\n"),
            "add x9, x9, x10\n",
            concat!("add x9, x9, ", $length, "\n"),
            "cmp x9, #{max_distance}\n",
            concat!("b.hi ", $otherwise),
        )
    };
}

/// Saves or restores the registers of the arguments.
macro_rules! arguments {
    ($pair:literal, $single:literal) => {
        concat!(
            concat!($pair, " x0, x1, [sp, #{registers}]\n"),
            concat!($pair, " x2, x3, [sp, #{registers} + 16]\n"),
            concat!($pair, " x4, x5, [sp, #{registers} + 32]\n"),
            concat!($pair, " x6, x7, [sp, #{registers} + 48]\n"),
            concat!($single, " x8, [sp, #{hidden_argument}]\n"),
            ".if \\with_vectors\n",
            concat!($pair, " q0, q1, [sp, #{vectors}]\n"),
            concat!($pair, " q2, q3, [sp, #{vectors} + 32]\n"),
            concat!($pair, " q4, q5, [sp, #{vectors} + 64]\n"),
            concat!($pair, " q6, q7, [sp, #{vectors} + 96]\n"),
            ".endif",
        )
    };
}

macro_rules! call_handler {
    ($slot:literal) => {
        concat!("mov x0, sp\nadrp x16, ", $slot, "\nldr x16, [x16, :lo12:", $slot, "]\nblr x16")
    };
}

macro_rules! jump_to_original {
    () => {
        "ldr x16, [x17, #{original}]\nbr x16"
    };
}

std::arch::global_asm!(
    ".pushsection .text.coretrace, \"ax\"",
    ".macro coretrace_wrapper name, with_vectors",
    ".p2align 4",
    local_function!("\\name"),
    ".cfi_startproc",
    enter!(),
    "sub sp, sp, #{size}",
    arguments!("stp", "str"),
    "str x17, [sp, #{wrapper}]", "str x29, [sp, #{record}]",
    "ldr x16, [x17, #{original}]", "str x16, [sp, #{target}]",
    call_handler!("{before}"), "tst w0, #1",
    arguments!("ldp", "ldr"),
    "ldr x16, [sp, #{target}]",
    "b.ne 2f",
    ".cfi_remember_state",
    leave!(),
    "br x16",
    ".cfi_restore_state",
    // A `long double` is returned in a vector register, even by a function that takes only integers.
    "2: blr x16",
    "stp x0, x1, [sp, #{registers}]", "stp q0, q1, [sp, #{vectors}]",
    "mov x1, x0", call_handler!("{after}"),
    "ldp x0, x1, [sp, #{registers}]", "ldp q0, q1, [sp, #{vectors}]",
    leave!(),
    "ret",
    ".cfi_endproc",
    ".size \\name, . - \\name",
    ".endm",
    "coretrace_wrapper coretrace.wrapper_with_vectors, 1",
    "coretrace_wrapper coretrace.wrapper, 0",
    ".purgem coretrace_wrapper",

    // These two take the length that was read from the result. A null match gives one that is too long.
    ".irp name, measured, searched",
    ".p2align 4",
    local_function!("coretrace.wrap_\\name"),
    ".cfi_startproc",
    enter!(),
    "stp x0, x1, [sp, #-32]!", "str x17, [sp, #16]",
    "ldr x16, [x17, #{original}]", "blr x16",
    "ldp x11, x1, [sp]", "ldr x17, [sp, #16]",
    leave!(),
    "add x12, x0, #1", ".ifc \\name, searched", "sub x12, x12, x11", ".endif",
    "cmp x12, #{max_span}", "b.hi 2f",
    test_range!("x11", "x12", "2f"),
    "ret",
    "2: mov x0, x11", "b coretrace.wrapper",
    ".cfi_endproc",
    ".size coretrace.wrap_\\name, . - coretrace.wrap_\\name",
    ".endr",

    ".p2align 4",
    ".cfi_startproc",
    local_function!("coretrace.wrap_object"),
    "ldr w12, [x17, #{object_size}]",
    test_range!("x0", "x12", "coretrace.wrapper_with_vectors"),
    jump_to_original!(),
    local_function!("coretrace.wrap_disjoint_ranges"),
    // The ranges overlap only if the difference plus the length is below twice the length.
    "add x9, x0, x2", "sub x9, x9, x1", "sbfx x9, x9, #0, #56",
    "cmp x9, x2, lsl #1", "b.lo coretrace.wrapper",
    local_function!("coretrace.wrap_two_ranges"),
    // With a length of zero, the pointers may be such that they have no shadow.
    "sub x9, x2, #1", "cmp x9, #{max_span}", "b.hs 4f",
    test_range!("x1", "x2", "coretrace.wrapper"),
    "3:",
    test_range!("x0", "x2", "coretrace.wrapper"),
    jump_to_original!(),
    local_function!("coretrace.wrap_one_range"),
    "sub x9, x2, #1", "cmp x9, #{max_span}", "b.lo 3b",
    "4: cbnz x2, coretrace.wrapper",
    jump_to_original!(),

    // A comparison of two strings has no third argument, so it can be given a length.
    local_function!("coretrace.wrap_compared"),
    "mov x2, #-1",
    local_function!("coretrace.wrap_compared_up_to"),
    "mov x12, #0", "cbz x2, 7f",
    "5: cmp x12, #{most_compared}", "b.eq coretrace.wrapper",
    "ldrb w9, [x0, x12]", "ldrb w10, [x1, x12]", "add x12, x12, #1",
    "cmp w9, w10", "b.ne 6f", "cmp x12, x2", "b.eq 6f", "cbnz w9, 5b",
    "6:",
    test_range!("x0", "x12", "coretrace.wrapper"),
    test_range!("x1", "x12", "coretrace.wrapper"),
    "7:",
    jump_to_original!(),

    ".p2align 4",
    local_function!("coretrace.wrapper_stubs"),
    ".set .Lcoretrace_wrapper_offset, 0",
    ".rept {count}",
    "adrp x17, {wrappers} + .Lcoretrace_wrapper_offset",
    "add x17, x17, :lo12:{wrappers} + .Lcoretrace_wrapper_offset",
    "ldr x16, [x17]", "br x16",
    ".balign {stub_size}",
    ".set .Lcoretrace_wrapper_offset, .Lcoretrace_wrapper_offset + {wrapper_size}",
    ".endr",
    ".cfi_endproc",
    ".size coretrace.wrapper_stubs, . - coretrace.wrapper_stubs",
    ".popsection",
    size = const size_of::<Frame>(),
    registers = const offset_of!(Frame, registers),
    vectors = const offset_of!(Frame, vectors),
    hidden_argument = const offset_of!(Frame, hidden_argument),
    wrapper = const offset_of!(Frame, wrapper),
    target = const offset_of!(Frame, target),
    record = const offset_of!(Frame, record),
    original = const offset_of!(Wrapper, original),
    object_size = const offset_of!(Wrapper, object_size),
    wrapper_size = const size_of::<Wrapper>(),
    count = const COUNT,
    stub_size = const STUB_SIZE,
    shadow = const HOST.shadow_offset,
    address_bits = const HOST.address_bits,
    granule = const GRANULE,
    granule_shift = const GRANULE_SHIFT,
    max_distance = const MAX_DISTANCE,
    max_span = const MAX_SPAN,
    most_compared = const MOST_COMPARED,
    wrappers = sym WRAPPERS,
    before = sym BEFORE,
    after = sym AFTER,
);
