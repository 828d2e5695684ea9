//! The first look that the slow path takes at an access, before it saves the registers.
//!
//! In aggressive mode, each indexed access from an interior pointer comes to the runtime, and nearly all
//! are good. Two tests clear most of them, and neither passes an access that the full check would report.
//!
//! - One shadow byte vouches for the base, the access and all between them, and they share a page. The
//!   page matters because the shadow does not show where a mapping ends.
//! - The base was lately found in an object, the access starts in that, and its shadow byte vouches
//!   for it.

/// Defines a hook of `coretrace_abi::slow_path` that pops `$words`. If neither test clears the access,
/// it jumps to `$full`, which `slow_paths!` defines. `$recent` is the module that holds the recent
/// objects, and this follows its `around`.
macro_rules! first_look {
    ($symbol:expr => ($words:literal, $full:literal), $($recent:ident)::+) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".p2align 6",
            concat!(".globl ", $symbol),
            concat!(".type ", $symbol, ", @function"),
            concat!($symbol, ":"),
            ".cfi_startproc", ".cfi_def_cfa_offset {popped} + 8", ".cfi_offset rip, -{popped} - 8",
            // The red zone holds these, so the frame's description stays as it is.
            "mov [rsp - 8], rax", "mov [rsp - 16], rcx", "mov [rsp - 24], rdx",
            first_look!(@offset), "movzx edx, byte ptr [rsp + 8]", "mov rcx, [rsp + 16]",
            "js 5f",
            "add rax, rdx",
            // The span from the base to the access starts at rcx, and has rax bytes.
            "2: cmp rax, {max_distance}", "ja 6f",
            "mov edx, ecx", "and edx, {least_page} - 1", "add edx, eax",
            "cmp edx, {least_page}", "ja 6f",
            // The shadow byte of rcx must vouch for rax bytes.
            "3: mov edx, ecx", "and edx, 7", "add eax, edx",
            "shl rcx, {unused_bits}", "shr rcx, {unused_bits} + 3",
            "lea rdx, [rcx - {substitute}]", "shr rdx, {gap_bits}", "jz 4f",
            "movzx ecx, byte ptr [rcx + {shadow}]",
            "add eax, ecx", "cmp eax, {max_distance}", "ja 4f",
            first_look!(@restore), "ret {popped}",
            "4:", first_look!(@restore), concat!("jmp ", $full),

            "5: add rcx, rax", "neg rax", "cmp rax, rdx", "cmovb rax, rdx", "jmp 2b",

            "6: mov rcx, [rsp + 16]", "shr rcx, {line_bits}",
            "mov edx, ecx", "and edx, {entry_count} - 1",
            "lea rax, [rip + {entries}]", "mov rax, [rax + 8 * rdx]",
            "mov rdx, rax", "shr rdx, {count_bits}", "cmp rdx, rcx", "jne 4b",
            "and eax, (1 << {count_bits}) - 1",
            "inc rdx", "shl rdx, {line_bits} - 3", "not rax", "add rdx, rax",
            "cmp byte ptr [rdx + {shadow}], {header}", "jb 4b",
            // The header is at rdx. The base may lie in it or at the end, but the access may not.
            "shl rdx, 3",
            "mov rcx, [rsp + 16]", "sub rcx, rdx",
            "mov rax, [rdx]", "add rax, 8", "cmp rcx, rax", "ja 4b",
            first_look!(@offset), "lea rcx, [rcx + rax - 8]", "cmp rcx, [rdx]", "jae 4b",
            "lea rcx, [rcx + rdx + 8]", "movzx eax, byte ptr [rsp + 8]", "jmp 3b",
            ".cfi_endproc",
            concat!(".size ", $symbol, ", . - ", $symbol),
            ".popsection",
            popped = const 8 * $words,
            offset_shift = const coretrace_abi::slow_path::OFFSET_SHIFT,
            max_distance = const coretrace_abi::shadow::MAX_DISTANCE,
            header = const coretrace_abi::shadow::Mark::Header as u8,
            least_page = const 4096,
            unused_bits = const 64 - coretrace_abi::target::HOST.address_bits,
            shadow = const coretrace_abi::target::HOST.shadow_offset,
            substitute = const coretrace_abi::target::HOST.substitute_granule(),
            gap_bits = const coretrace_abi::target::HOST.gap_bits(),
            line_bits = const $($recent)::+::LINE_BITS,
            count_bits = const $($recent)::+::COUNT_BITS,
            entry_count = const $($recent)::+::ENTRY_COUNT,
            entries = sym $($recent)::+::ENTRIES,
        );
    };
    // Puts the access's offset from its base in rax, and sets the sign flag by it.
    (@offset) => {
        "mov rax, [rsp + 8]
         sar rax, {offset_shift}
         .if {popped} > 16
         add rax, [rsp + 24]
         .endif"
    };
    (@restore) => { "mov rax, [rsp - 8]\nmov rcx, [rsp - 16]\nmov rdx, [rsp - 24]" };
}
