//! The runtime's own memory and string functions, for where the C library's cannot be told from a
//! program's: in a static link, and before start-up. They are assembly because the compiler turns
//! such loops into calls of these very functions. They touch no vector state beyond SSE.

use std::arch::naked_asm;
use std::ffi::c_int;

/// From this size on, a string instruction repays the time that it takes to start.
const LONG: usize = 512;

/// Short sizes are covered by two pieces that overlap, and everything is loaded before it is stored.
#[unsafe(naked)]
pub unsafe extern "C" fn memmove(target: *mut u8, source: *const u8, size: usize) -> *mut u8 {
    naked_asm!(
        ".cfi_startproc",
        "mov rax, rdi",
        "cmp rdx, 32", "ja 5f",
        "cmp edx, 16", "jb 2f",
        "movups xmm0, [rsi]", "movups xmm1, [rsi + rdx - 16]",
        "movups [rdi], xmm0", "movups [rdi + rdx - 16], xmm1", "ret",
        "2:", "cmp edx, 8", "jb 3f",
        "mov rcx, [rsi]", "mov rsi, [rsi + rdx - 8]",
        "mov [rdi], rcx", "mov [rdi + rdx - 8], rsi", "ret",
        "3:", "cmp edx, 4", "jb 4f",
        "mov ecx, [rsi]", "mov esi, [rsi + rdx - 4]",
        "mov [rdi], ecx", "mov [rdi + rdx - 4], esi", "ret",
        "4:", "test edx, edx", "jz 9f",
        "mov r8d, edx", "shr r8d, 1",
        "mov cl, [rsi]", "mov r9b, [rsi + r8]", "mov sil, [rsi + rdx - 1]",
        "mov [rdi], cl", "mov [rdi + r8], r9b", "mov [rdi + rdx - 1], sil", "ret",

        // A target that starts inside the source is filled from its end.
        "5:", "mov rcx, rdi", "sub rcx, rsi", "cmp rcx, rdx", "jb 7f",
        // The string instruction crawls when the two are within a cache line of each other.
        "cmp rdx, {long}", "jb 22f", "cmp rcx, -64", "ja 22f",
        "mov rcx, rdx", "rep movsb", "ret",
        "22:", "movups xmm2, [rsi + rdx - 32]", "movups xmm3, [rsi + rdx - 16]",
        "lea rdx, [rdi + rdx - 32]",
        "6:", "movups xmm0, [rsi]", "movups xmm1, [rsi + 16]",
        "movups [rdi], xmm0", "movups [rdi + 16], xmm1",
        "add rsi, 32", "add rdi, 32", "cmp rdi, rdx", "jb 6b",
        "movups [rdx], xmm2", "movups [rdx + 16], xmm3", "ret",

        "7:", "movups xmm2, [rsi]", "movups xmm3, [rsi + 16]",
        "8:", "movups xmm0, [rsi + rdx - 32]", "movups xmm1, [rsi + rdx - 16]",
        "movups [rdi + rdx - 32], xmm0", "movups [rdi + rdx - 16], xmm1",
        "sub rdx, 32", "cmp rdx, 32", "ja 8b",
        "movups [rdi], xmm2", "movups [rdi + 16], xmm3",
        "9:", "ret",
        ".cfi_endproc",
        long = const LONG,
    );
}

