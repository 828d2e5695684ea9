//! Functions that stand before others of any signature.
//!
//! Each is a stub that hands its [`Wrapper`] to shared code. That code saves the arguments and asks a
//! handler. It then jumps to the wrapped function, or calls it and tells another handler of the result.
//! No Rust frame is on the stack meanwhile, so exceptions, cancellation and `longjmp` pass through.

use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use coretrace_abi::libc_calls::{NO_ROW, slot};
use coretrace_abi::shadow::{GRANULE, GRANULE_SHIFT, MAX_DISTANCE, MAX_SPAN};
use coretrace_abi::target::HOST;

use super::{Caller, VaList};

/// A row can have several symbols, and a symbol can be in several libraries.
const COUNT: usize = 2 * NO_ROW;
const STUB_SIZE: usize = 16;
/// Past this many bytes the handlers compare strings faster, as they take a word at a time.
const MOST_COMPARED: usize = 48;
const IN_REGISTERS: usize = 6;
const MOST_ON_STACK: usize = 4;
pub const MOST_ARGUMENTS: usize = IN_REGISTERS + MOST_ON_STACK;

/// A test in assembly that clears the usual call, so that the handlers are not asked.
#[derive(Clone, Copy)]
pub enum FastPath {
    None,
    /// There is no test, but the function takes and returns nothing in vector registers, so those need
    /// not be saved. The tests of ranges and strings assume the same.
    IntegersOnly,
    /// Argument 0 is good for this many bytes.
    Object(usize),
    /// Argument 0 is good for the length in argument 2.
    OneRange,
    /// Arguments 0 and 1 are good for the length in argument 2.
    TwoRanges,
    /// As [`FastPath::TwoRanges`], and they do not overlap.
    DisjointRanges,
    /// Argument 0 is good for one more than the result. The function may be called twice.
    Measured,
    /// Argument 0 is good up to the match that is the result. The function may be called twice.
    Searched,
    /// The strings in arguments 0 and 1 are good up to their first difference.
    Compared,
    /// As [`FastPath::Compared`], or up to the length in argument 2.
    ComparedUpTo,
}

#[repr(C, align(32))]
pub struct Wrapper {
    entry: AtomicUsize,
    original: AtomicUsize,
    sibling: AtomicUsize,
    note: AtomicU32,
    object_size: AtomicU32,
}

static WRAPPERS: [Wrapper; COUNT] = [const {
    Wrapper {
        entry: AtomicUsize::new(0),
        original: AtomicUsize::new(0),
        sibling: AtomicUsize::new(0),
        note: AtomicU32::new(0),
        object_size: AtomicU32::new(0),
    }
}; COUNT];

static USED: AtomicUsize = AtomicUsize::new(0);
static BEFORE: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());
static AFTER: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());

unsafe extern "C" {
    #[link_name = "coretrace.wrapper_stubs"]
    fn stubs();
    #[link_name = "coretrace.wrapper_with_vectors"]
    fn general();
    #[link_name = "coretrace.wrapper"]
    fn integers_only();
    #[link_name = "coretrace.wrap_searched"]
    fn searched();
    #[link_name = "coretrace.wrap_object"]
    fn object();
    #[link_name = "coretrace.wrap_one_range"]
    fn one_range();
    #[link_name = "coretrace.wrap_two_ranges"]
    fn two_ranges();
    #[link_name = "coretrace.wrap_disjoint_ranges"]
    fn disjoint_ranges();
    #[link_name = "coretrace.wrap_measured"]
    fn measured();
    #[link_name = "coretrace.wrap_compared"]
    fn compared();
    #[link_name = "coretrace.wrap_compared_up_to"]
    fn compared_up_to();
}

/// `before` says whether `after` wants the result. Call this before any wrapper is in use.
pub fn set_handlers(
    before: unsafe extern "C" fn(&mut Frame) -> bool,
    after: unsafe extern "C" fn(&mut Frame, usize),
) {
    BEFORE.store(before as _, Relaxed);
    AFTER.store(after as _, Relaxed);
}

