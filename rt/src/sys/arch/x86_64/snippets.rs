//! The pieces of assembly that the macros for all processors are made with.

macro_rules! jump {
    (through $slot:literal) => {
        concat!("jmp [rip + ", $slot, "]")
    };
    (by_linkage_table $symbol:literal) => {
        concat!("jmp ", $symbol, "@PLT")
    };
    ($target:literal) => {
        concat!("jmp ", $target)
    };
}

/// Jumps if the first argument, as an `int`, equals the constant.
macro_rules! jump_if_first_is {
    ($constant:literal, $target:literal) => {
        concat!("cmp edi, ", $constant, "\nje ", $target)
    };
}

macro_rules! return_zero {
    () => {
        "xor eax, eax\nret"
    };
}

/// The length of the instruction that follows the call in the next macro.
pub const CLEARING_LENGTH: usize = 2;

macro_rules! call_third_and_clear_second_result {
    () => {
        "push rax
         .cfi_def_cfa_offset 16
         call rdx
         xor edx, edx
         pop rcx
         .cfi_def_cfa_offset 8
         ret"
    };
}
