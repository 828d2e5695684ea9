//! The stubs that stable Rust cannot express: weak symbols, initial-exec thread-locals, calls that
//! keep every register, a change of stack, and catching a C++ exception.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use std::arch::{asm, global_asm, naked_asm};
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use coretrace_abi::hook;

use crate::base::sync::AtomicU64;
use crate::lifecycle::thread::Thread;

#[cfg(target_feature = "avx")]
compile_error!("build the runtime for plain x86-64: its slow paths save only the SSE registers");

/// Defines `$symbol`, which the program may override, to call `$target` with the [`Caller`] after
/// its `$arity` integer arguments; `with_stack` passes a [`LiveCall`] instead.
///
/// [`Caller`]: super::Caller
/// [`LiveCall`]: super::LiveCall
macro_rules! entry_point {
    ($symbol:expr, $arity:tt, $target:path) => { entry_point!(@ $symbol, $arity, "[rsp]", $target); };
    ($symbol:expr, $arity:tt, $target:path, with_stack) => { entry_point!(@ $symbol, $arity, "rsp", $target); };
    (@ $symbol:expr, 0, $($rest:tt)*) => { entry_point!(@@ $symbol, "rdi", "rsi", $($rest)*); };
    (@ $symbol:expr, 1, $($rest:tt)*) => { entry_point!(@@ $symbol, "rsi", "rdx", $($rest)*); };
    (@ $symbol:expr, 2, $($rest:tt)*) => { entry_point!(@@ $symbol, "rdx", "rcx", $($rest)*); };
    (@ $symbol:expr, 3, $($rest:tt)*) => { entry_point!(@@ $symbol, "rcx", "r8", $($rest)*); };
    (@ $symbol:expr, 4, $($rest:tt)*) => { entry_point!(@@ $symbol, "r8", "r9", $($rest)*); };
    (@@ $symbol:expr, $first:literal, $second:literal, $source:literal, $target:path) => {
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
            concat!("mov ", $first, ", ", $source),
            concat!("mov ", $second, ", rbp"),
            "jmp {target}",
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
/// [`keeping_vector_state`].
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

// `thread_local!` in a shared library calls `__tls_get_addr`, which can call `malloc`.
global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".p2align 4",
    concat!(".globl ", hook!(user_allocation)),
    concat!(".type ", hook!(user_allocation), ", @object"),
    concat!(".size ", hook!(user_allocation), ", {size}"),
    concat!(hook!(user_allocation), ":"),
    ".zero {size}",
    ".popsection",
    size = const size_of::<Thread>(),
);

#[inline(always)]
pub fn with_thread<R>(body: impl FnOnce(&Thread) -> R) -> R {
    #[cfg(test)]
    if let Some(thread) = crate::testing::watched::own_thread() {
        return body(&thread);
    }
    let thread: *const Thread;
    // SAFETY: `fs:0` holds the thread pointer. The block defined above is large and aligned enough
    // for a `Thread`, for which all zeroes is valid, and the reference cannot leave this thread.
    unsafe {
        asm!(
            "mov {0}, fs:[0]",
            concat!("add {0}, [rip + ", hook!(user_allocation), "@GOTTPOFF]"),
            out(reg) thread,
            options(pure, nomem, nostack),
        );
        body(&*thread)
    }
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let address;
    // SAFETY: this only copies a register.
    unsafe { asm!("mov {}, rsp", out(reg) address, options(nomem, nostack, preserves_flags)) };
    address
}

/// Also takes the line from other cores. Processors without the instruction ignore it.
#[inline(always)]
pub fn prefetch_to_write(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("prefetchw [{}]", in(reg) address, options(nomem, nostack, preserves_flags)) };
}

/// Keeps the compiler from turning the branch that leads here into a conditional move.
#[inline(always)]
pub fn keep_branch() {
    // SAFETY: there is no instruction.
    unsafe { asm!("", options(nomem, nostack, preserves_flags)) };
}

/// Runs `body` with no floating-point trap armed, and keeps it from raising the program's flags.
pub fn keeping_float_state<R>(body: impl FnOnce() -> R) -> R {
    static DEFAULT: u32 = 0x1f80;
    let mut saved = 0u32;
    // SAFETY: the first sets the state that Rust assumes, and the second gives the program its own back.
    unsafe {
        asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut saved, in(reg) &DEFAULT, options(nostack));
        let result = body();
        asm!("ldmxcsr [{}]", in(reg) &saved, options(nostack));
        result
    }
}

