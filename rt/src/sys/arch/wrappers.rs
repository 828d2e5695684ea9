//! Functions that stand before others of any signature.
//!
//! Each is a stub that hands its [`Wrapper`] to shared code. That code saves the arguments and asks a
//! handler. It then jumps to the wrapped function, or calls it and tells another handler of the result.
//! No Rust frame is on the stack meanwhile, so exceptions, cancellation and `longjmp` pass through.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use coretrace_abi::libc_calls::{NO_ROW, slot};

use super::{Caller, VaList};

/// A row can have several symbols, and a symbol can be in several libraries.
const COUNT: usize = 2 * NO_ROW;
const STUB_SIZE: usize = 16;
/// Past this many bytes the handlers compare strings faster, as they take a word at a time.
const MOST_COMPARED: usize = 48;
const IN_REGISTERS: usize = VaList::INTEGER_REGISTERS;
pub const MOST_ARGUMENTS: usize = 10;
const MOST_ON_STACK: usize = MOST_ARGUMENTS - IN_REGISTERS;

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
    /// The register that is an argument without being a parameter: the number of vectors on x86-64,
    /// and the address of a large result on AArch64.
    hidden_argument: usize,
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

#[cfg_attr(target_arch = "aarch64", path = "aarch64/wrapper_code.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64/wrapper_code.rs")]
mod code;