#[unsafe(naked)]
pub unsafe extern "C" fn memset(target: *mut u8, byte: c_int, size: usize) -> *mut u8 {
    naked_asm!(
        ".cfi_startproc",
        "cmp rdx, {long}", "jae 7f",
        "movzx esi, sil", "movabs rax, 0x0101010101010101", "imul rsi, rax",
        "mov rax, rdi",
        "cmp edx, 16", "jb 3f",
        "movq xmm0, rsi", "punpcklqdq xmm0, xmm0",
        "movups [rdi], xmm0", "movups [rdi + rdx - 16], xmm0",
        "cmp edx, 32", "jbe 6f",
        "2:", "movups [rdi + rdx - 32], xmm0", "movups [rdi + rdx - 16], xmm0",
        "sub edx, 32", "cmp edx, 32", "ja 2b",
        "movups [rdi + 16], xmm0", "ret",
        "3:", "cmp edx, 8", "jb 4f", "mov [rdi], rsi", "mov [rdi + rdx - 8], rsi", "ret",
        "4:", "cmp edx, 4", "jb 5f", "mov [rdi], esi", "mov [rdi + rdx - 4], esi", "ret",
        "5:", "test edx, edx", "jz 6f",
        "mov [rdi], sil", "mov [rdi + rdx - 1], sil", "shr edx, 1", "mov [rdi + rdx], sil",
        "6:", "ret",
        "7:", "mov eax, esi", "mov rcx, rdx", "mov rdx, rdi", "rep stosb", "mov rax, rdx", "ret",
        ".cfi_endproc",
        long = const LONG,
    );
}

#[unsafe(naked)]
pub unsafe extern "C" fn memcmp(first: *const u8, second: *const u8, size: usize) -> c_int {
    naked_asm!(
        ".cfi_startproc",
        "2:",
        "cmp rdx, 8",
        "jb 3f",
        "mov rax, [rdi]",
        "cmp rax, [rsi]",
        "jne 3f",
        "add rdi, 8",
        "add rsi, 8",
        "sub rdx, 8",
        "jmp 2b",
        "3:",
        "xor eax, eax",
        "4:",
        "sub rdx, 1",
        "jb 5f",
        "movzx eax, byte ptr [rdi]",
        "movzx ecx, byte ptr [rsi]",
        "inc rdi",
        "inc rsi",
        "sub eax, ecx",
        "jz 4b",
        "5:",
        "ret",
        ".cfi_endproc",
    );
}

/// Reads aligned groups of 16 bytes, which never reach into a page that the string does not.
#[unsafe(naked)]
pub unsafe extern "C" fn strnlen(text: *const u8, limit: usize) -> usize {
    naked_asm!(
        ".cfi_startproc",
        "xor eax, eax",
        "test rsi, rsi",
        "jz 5f",
        "mov rdx, rdi",
        "and rdx, -16",
        "mov ecx, edi",
        "and ecx, 15",
        "pxor xmm0, xmm0",
        "pcmpeqb xmm0, [rdx]",
        "pmovmskb r8d, xmm0",
        "shr r8d, cl",
        "test r8d, r8d",
        "jnz 3f",
        "2:",
        "add rdx, 16",
        "mov rax, rdx",
        "sub rax, rdi",
        "cmp rax, rsi",
        "jae 4f",
        "pxor xmm0, xmm0",
        "pcmpeqb xmm0, [rdx]",
        "pmovmskb r8d, xmm0",
        "test r8d, r8d",
        "jz 2b",
        "3:",
        "bsf r8d, r8d",
        "add rax, r8",
        "cmp rax, rsi",
        "jb 5f",
        "4:",
        "mov rax, rsi",
        "5:",
        "ret",
        ".cfi_endproc",
    );
}

#[unsafe(naked)]
pub unsafe extern "C" fn strlen(text: *const u8) -> usize {
    naked_asm!(".cfi_startproc", "mov rsi, -1", "jmp {}", ".cfi_endproc", sym strnlen);
}

#[unsafe(naked)]
pub unsafe extern "C" fn wcsnlen(text: *const u32, limit: usize) -> usize {
    naked_asm!(
        ".cfi_startproc",
        "mov rax, -1",
        "2:",
        "inc rax",
        "cmp rax, rsi",
        "jae 3f",
        "cmp dword ptr [rdi + 4 * rax], 0",
        "jne 2b",
        "3:",
        "ret",
        ".cfi_endproc",
    );
}