/// A clock that rises steadily, at a rate that must be measured.
#[inline(always)]
pub fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the counter.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// Clears the word's lowest bit and returns whether it was set, atomically for this thread's signal
/// handlers but not for other threads.
#[inline(always)]
pub fn take_lowest_bit_unlocked(word: &AtomicU64) -> bool {
    // SAFETY: the word is writable.
    unsafe {
        asm!("btr qword ptr [{}], 0", "jc {}", in(reg) word, label { return true }, options(nostack))
    };
    false
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) };
}

/// Runs `body`, which may call the C library, and then restores the AVX and AVX-512 registers.
#[inline(never)]
pub fn keeping_vector_state(body: impl FnOnce()) {
    const X87_SSE_AVX_AVX512: u32 = 0xe7;
    /// The standard `xsave` layout: a header at 512 that must start as zeroes, and 2688 bytes in all.
    #[repr(C, align(64))]
    struct Area(MaybeUninit<[u8; 512]>, [u64; 8], MaybeUninit<[u8; 2112]>);

    if !is_x86_feature_detected!("avx") {
        return body();
    }
    let mut area = Area(MaybeUninit::uninit(), [0; 8], MaybeUninit::uninit());
    // SAFETY: AVX implies `xsave`, and the area fits the components that the mask names.
    unsafe {
        asm!("xsave64 [{}]", in(reg) &raw mut area, in("eax") X87_SSE_AVX_AVX512, in("edx") 0)
    };
    body();
    // SAFETY: the area was filled above, and the registers that change are declared.
    unsafe {
        asm!(
            "xrstor64 [{}]",
            in(reg) &raw const area, in("eax") X87_SSE_AVX_AVX512, in("edx") 0,
            clobber_abi("C"),
        );
    }
}

/// Runs `body` with `stack` as its stack.
pub fn run_on_stack(stack: &mut [MaybeUninit<u8>], mut body: &mut dyn FnMut()) {
    extern "C" fn run(body: &mut &mut dyn FnMut()) {
        body();
    }

    #[unsafe(naked)]
    unsafe extern "C" fn switch(body: &mut &mut dyn FnMut(), top: *mut MaybeUninit<u8>) {
        naked_asm!(
            // Marked as a signal's frame, which is how unwinders know that the stack may change.
            ".cfi_startproc", ".cfi_signal_frame",
            "push rbp", ".cfi_def_cfa_offset 16", ".cfi_offset rbp, -16",
            "mov rbp, rsp", ".cfi_def_cfa_register rbp",
            "mov rsp, rsi", "and rsp, -16",
            "call {}",
            "leave", ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            sym run,
        );
    }

    // SAFETY: the stack is borrowed exclusively, and `run` aborts rather than unwind out of it.
    unsafe { switch(&mut body, stack.as_mut_ptr_range().end) };
}

/// A call's result, or else the C++ exception that it threw.
#[repr(C)]
pub struct Outcome {
    pub result: *mut c_void,
    pub exception: *mut c_void,
}

unsafe extern "C" {
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_SetIP(context: *mut c_void, address: usize);
    fn _Unwind_SetGR(context: *mut c_void, register: c_int, value: usize);
}

/// Calls `function(first, second)` as `try { … } catch (...)` would, with no need for a C++ library.
///
/// # Safety
/// `function` takes those arguments. The caller finishes any exception with `__cxa_end_catch`.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn call_catching(
    first: usize,
    second: usize,
    function: usize,
) -> Outcome {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_personality 0x1b, {}",
        "push rax", ".cfi_def_cfa_offset 16",
        "call rdx",
        "xor edx, edx",
        "pop rcx", ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
        sym catch_everything,
    );
}

/// The personality routine of [`call_catching`]; the numbers are the Itanium ABI's.
extern "C" fn catch_everything(
    _version: c_int,
    actions: c_int,
    _class: u64,
    exception: usize,
    context: *mut c_void,
) -> c_int {
    const SEARCH_PHASE: c_int = 1;
    const HANDLER_FRAME: c_int = 4;
    const HANDLER_FOUND: c_int = 6;
    const INSTALL_CONTEXT: c_int = 7;
    const CONTINUE_UNWIND: c_int = 8;
    const XOR_LENGTH: usize = 2;

    if actions & SEARCH_PHASE != 0 {
        return HANDLER_FOUND;
    }
    if actions & HANDLER_FRAME == 0 {
        return CONTINUE_UNWIND;
    }
    // SAFETY: the unwinder lent us `context`. Execution resumes past the `xor`, with the outcome in
    // `rax` and `rdx`.
    unsafe {
        _Unwind_SetGR(context, 0, 0);
        _Unwind_SetGR(context, 1, exception);
        _Unwind_SetIP(context, _Unwind_GetIP(context) + XOR_LENGTH);
    }
    INSTALL_CONTEXT
}
