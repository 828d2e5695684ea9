//! The pieces of assembly that the macros for all processors are made with.

macro_rules! jump {
    (through $slot:literal) => {
        concat!("adrp x16, ", $slot, "\nldr x16, [x16, :lo12:", $slot, "]\nbr x16")
    };
    (by_linkage_table $symbol:literal) => {
        jump!($symbol)
    };
    ($target:literal) => {
        concat!("b ", $target)
    };
}

/// Jumps if the first argument, as an `int`, equals the constant. A conditional jump reaches only 1 MB.
macro_rules! jump_if_first_is {
    ($constant:literal, $target:literal) => {
        concat!("cmp w0, #", $constant, "\nb.ne 2f\nb ", $target, "\n2:")
    };
}

macro_rules! return_zero {
    () => {
        "mov x0, #0\nret"
    };
}

/// Pushes a frame record, and leaves the frame pointer alone.
macro_rules! push_record {
    () => {
        "stp x29, x30, [sp, #-16]!
         .cfi_def_cfa_offset 16
         .cfi_offset x29, -16
         .cfi_offset x30, -8"
    };
}

macro_rules! pop_record {
    () => {
        "ldp x29, x30, [sp], #16
         .cfi_def_cfa sp, 0
         .cfi_restore x29
         .cfi_restore x30"
    };
}

/// Pushes a frame record, and makes the frame pointer lead to it.
macro_rules! enter {
    () => {
        concat!(push_record!(), "\nmov x29, sp\n.cfi_def_cfa_register x29")
    };
}

macro_rules! leave {
    () => {
        concat!("mov sp, x29\n", pop_record!())
    };
}

/// Loads the address that the process gives a symbol.
macro_rules! load_address {
    ($register:literal, $symbol:expr) => {
        concat!(
            concat!("adrp ", $register, ", :got:", $symbol, "\n"),
            concat!("ldr ", $register, ", [", $register, ", :got_lo12:", $symbol, "]"),
        )
    };
}

/// The length of the instruction that follows the call in the next macro.
pub const CLEARING_LENGTH: usize = 4;

macro_rules! call_third_and_clear_second_result {
    () => {
        concat!(enter!(), "\nblr x2\nmov x1, #0\n", pop_record!(), "\nret")
    };
}