/// The address of a new wrapper of `original`, if there is space. The handlers get `note`, and may
/// choose to call `sibling`. Only one thread may call this.
pub fn add(original: usize, sibling: usize, fast_path: FastPath, note: u32) -> Option<usize> {
    let index = USED.load(Relaxed);
    let wrapper = WRAPPERS.get(index)?;
    let entry: unsafe extern "C" fn() = match fast_path {
        FastPath::None => general,
        FastPath::IntegersOnly => integers_only,
        FastPath::Searched => searched,
        FastPath::Object(size) => {
            wrapper.object_size.store(size as u32, Relaxed);
            object
        }
        FastPath::OneRange => one_range,
        FastPath::TwoRanges => two_ranges,
        FastPath::DisjointRanges => disjoint_ranges,
        FastPath::Measured => measured,
        FastPath::Compared => compared,
        FastPath::ComparedUpTo => compared_up_to,
    };
    wrapper.entry.store(entry as usize, Relaxed);
    wrapper.original.store(original, Relaxed);
    wrapper.sibling.store(sibling, Relaxed);
    wrapper.note.store(note, Relaxed);
    USED.store(index + 1, Relaxed);
    Some(stubs as *const () as usize + index * STUB_SIZE)
}

pub fn any_exist() -> bool {
    USED.load(Relaxed) > 0
}

/// The function that the wrapper at `address` stands before, if a wrapper is there.
pub fn original_of(address: usize) -> Option<usize> {
    let wrapper = WRAPPERS.get(address.wrapping_sub(stubs as *const () as usize) / STUB_SIZE)?;
    Some(wrapper.original.load(Relaxed))
}

/// Whether the address is in the code that wrappers share, whose frames are none of the program's.
pub fn is_in_shared_code(address: usize) -> bool {
    (general as *const () as usize..stubs as *const () as usize).contains(&address)
}

/// The stack frame of a wrapper. Positions and counts of arguments leave out those of a floating type.
#[repr(C, align(16))]
pub struct Frame {
    /// This is at the stack pointer, where the wrapped function looks.
    on_stack: [usize; MOST_ON_STACK],
    /// With `vectors`, this is the register save area of `list`.
    listed_registers: [usize; IN_REGISTERS],
    vectors: [[u64; 2]; 8],
    registers: [usize; IN_REGISTERS],
    vector_count: usize,
    wrapper: &'static Wrapper,
    target: usize,
    /// The caller's frame pointer, the return address, and then the caller's arguments.
    record: *const usize,
    list: VaList,
    /// These are the handlers' own, and last from one to the other.
    pub slots: [usize; slot::FIRST_ARGUMENT + MOST_ARGUMENTS],
    pub slots_in_use: usize,
}

impl Frame {
    pub fn note(&self) -> u32 {
        self.wrapper.note.load(Relaxed)
    }

    pub fn caller(&self) -> Caller {
        // SAFETY: the wrapper has pushed a frame record there.
        Caller::from_frame_record(unsafe { self.record.cast::<[usize; 2]>().read() })
    }

    /// Returns an argument, and sees that the wrapped function gets it too.
    ///
    /// # Safety
    /// The call has that argument.
    pub unsafe fn pass_argument(&mut self, position: usize) -> usize {
        let Some(index) = position.checked_sub(IN_REGISTERS) else {
            return self.registers[position];
        };
        // SAFETY: the caller's promise.
        self.on_stack[index] = unsafe { self.record.add(2 + index).read() };
        self.on_stack[index]
    }

    /// The variadic arguments after the first `named`, as far as they are in registers.
    pub fn unnamed_in_registers(&self, named: usize) -> impl Iterator<Item = usize> + use<> {
        self.registers.into_iter().skip(named)
    }

    /// The address of a `va_list` of the arguments after the first `named`.
    pub fn start_list(&mut self, named: usize) -> usize {
        self.listed_registers = self.registers;
        let on_stack = self.record.wrapping_add(2 + named.saturating_sub(IN_REGISTERS));
        let saved = &raw const self.listed_registers;
        self.list = VaList::new(named.min(IN_REGISTERS), saved as usize, on_stack as usize);
        &raw const self.list as usize
    }

    /// Has the wrapper call the sibling, with the list in place of the arguments after the `named`.
    pub fn call_sibling_with_list(&mut self, named: usize) {
        let list = &raw const self.list as usize;
        *self.registers.iter_mut().chain(&mut self.on_stack).nth(named).expect("few arguments") =
            list;
        self.target = self.wrapper.sibling.load(Relaxed);
    }
}

