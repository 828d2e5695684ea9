//! The fast paths that very long unoptimized functions call, and do not hold inline.

/// Defines the two hooks of `coretrace_abi::outlined`. If a fast path fails, its hook ends as
/// `$slow(pointer, site, base, caller)`, which must return the pointer.
macro_rules! outlined_checks {
    ($alone:expr, $from_base:expr, $slow:path) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            outlined_checks!(@start $alone),
            "mov rax, rdi",
            outlined_checks!(@granule "rdi"),
            "cmp sil, [rdi + {shadow}]", "jb 2f",
            "ret",
            "2:", outlined_checks!(@exact), "mov rdx, rax", "ja 6f",
            "ret",
            outlined_checks!(@end $alone),

            outlined_checks!(@start $from_base),
            "mov rax, rdi",
            outlined_checks!(@granule "rdi"),
            "cmp sil, [rdi + {shadow}]", "jb 5f",
            "3: lea rcx, [rdx - 1]",
            outlined_checks!(@granule "rcx"),
            "cmp byte ptr [rcx + {shadow}], {header}",
            "lea rcx, [8 * rcx]",
            concat!("cmovb rcx, [rip + ", coretrace_abi::hook!(interior_limit), "@GOTPCREL]"),
            "mov rdi, rax", "sub rdi, rdx",
            "cmp rdi, [rcx]", "ja 6f",
            "ret",
            "5:", outlined_checks!(@exact), "jbe 3b",
            "6: mov rdi, rax", "mov rcx, [rsp]", "mov r8, rbp", "jmp {slow}",
            outlined_checks!(@end $from_base),
            ".popsection",
            unused_bits = const 64 - coretrace_abi::target::HOST.address_bits,
            shadow = const coretrace_abi::target::HOST.shadow_offset,
            substitute = const coretrace_abi::target::HOST.substitute_granule(),
            gap_bits = const coretrace_abi::target::HOST.gap_bits(),
            header = const coretrace_abi::shadow::Mark::Header as u8,
            slow = sym $slow,
        );
    };
    (@start $symbol:expr) => {
        concat!(".p2align 6\n", weak_function!($symbol), ".cfi_startproc")
    };
    (@end $symbol:expr) => { concat!(".cfi_endproc\n.size ", $symbol, ", . - ", $symbol) };
    // Without the bits that no address has, and outside the gap, the shadow is readable. A wild pointer is
    // then reported at the program's own access, where the report finds its line.
    (@granule $register:literal) => {
        concat!(
            "shl ", $register, ", {unused_bits}\nshr ", $register, ", {unused_bits} + 3\n",
            "lea r8, [", $register, " - {substitute}]\nshr r8, {gap_bits}\n",
            "mov r8d, {substitute}\ncmovz ", $register, ", r8",
        )
    };
    // Compares `shadow + (pointer & 7)` with the exact limit.
    (@exact) => {
        "movzx edi, byte ptr [rdi + {shadow}]
         mov ecx, eax
         and ecx, 7
         add edi, ecx
         mov ecx, esi
         shr ecx, 8
         cmp edi, ecx"
    };
}