/// Goes to the handlers unless `$length` bytes at `$pointer` are good, for a length up to `MAX_SPAN`.
macro_rules! test_range {
    ($pointer:literal, $length:literal, $otherwise:literal) => {
        concat!(
            concat!("mov r10, ", $pointer, "\n"),
            "shr r10, {granule_shift}\n",
            "movzx r10d, byte ptr [r10 + {shadow}]\n",
            concat!("mov r9, ", $pointer, "\n"),
            "and r9d, {granule} - 1\n",
            "add r10d, r9d\n",
            concat!("add r10d, ", $length, "\n"),
            "cmp r10d, {max_distance}\n",
            concat!("ja ", $otherwise),
        )
    };
}

macro_rules! local_function {
    ($name:literal) => {
        concat!(
            ".globl ",
            $name,
            "\n.hidden ",
            $name,
            "\n.type ",
            $name,
            ", @function\n",
            $name,
            ":"
        )
    };
}

std::arch::global_asm!(
    ".pushsection .text.coretrace, \"ax\"",
    ".macro coretrace_wrapper name, with_vectors",
    ".p2align 4",
    local_function!("\\name"),
    ".cfi_startproc",
    "push rbp", ".cfi_def_cfa_offset 16", ".cfi_offset rbp, -16",
    "mov rbp, rsp", ".cfi_def_cfa_register rbp",
    "sub rsp, {size}", "and rsp, -16",
    "mov [rsp + {registers}], rdi", "mov [rsp + {registers} + 8], rsi",
    "mov [rsp + {registers} + 16], rdx", "mov [rsp + {registers} + 24], rcx",
    "mov [rsp + {registers} + 32], r8", "mov [rsp + {registers} + 40], r9",
    ".if \\with_vectors",
    ".irp n, 0,1,2,3,4,5,6,7", "movaps [rsp + {vectors} + 16 * \\n], xmm\\n", ".endr",
    ".endif",
    "mov [rsp + {vector_count}], rax", "mov [rsp + {wrapper}], r11", "mov [rsp + {record}], rbp",
    "mov rax, [r11 + {original}]", "mov [rsp + {target}], rax",
    "mov rdi, rsp", "call [rip + {before}]", "test al, al",
    "mov rdi, [rsp + {registers}]", "mov rsi, [rsp + {registers} + 8]",
    "mov rdx, [rsp + {registers} + 16]", "mov rcx, [rsp + {registers} + 24]",
    "mov r8, [rsp + {registers} + 32]", "mov r9, [rsp + {registers} + 40]",
    ".if \\with_vectors",
    ".irp n, 0,1,2,3,4,5,6,7", "movaps xmm\\n, [rsp + {vectors} + 16 * \\n]", ".endr",
    ".endif",
    "mov rax, [rsp + {vector_count}]", "mov r11, [rsp + {target}]",
    "jnz 2f",
    ".cfi_remember_state",
    "leave", ".cfi_def_cfa rsp, 8", ".cfi_restore rbp",
    "jmp r11",
    ".cfi_restore_state",
    // A `long double` result stays where it is, since the runtime uses no x87 register.
    "2: call r11",
    "mov [rsp + {registers}], rax", "mov [rsp + {registers} + 8], rdx",
    ".if \\with_vectors", "movaps [rsp + {vectors}], xmm0", "movaps [rsp + {vectors} + 16], xmm1", ".endif",
    "mov rdi, rsp", "mov rsi, rax", "call [rip + {after}]",
    "mov rax, [rsp + {registers}]", "mov rdx, [rsp + {registers} + 8]",
    ".if \\with_vectors", "movaps xmm0, [rsp + {vectors}]", "movaps xmm1, [rsp + {vectors} + 16]", ".endif",
    "leave", ".cfi_def_cfa rsp, 8", ".cfi_restore rbp",
    "ret",
    ".cfi_endproc",
    ".size \\name, . - \\name",
    ".endm",
    "coretrace_wrapper coretrace.wrapper_with_vectors, 1",
    "coretrace_wrapper coretrace.wrapper, 0",
    ".purgem coretrace_wrapper",

    // The functions with a fast path have at most four arguments, which leaves it r8 to r10 and rax.
    // These two take the length that was read from the result. A null match gives one that is too long.
    ".irp name, measured, searched",
    ".p2align 4",
    local_function!("coretrace.wrap_\\name"),
    ".cfi_startproc",
    "push r11", ".cfi_adjust_cfa_offset 8", "push rdi", ".cfi_adjust_cfa_offset 8",
    "push rsi", ".cfi_adjust_cfa_offset 8",
    "call [r11 + {original}]",
    "pop rsi", ".cfi_adjust_cfa_offset -8", "pop rdi", ".cfi_adjust_cfa_offset -8",
    "pop r11", ".cfi_adjust_cfa_offset -8",
    "lea rdx, [rax + 1]", ".ifc \\name, searched", "sub rdx, rdi", ".endif",
    "cmp rdx, {max_span}", "ja coretrace.wrapper",
    test_range!("rdi", "edx", "coretrace.wrapper"),
    "ret",
    ".cfi_endproc",
    ".size coretrace.wrap_\\name, . - coretrace.wrap_\\name",
    ".endr",

    ".p2align 4",
    ".cfi_startproc",
    local_function!("coretrace.wrap_object"),
    test_range!("rdi", "[r11 + {object_size}]", "coretrace.wrapper_with_vectors"),
    "jmp [r11 + {original}]",
    local_function!("coretrace.wrap_disjoint_ranges"),
    // The ranges overlap only if the difference plus the length is below twice the length.
    "lea rax, [rdi + rdx]", "sub rax, rsi", "lea r8, [rdx + rdx]",
    "cmp rax, r8", "jb coretrace.wrapper",
    local_function!("coretrace.wrap_two_ranges"),
    // With a length of zero, the pointers may be such that they have no shadow.
    "lea rax, [rdx - 1]", "cmp rax, {max_span}", "jae 4f",
    test_range!("rsi", "edx", "coretrace.wrapper"),
    "3:",
    test_range!("rdi", "edx", "coretrace.wrapper"),
    "jmp [r11 + {original}]",
    local_function!("coretrace.wrap_one_range"),
    "lea rax, [rdx - 1]", "cmp rax, {max_span}", "jb 3b",
    "4: test rdx, rdx", "jnz coretrace.wrapper",
    "jmp [r11 + {original}]",

    // A comparison of two strings has no third argument, so it can be given a length.
    local_function!("coretrace.wrap_compared"),
    "mov rdx, -1",
    local_function!("coretrace.wrap_compared_up_to"),
    "xor eax, eax", "test rdx, rdx", "jz 7f",
    "5: cmp eax, {most_compared}", "je coretrace.wrapper",
    "movzx r8d, byte ptr [rdi + rax]", "inc eax",
    "cmp r8b, [rsi + rax - 1]", "jne 6f", "cmp rax, rdx", "je 6f", "test r8b, r8b", "jnz 5b",
    "6:",
    test_range!("rdi", "eax", "coretrace.wrapper"),
    test_range!("rsi", "eax", "coretrace.wrapper"),
    "7: jmp [r11 + {original}]",

    ".p2align 4",
    local_function!("coretrace.wrapper_stubs"),
    ".set .Lcoretrace_wrapper_offset, 0",
    ".rept {count}",
    "lea r11, [rip + {wrappers} + .Lcoretrace_wrapper_offset]", "jmp [r11]",
    ".balign {stub_size}",
    ".set .Lcoretrace_wrapper_offset, .Lcoretrace_wrapper_offset + {wrapper_size}",
    ".endr",
    ".cfi_endproc",
    ".size coretrace.wrapper_stubs, . - coretrace.wrapper_stubs",
    ".popsection",
    size = const size_of::<Frame>(),
    registers = const offset_of!(Frame, registers),
    vectors = const offset_of!(Frame, vectors),
    vector_count = const offset_of!(Frame, vector_count),
    wrapper = const offset_of!(Frame, wrapper),
    target = const offset_of!(Frame, target),
    record = const offset_of!(Frame, record),
    original = const offset_of!(Wrapper, original),
    object_size = const offset_of!(Wrapper, object_size),
    wrapper_size = const size_of::<Wrapper>(),
    count = const COUNT,
    stub_size = const STUB_SIZE,
    shadow = const HOST.shadow_offset,
    granule = const GRANULE,
    granule_shift = const GRANULE_SHIFT,
    max_distance = const MAX_DISTANCE,
    max_span = const MAX_SPAN,
    most_compared = const MOST_COMPARED,
    wrappers = sym WRAPPERS,
    before = sym BEFORE,
    after = sym AFTER,
);
